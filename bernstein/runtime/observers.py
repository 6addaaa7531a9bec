"""The actor behind every observer, and the one observer that every run has."""

from collections.abc import Awaitable, Callable

import anyio.lowlevel
import orjson

from bernstein.core import events as ev
from bernstein.core.events import Record
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import slug
from bernstein.journal import codec, costs, layout
from bernstein.journal.disk import Disk, read
from bernstein.journal.feed import Cursor
from bernstein.runtime.context import Context, Drain
from bernstein_actors import Actor, Reply

FORMAT_VERSION = 1
OURS = ".task.json"
"""Any other file in the open backlog is a task that the user has put there."""


class ObserverActor(Actor[Drain]):
    """Hands each record to a handler. A record that crashes the handler is not offered again."""

    def __init__(self, cursor: Cursor, handle: Callable[[Record], Awaitable[None]]) -> None:
        self._cursor, self._handle = cursor, handle
        self._busy = False
        self._waiting: list[Reply[None]] = []

    async def on_start(self) -> None:
        self.spawn(self._follow)

    async def receive(self, message: Drain) -> None:
        self._waiting.append(message.reply)
        self._answer_if_drained()

    async def _follow(self) -> None:
        async for record in self._cursor:
            self._busy = True
            await self._handle(record)
            self._busy = False
            self._answer_if_drained()

    def _answer_if_drained(self) -> None:
        while self._waiting and not self._busy and not self._cursor.is_behind:
            self._waiting.pop().resolve(None)


class FileViews:
    """Keeps views of the journal as plain files: the backlog folders and the cost ledger."""

    def __init__(self, context: Context) -> None:
        self._context, self._disk = context, context.world.disk
        self._charged: set[int] = set()
        """The records that the ledger got ahead of this observer."""
        self._ledger_size = 0

    async def __call__(self, record: ev.Record) -> None:
        match record.event:
            case ev.RunStarted() | ev.RunResumed():
                await self._rebuild(await self._run())
            case ev.TaskAdded(spec):
                run = await self._run()
                write_task(self._disk, run, run.tasks[spec.id])
            case ev.TaskMoved(name, source, target) if _folder(source) != _folder(target):
                run = await self._run()
                write_task(self._disk, run, run.tasks[name])
            case event if costs.is_paid(event):
                self._charge(record, await self._run())

    async def _run(self) -> RunState:
        return await self._context.read_run(lambda run: run)

    async def _rebuild(self, run: RunState) -> None:
        """A crash may have come between a record and its view."""
        for name in self._disk.names(layout.BACKLOG_OPEN):
            if name.endswith(OURS):
                self._disk.remove(f"{layout.BACKLOG_OPEN}/{name}")
        for task in list(run.tasks.values()):
            write_task(self._disk, run, task)
            await anyio.lowlevel.checkpoint()
        self._complete_ledger(run)

    def _charge(self, record: ev.Record, run: RunState) -> None:
        if self._disk.size(layout.COSTS) != self._ledger_size:  # A planner or the user has been at it.
            self._complete_ledger(run)
        if record.seq not in self._charged:
            costs.append(self._disk, [costs.charge_for(record, run)])
            self._ledger_size = self._disk.size(layout.COSTS)

    def _complete_ledger(self, run: RunState) -> None:
        charges = costs.complete(self._disk, synced=self._context.feed.last)
        self._charged = {charge.seq for charge in charges if charge.run == run.id}
        self._ledger_size = self._disk.size(layout.COSTS)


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
