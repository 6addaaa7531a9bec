"""Views of the journal as plain files: the backlog folders and the cost ledger."""

import anyio.lowlevel
import orjson

from bernstein.core import events as ev
from bernstein.core.model import RunState, SessionState, TaskState
from bernstein.core.states import SessionStatus, TaskStatus
from bernstein.core.usage import Usage
from bernstein.core.values import Route, slug
from bernstein.journal import codec, layout
from bernstein.journal.chain import whole_lines
from bernstein.journal.disk import Disk, read
from bernstein.runtime.context import Context

FORMAT_VERSION = 1
OURS = ".task.json"
"""Any other file in the open backlog is a task that the user has put there."""


class FileViews:
    def __init__(self, context: Context) -> None:
        self._context, self._disk = context, context.world.disk
        self._costed: set[str] = set()

    async def __call__(self, record: ev.Record) -> None:
        match record.event:
            case ev.RunStarted() | ev.RunResumed():
                await self._rebuild(await self._run(), resumed=isinstance(record.event, ev.RunResumed))
            case ev.TaskAdded(spec):
                run = await self._run()
                write_task(self._disk, run, run.tasks[spec.id])
            case ev.TaskMoved(name, source, target) if _folder(source) != _folder(target):
                run = await self._run()
                write_task(self._disk, run, run.tasks[name])
            case ev.AgentEnded(session=name):
                run = await self._run()
                self._cost(run, run.sessions[name])

    async def _run(self) -> RunState:
        return await self._context.query(lambda run: run)

    async def _rebuild(self, run: RunState, *, resumed: bool) -> None:
        """A crash may have come between a record and its view."""
        for name in self._disk.names(layout.BACKLOG_OPEN):
            if name.endswith(OURS):
                self._disk.remove(f"{layout.BACKLOG_OPEN}/{name}")
        for task in list(run.tasks.values()):
            write_task(self._disk, run, task)
            await anyio.lowlevel.checkpoint()
        if resumed:
            lines = (line for line in whole_lines(self._disk.chunks(layout.COSTS)) if line.endswith(b"}"))
            self._costed = {orjson.loads(line)["session"] for line in lines if run.id.encode() in line}
            for session in list(run.sessions.values()):
                self._cost(run, session)

    def _cost(self, run: RunState, session: SessionState) -> None:
        if session.status is SessionStatus.ENDED and session.route and session.id not in self._costed:
            self._costed.add(session.id)
            whose = {"run": run.id, "task": session.task, "session": session.id}
            whose["role"] = session.role(run.tasks[session.task].spec)
            write_cost(self._disk, session.ended_at or 0, whose, session.route, session.model, session.usage)


def write_cost(
    disk: Disk, at: float, whose: dict[str, str], route: Route, model: str | None, usage: Usage
) -> None:
    entry = {"version": FORMAT_VERSION, "at": at, **whose, "cli": route.cli, "model": model or route.model}
    torn = b"" if read(disk, layout.COSTS, last=1) in (b"", b"\n") else b"\n"
    disk.append(layout.COSTS, torn + orjson.dumps(entry | orjson.loads(orjson.dumps(usage))) + b"\n")


def _folder(status: TaskStatus) -> str:
    if status in (TaskStatus.CLOSED, TaskStatus.CANCELLED):
        return layout.BACKLOG_CLOSED
    return layout.DEAD_LETTERS if status is TaskStatus.FAILED else layout.BACKLOG_OPEN


def write_task(disk: Disk, run: RunState, task: TaskState) -> None:
    name, folder = slug(task.id), _folder(task.status)
    entry: dict[str, object] = {"version": FORMAT_VERSION, "run": run.id, "task": task.spec}
    if folder != layout.BACKLOG_OPEN:
        disk.remove(f"{layout.BACKLOG_OPEN}/{name}{OURS}")
        entry |= {
            "status": task.status,
            "reason": task.reason,
            "attempts": task.attempts,
            "commit": task.commit,
        }
    disk.remove(f"{layout.DEAD_LETTERS}/{name}")
    path = f"{folder}/{name}{OURS}"
    if task.status is TaskStatus.FAILED:
        path = f"{folder}/{name}/task.json"
        entry |= {"failure": task.failure, "ref": task.work and task.work.ref, "refs": task.refs}
        for file in disk.names(f"runs/{run.id}"):
            if file.startswith(f"{name}."):
                disk.write(f"{folder}/{name}/{file}", read(disk, f"runs/{run.id}/{file}"))
    disk.write(path, orjson.dumps(orjson.loads(codec.dumps(entry)), option=orjson.OPT_INDENT_2) + b"\n")
