"""The actor behind every observer, and the one observer that every run has."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio.lowlevel
import orjson

from bernstein.core import events as ev
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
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

    def __init__(self, cursor: Cursor, handle: Callable[[ev.Record], Awaitable[None]]) -> None:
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
                await self._rebuild()
            case ev.TaskAdded(spec):
                await self._write(spec.id)
            case ev.TaskMoved(name, source, target) if _folder(source) != _folder(target):
                await self._write(name)
            case ev.TrialPaid():
                self._complete_ledger()
            case event if costs.is_paid(event):
                self._charge(await self._context.read_run(partial(costs.charge_for, record)))

    async def _write(self, name: str) -> None:
        (await self._context.read_run(lambda run: _TaskFile.of(run, run.tasks[name]))).write(self._disk)

    async def _rebuild(self) -> None:
        """A crash may have come between a record and its view."""
        files = await self._context.read_run(lambda run: [_TaskFile.of(run, it) for it in run.tasks.values()])
        for name in self._disk.names(layout.BACKLOG_OPEN):
            if name.endswith(OURS):
                self._disk.remove(f"{layout.BACKLOG_OPEN}/{name}")
        for file in files:
            file.write(self._disk)
            await anyio.lowlevel.checkpoint()
        self._complete_ledger()

    def _charge(self, charge: costs.Charge) -> None:
        if self._disk.size(layout.COSTS) != self._ledger_size:  # A planner or the user has been at it.
            self._complete_ledger()
        if charge.seq not in self._charged:
            costs.append(self._disk, [charge])
            self._ledger_size = self._disk.size(layout.COSTS)

    def _complete_ledger(self) -> None:
        charges = costs.complete(self._disk, synced=self._context.feed.last)
        self._charged = {charge.seq for charge in charges if charge.run == self._context.run}
        self._ledger_size = self._disk.size(layout.COSTS)


def _folder(status: TaskStatus) -> str:
    if status in (TaskStatus.CLOSED, TaskStatus.CANCELLED):
        return layout.BACKLOG_CLOSED
    return layout.DEAD_LETTERS if status is TaskStatus.FAILED else layout.BACKLOG_OPEN


@dataclass(frozen=True)
class _TaskFile:
    run: str
    task: str
    folder: str
    content: dict[str, object]
    was_queued: bool

    @staticmethod
    def of(run: RunState, task: TaskState) -> "_TaskFile":
        folder = _folder(task.status)
        content: dict[str, object] = {"version": FORMAT_VERSION, "run": run.id, "task": task.spec}
        if folder != layout.BACKLOG_OPEN:
            content |= {name: getattr(task, name) for name in ("status", "reason", "attempts", "commit")}
        if folder == layout.DEAD_LETTERS:
            content |= {"failure": task.failure, "ref": task.work and task.work.ref, "refs": list(task.refs)}
        return _TaskFile(run.id, task.id, folder, content, task.queue_number > 0)

    def write(self, disk: Disk) -> None:
        name, folder, logs = slug(self.task), self.folder, f"runs/{self.run}"
        if folder != layout.BACKLOG_OPEN:
            disk.remove(f"{layout.BACKLOG_OPEN}/{name}{OURS}")
        if folder != layout.BACKLOG_CLOSED and self.was_queued:  # A person may submit a cancelled task.
            disk.remove(f"{layout.BACKLOG_CLOSED}/{name}{OURS}")
        disk.remove(f"{layout.DEAD_LETTERS}/{name}")
        path = f"{folder}/{name}{OURS}"
        if folder == layout.DEAD_LETTERS:
            path = f"{folder}/{name}/task.json"
            for file in (it for it in disk.names(logs) if it.startswith(f"{name}.")):
                disk.write(f"{folder}/{name}/{file}", read(disk, f"{logs}/{file}"))
        disk.write(
            path, orjson.dumps(orjson.loads(codec.dumps(self.content)), option=orjson.OPT_INDENT_2) + b"\n"
        )
