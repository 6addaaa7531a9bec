"""Tasks that a program built have not been through the reader of plans, so what it ensures is checked here."""

from collections.abc import Sequence

from bernstein.documents.values import CONTROL_CHARACTER
from bernstein.errors import InputError
from bernstein.plan.graph import check_graph
from bernstein.plan.ids import MAX_ID_LENGTH
from bernstein.plan.model import Task


def check_tasks(tasks: Sequence[Task]) -> None:
    for task in tasks:
        if not task.id.strip() or len(task.id) > MAX_ID_LENGTH or CONTROL_CHARACTER.search(task.id):
            raise InputError(
                f"{task.id[:80]!r} cannot be a task's id. Use one line of 1 to {MAX_ID_LENGTH} characters."
            )
    check_graph(tasks)
