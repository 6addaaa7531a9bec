"""The control actor takes requests from other processes, and tasks dropped into the backlog.

Requests are files, which need no port and no socket path, and which only those who may write to the
repository can make.
"""

from dataclasses import dataclass

from bernstein.core import events as ev
from bernstein.core.decision import RunIsOver
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.errors import BernsteinError
from bernstein.journal import codec, layout
from bernstein.journal.disk import read
from bernstein.journal.id_table import IdTable
from bernstein.plan.ids import check_ids
from bernstein.plan.model import EarlierTask, Task
from bernstein.redaction import Redactor
from bernstein.runtime import backlog, file_requests
from bernstein.runtime.context import Context, Drain
from bernstein.runtime.file_requests import Json
from bernstein.runtime.landed import dependencies_on_branch
from bernstein_actors import Actor
from bernstein_supervisors import describe

POLL_SECONDS = 0.2
BACKLOG_SECONDS = 0.5
DESCRIBE = "describe"
"""The one request that is not an event: it asks for the actor tree."""


async def take_request(context: Context, event: ev.InputEvent) -> None:
    """Returns once it is on disk, or raises why it was refused."""
    for part in event.tasks if isinstance(event, ev.BatchAdded) else [event]:
        if isinstance(part, ev.TaskAdded | ev.TaskEdited):
            context.world.vet(part.spec)
    for task in event.tasks if isinstance(event, ev.GoalAccepted) else ():
        context.world.vet(task)
    (refusal,) = await context.submit(event)
    if refusal:
        raise refusal


@dataclass
class _Poll:
    pass


@dataclass
class _ReadBacklog:
    pass


@dataclass(frozen=True)
class _RunView:
    """What reading the backlog needs of the run, copied."""

    tasks: dict[str, Task]
    closed: set[str]
    branch: str
    left_out: tuple[str, ...]
    with_backlog: bool
    is_running: bool
    is_held: bool

    @staticmethod
    def of(run: RunState) -> "_RunView":
        tasks = {name: task.spec for name, task in run.tasks.items()}
        closed = {name for name, task in run.tasks.items() if task.status is TaskStatus.CLOSED}
        is_running, is_held = run.state == "running", backlog.HOLD.hold in run.holds
        return _RunView(tasks, closed, run.branch, run.left_out, run.with_backlog, is_running, is_held)


class Control(Actor[_Poll | _ReadBacklog | Drain]):
    def __init__(self, context: Context) -> None:
        self._context, self._disk = context, context.world.disk
        self._handlers = dict.fromkeys([DESCRIBE, *(it.type for it in ev.REQUESTS)], self._answer)
        self._seen: dict[str, tuple[bytes, backlog.BacklogFile]] = {}
        self._last_search: dict[tuple[str, frozenset[str]], dict[str, EarlierTask]] = {}
        self._had_files = True
        """The last look may have left some out, so their removal has to be noticed."""

    async def on_start(self) -> None:
        self.send_every(POLL_SECONDS, _Poll())
        self.send_every(BACKLOG_SECONDS, _ReadBacklog())

    async def receive(self, message: _Poll | _ReadBacklog | Drain) -> None:
        if not isinstance(message, _ReadBacklog):
            for name in self._disk.names(layout.REQUESTS):
                request = read(self._disk, f"{layout.REQUESTS}/{name}")
                self._disk.remove(f"{layout.REQUESTS}/{name}")
                if (answer := await file_requests.answer(self._handlers, name, request)) is not None:
                    self._disk.write(f"{layout.ANSWERS}/{name}", codec.dumps(answer))
        if isinstance(message, _ReadBacklog):
            if (files := backlog.dropped_files(self._disk)) or self._had_files:
                await self._take_dropped(files)
            self._had_files = bool(files)
        if isinstance(message, Drain):
            if files := backlog.dropped_files(self._disk):
                await self._take_dropped(files)  # There will be no second look later.
                await self._take_dropped(files)
            message.reply.resolve(None)

    async def _answer(self, _: str, request: Json) -> Json | None:
        if request["expires_at"] < self._context.world.now():
            raise BernsteinError("The request came too late.")
        if request["kind"] == DESCRIBE:
            return {"result": describe(self._context.root)}
        event = codec.decode_event(request["kind"], request["data"], IdTable(request.get("ids", ())))
        assert isinstance(event, ev.REQUESTS)
        try:
            await take_request(self._context, event)
        except RunIsOver:
            return None  # The asker sees us go, and deals with its request as it would between runs.
        return {}

    async def _take_dropped(self, files: list[str]) -> None:
        settled = [dropped for file in files if (dropped := self._once_written(file))]
        run = await self._context.read_run(_RunView.of)
        if not run.with_backlog:
            return
        tasks = [dropped.task for dropped in settled if isinstance(dropped.task, Task)]
        usable = [task for task in tasks if task.id in run.tasks or await self._is_usable(task)]
        met = await self._met(run.branch, backlog.earlier_dependencies(usable, run.tasks))
        added = backlog.addable(usable, run.tasks, met)
        refusals = await self._context.submit(*map(ev.TaskAdded, added))
        run = await self._context.read_run(_RunView.of) if added else run
        refused = {task.id: refusal for task, refusal in zip(added, refusals, strict=True) if refusal}
        known = run.tasks.keys() | met.keys()
        left_out = set(run.left_out).intersection(files)
        for dropped in settled:
            file, task, why = dropped.file, dropped.task, None
            taken = run.tasks.get(task.id) if isinstance(task, Task) else None
            if not isinstance(task, Task):
                why = str(task)
            elif not taken and task.id in refused:
                why = f"{file} was not added, and stays for the next run. {refused[task.id]}"
            elif task in usable:
                why = backlog.why_left_out(file, task, taken, known)
            for warning in filter(None, (*dropped.warnings, why)):
                await self._context.report(ev.Noticed(warning))
            if why or not taken:
                left_out.add(file)
                continue
            left_out.discard(file)
            if taken.id in run.closed:
                backlog.file_away(self._disk, file)
        if run.is_running and left_out != set(run.left_out):
            await self._context.report(ev.FilesLeftOut(tuple(sorted(left_out))))
        self._context.backlog_read = {dropped.file for dropped in settled}
        if run.is_held and not backlog.has_unread(self._disk, self._context.backlog_read):
            await self._context.report(ev.HoldReleased(backlog.HOLD.hold))

    async def _met(self, branch: str, names: frozenset[str]) -> dict[str, EarlierTask]:
        """Git is searched again only when the branch has moved, since a file may wait all night."""
        repository = self._context.world.repository
        tip = await repository.resolve(f"refs/heads/{branch}") if names else None
        if tip is None:
            return {}
        if (tip, names) not in self._last_search:
            state = await self._context.read_state(lambda state: state)
            self._last_search = {(tip, names): await dependencies_on_branch(repository, tip, state, names)}
        return self._last_search[tip, names]

    async def _is_usable(self, task: Task) -> bool:
        try:
            check_ids([task.id], Redactor(self._context.world.environment))
            self._context.world.vet(task)
        except BernsteinError as error:
            await self._context.report(
                ev.Noticed(f"The task {task.id!r} in the backlog was not added. {error}")
            )
            return False
        return True

    def _once_written(self, file: str) -> backlog.BacklogFile | None:
        """A file counts once it has been the same on two looks, since an editor may be half way through it."""
        data = read(self._disk, f"{layout.BACKLOG_OPEN}/{file}")
        if file in self._seen and self._seen[file][0] == data:
            return self._seen[file][1]
        self._seen[file] = data, backlog.read_dropped(self._context.world.repository.root, file)
        return None
