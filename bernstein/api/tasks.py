"""Steering the latest run. Each method says whether a live run took the request.

If none did, the request is on record and takes effect when the run is resumed.
"""

import secrets

from bernstein.api import remote
from bernstein.api.project import Project
from bernstein.core import events as ev
from bernstein.core.values import slug
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import layout
from bernstein.plan.model import Task
from bernstein.plan.write import dump_task
from bernstein.redaction import Redactor


class Tasks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._redact = Redactor(project.environment)

    async def add(self, task: Task) -> bool:
        """Without a live run, the task waits as a file in the open backlog for the next `run` or `resume`."""
        project = self._project
        if await remote.ask_live(project, ev.TaskAdded.type, ev.TaskAdded(task)) is not None:
            return True
        file = f"{layout.BACKLOG_OPEN}/{slug(task.id)}.yaml"
        if project.disk.size(file):
            raise InputError(f".sdd/{file} already exists. Give this task another id.")
        project.disk.create()
        project.disk.write(file, dump_task(task).encode())
        return False

    async def cancel(self, task: str, reason: str = "cancelled by the user") -> bool:
        return await remote.submit(self._project, ev.CancelRequested(task, self._redact(reason)))

    async def suspend(self, task: str) -> bool:
        """End its agent, keeping the work and the conversation, until `retry`."""
        return await remote.submit(self._project, ev.SuspendRequested(task))

    async def retry(self, task: str) -> bool:
        """Give a failed task a new set of attempts, or let a blocked one go on."""
        return await remote.submit(self._project, ev.RetryRequested(task))

    async def steer(self, task: str, message: str) -> bool:
        """Tell its agent something: at once where its CLI allows, and in every later prompt."""
        return await remote.submit(self._project, ev.Steered(task, self._redact(message)))

    async def hold(self, reason: str, ttl: float, hold: str | None = None) -> str:
        """Keep the live run from ending for `ttl` seconds. Pass the id that it returns to renew it."""
        fact = ev.HoldTaken(hold or secrets.token_hex(4), self._redact(reason), ttl)
        if await remote.ask_live(self._project, fact.type, fact) is None:
            raise BernsteinError("No run is live, so there is nothing to hold.")
        return fact.hold

    async def release(self, hold: str) -> bool:
        return await remote.submit(self._project, ev.HoldReleased(hold))
