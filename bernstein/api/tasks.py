"""Adding tasks to the latest run and steering them, from any process."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypedDict, Unpack

from bernstein.api import client
from bernstein.api.intake import Intake, check_among_themselves, read_task
from bernstein.core import events as ev
from bernstein.core.requests import find_task
from bernstein.core.values import slug
from bernstein.errors import InputError
from bernstein.journal import layout
from bernstein.plan.ids import check_ids
from bernstein.plan.model import Task
from bernstein.plan.write import dump_task
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project


class Changes(TypedDict, total=False):
    role: str
    priority: int
    model: str | None
    cli: str | None


class Tasks:
    """A method that returns a bool says whether a live run took the request.

    If none did, the request is on record and takes effect when the run is resumed.
    """

    def __init__(self, project: Project) -> None:
        self._project, self.intake = project, Intake(project)
        self._redact = Redactor(project.environment)

    async def add(
        self, *tasks: Task, metadata: Mapping[str, Any] | None = None, rename: bool = False
    ) -> list[str]:
        """Add them to the live run, and return their ids once they are on disk. Raises `NoLiveRun`.

        They may wait for each other, for a task of the run, or for one that has landed. With `rename`, an id
        that is taken gets a suffix. `metadata` is JSON of your own, kept with each task.
        If the run refuses one, none is added.
        """
        return await self.intake.add(
            tasks, {"metadata": deepcopy(dict(metadata))} if metadata else {}, rename=rename
        )

    def add_to_backlog(self, task: Task) -> None:
        """Leave it as a file, which the live run takes, or else the next."""
        self._project.check_is_user()
        check_among_themselves([task])
        check_ids([task.id], self._redact)
        disk, file = self._project.disk, f"{layout.BACKLOG_OPEN}/{slug(task.id)}.yaml"
        if disk.size(file):
            raise InputError(f".sdd/{file} already exists. Give this task another id.")
        disk.create()
        disk.write(file, dump_task(task).encode())

    async def edit(self, task: str, **changes: Unpack[Changes]) -> None:
        """Change a task of the live run that no agent has."""
        if others := changes.keys() - Changes.__optional_keys__:
            raise InputError(f"{min(others)} cannot be changed. Only role, priority, model and cli can.")
        spec = find_task(self._project.latest_run(), task).spec
        read, _ = read_task({"title": "Edited", **changes})
        edited = spec.model_copy(update={name: getattr(read, name) for name in changes})
        await client.tell(self._project, ev.TaskEdited(task, edited))

    async def cancel(self, task: str, reason: str = "cancelled by the user") -> bool:
        return await client.submit(self._project, ev.CancelRequested(task, self._redact(reason)))

    async def suspend(self, task: str) -> bool:
        """End its agent, keeping the work and the conversation, until `retry`."""
        return await client.submit(self._project, ev.SuspendRequested(task))

    async def retry(self, task: str) -> bool:
        """Give a failed task a new set of attempts, or let a blocked one go on."""
        return await client.submit(self._project, ev.RetryRequested(task))

    async def steer(self, task: str, message: str) -> bool:
        """Tell its agent something: at once where its CLI allows, and in every later prompt."""
        return await client.submit(self._project, ev.Steered(task, self._redact(message)))
