"""Naming a plan's signals that hold before any work is done."""

from collections.abc import Iterable, Sequence

from bernstein.api.project import Project
from bernstein.api.starting.gates import StoredTree
from bernstein.config.model import GateSpec
from bernstein.core.choosing import already_hold
from bernstein.plan.model import Task
from bernstein.redaction import Redactor


async def signal_warnings(
    project: Project, tasks: Iterable[Task], gates: Sequence[GateSpec], base: str | None
) -> list[str]:
    """At most one. It runs no command: the router tries those, once their task may start."""
    if not (tasks := [task for task in tasks if task.signals and not task.done]):
        return []
    from bernstein.gates.signals import plainly_holding

    tree = StoredTree(project.repository, base)
    found = {task.id: its for task in tasks if (its := await plainly_holding(task, gates, tree))}
    return [Redactor(project.environment)(already_hold(found))] if found else []
