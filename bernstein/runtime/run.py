"""A run that this process carries out, from its opening record until nothing is left running.

Starting, resuming and recovering from `kill -9` are the same thing: record an event, then bring up a tree
that carries out whatever the state says is under way.
"""

import contextlib
import time
import traceback
from collections.abc import AsyncIterator, Iterator, Sequence

import anyio

from bernstein.core import events as ev
from bernstein.core.decide import decide
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.errors import BernsteinError, DiskFull, JournalLost
from bernstein.gates.files import declares_dependencies
from bernstein.journal import layout
from bernstein.journal.disk import means_disk_full
from bernstein.journal.feed import Feed
from bernstein.journal.log import Follower, Journal
from bernstein.runtime.context import Context, Drain, InspectCheckout
from bernstein.runtime.hand_edits import HandEdits
from bernstein.runtime.landed import RunLandings, unrecorded_landings
from bernstein.runtime.needs import sync_warning
from bernstein.runtime.ports import AwakeClock, World
from bernstein.runtime.report import Report, report_of
from bernstein.runtime.tree import build_tree
from bernstein.text import listed
from bernstein_actors import ActorDied, AskTimeout, Ref
from bernstein_supervisors import Root, StartFailed, supervise

DRAIN_SECONDS = 60
DRAIN_SECONDS_WHEN_STOPPED = 3


async def record(journal: Journal, event: ev.InputEvent, now: float) -> list[ev.Record]:
    """Decide and write one input while no tree is running."""
    events = decide(journal.state, event, now)
    run = None if isinstance(event, ev.OUTSIDE_A_RUN) else journal.state.run
    return await journal.append([(now, run.id if run else "", events)] if events else [])


async def recover(world: World, journal: Journal) -> None:
    """Bring the journal level with git, and end whatever a crash left running that nothing will adopt."""
    run = journal.state.run
    world.workspaces.claim(_leases(world, run).values())
    await world.repository.recover()
    for event in await unrecorded_landings(world.repository, RunLandings.of(run)) if run else ():
        await record(journal, event, world.now())
    await _clean_up_jobs(world, run.agents if run else ())


def _leases(world: World, run: RunState | None) -> dict[str, str]:
    """The workspace of each agent that an earlier orchestrator started."""
    jobs = {name: world.jobs.attach(name) for name in (run.agents if run else ())}
    return {name: job.note.worktree for name, job in jobs.items() if job}


async def _clean_up_jobs(world: World, live: Sequence[str]) -> list[str]:
    """Returns what could not be freed."""
    world.disk.remove(layout.RUNNING_GATES)
    for name in world.jobs.names():
        if name.removesuffix(".summary") not in live:
            await world.jobs.remove(name)
    root, environment = world.repository.root, world.environment
    return [left for it in world.extensions for left in await it.clean_up(root, world.jobs, environment)]


class Run:
    def __init__(self, journal: Journal, context: Context) -> None:
        self.context = context
        self._world, self._journal = context.world, journal
        self._over, self._done = anyio.Event(), anyio.Event()
        self._error: BaseException | None = None
        self._root: Root | None = None
        self._backup: str | None = None
        self._final: RunState | None = None
        self._warnings: list[str] = []
        self._outcome: Report | Exception | None = None

    @staticmethod
    async def open(
        world: World, journal: Journal, opening: ev.InputEvent, warnings: Sequence[str] = ()
    ) -> "Run":
        leases, clock = _leases(world, journal.state.run), AwakeClock(world)
        feed = Feed(world.disk, world.key, journal.position)
        for event in (opening, *map(ev.Noticed, warnings)):
            feed.publish(await record(journal, event, world.now()), journal.position.seq)
        assert journal.state.run
        return Run(journal, Context(world, journal.state.run.id, feed, clock, leases=leases))

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def id(self) -> str:
        return self.context.run

    def events(self) -> AsyncIterator[ev.Record]:
        """Every record since this start or resume. Any number of readers may follow, each at its own pace."""
        return self.context.feed.cursor()

    async def wait(self) -> Report:
        """Raises `BernsteinError` if the run could not go on, as on a full disk. It can then be resumed."""
        await self._done.wait()
        if isinstance(self._outcome, Report):
            return self._outcome
        raise self._outcome or BernsteinError("The run was cut short. `bernstein resume` continues it.")

    async def stop(self, *, hard: bool = False, reason: str = "it was stopped") -> None:
        """Start nothing more. `hard` also ends the agents, keeping their work. `wait` says when it is over."""
        with contextlib.suppress(ActorDied, AskTimeout):
            await self.context.submit(
                ev.StopRequested(hard, self._world.redact(reason.encode(errors="replace").decode()))
            )

    def abort(self) -> None:
        """Kill everything this instant. The run can be resumed, with what agents had written so far."""
        if self._done.is_set():
            return  # The jobs may be a later run's.
        if self._root:
            self._root.kill()
        self._world.jobs.kill_all()

    async def execute_in_background(self, lock: contextlib.ExitStack) -> None:
        """`wait` gives the outcome. The lock is released first."""
        try:
            # The orchestrator ends a run in order when it is left, so a host's cancellation stops here.
            with lock, anyio.CancelScope(shield=True):
                report = report_of(await self.execute(), self._world.disk, live=False, now=time.time())
                self._outcome = report.model_copy(update={"warnings": [*report.warnings, *self._warnings]})
        except Exception as error:
            self._outcome = DiskFull() if means_disk_full(error) else error
        finally:
            self._done.set()

    async def execute(self) -> RunState:
        """Raises `BernsteinError` if the run could not go on. It can then be resumed."""
        try:
            await self._run_tree()
        except StartFailed as error:
            self._error = error
        finally:
            # No await may come first: a host that cancels twice would skip it.
            self._world.jobs.kill_all()
            self.context.feed.close()
        if self._error:
            raise self._explain(self._error)
        await self._tidy()
        final = self._final
        if not final or any(task.landing for task in final.tasks.values()):
            # A hard stop may have come between moving the target and saying so.
            await recover(self._world, journal := Journal(self._world.disk, self._world.key))
            final = journal.latest_run
        for extension in self._world.extensions:
            try:
                self._warnings += await extension.on_run_end(self._world, final)
            except Exception as error:
                self._warnings.append(
                    self._world.redact(f"{type(extension).__name__} failed at the run's end: {error!r}")
                )
        return final

    async def _run_tree(self) -> None:
        if uncommitted := await self._world.repository.uncommitted():
            self._backup = await self._world.workspaces.back_up_checkout(self.context.run)
        tree, to_drain = build_tree(self.context, self._journal, uncommitted, self._crashed)
        async with supervise(tree) as root, anyio.create_task_group() as watchers:
            self._root = root
            watchers.start_soon(self._watch_root, root)
            watchers.start_soon(self._watch_for_the_end, to_drain)
            await self._over.wait()
            watchers.cancel_scope.cancel()

    async def _watch_root(self, root: Root) -> None:
        self._halt((await root.wait()).error or BernsteinError("The run was cut short."))

    async def _watch_for_the_end(self, to_drain: Sequence[Ref[Drain]]) -> None:
        context = self.context
        async for entry in context.feed.cursor():
            if isinstance(entry.event, ev.RunEnded):
                seconds = DRAIN_SECONDS_WHEN_STOPPED if entry.event.state == "stopped" else DRAIN_SECONDS
                break
        with contextlib.suppress(ActorDied, AskTimeout), anyio.move_on_after(seconds):
            if changed := await context.workspaces.ask(InspectCheckout, timeout=seconds):
                message = f"These changed in your checkout during the run: {listed(changed)}."
                kept = (
                    f" Your uncommitted work from before the run is in {self._backup}."
                    if self._backup
                    else ""
                )
                await context.submit(ev.Noticed(f"{message} If you did not do it, an agent did.{kept}"))
            await self._advise_to_sync()
        with anyio.move_on_after(seconds):
            for ref in to_drain:
                with contextlib.suppress(ActorDied, AskTimeout):
                    await ref.ask(Drain, timeout=seconds)
        with contextlib.suppress(ActorDied, AskTimeout):
            self._final = await context.read_run(lambda run: run)  # It has ended, so it stands still.
        self._over.set()

    async def _advise_to_sync(self) -> None:
        """The user's own packages are never touched, so they fall behind what has landed."""
        repository = self._world.repository
        branch, changed = await self.context.read_run(lambda run: (run.branch, _changed_manifests(run)))
        tip = await repository.resolve(f"refs/heads/{branch}") if changed else None
        if tip and (commands := self._world.workspaces.sync_commands(await repository.paths(tip), changed)):
            await self.context.submit(ev.Noticed(sync_warning(commands)))

    def _crashed(self, name: str, error: BaseException) -> None:
        if any(means_disk_full(it) or isinstance(it, JournalLost) for it in _causes(error)):
            self._halt(error)
            return
        with contextlib.suppress(OSError):
            report = self._world.redact(f"{name} crashed:\n{''.join(traceback.format_exception(error))}\n")
            self._world.disk.append(layout.crash_log(self.context.run), report.encode(errors="replace"))

    def _halt(self, error: BaseException) -> None:
        if not self._over.is_set():
            self._error = error
            self._over.set()

    def _explain(self, error: BaseException) -> BernsteinError:
        if any(map(means_disk_full, _causes(error))):
            return DiskFull()
        for cause in _causes(error):
            if isinstance(cause, BernsteinError):
                return cause
        return BernsteinError(
            f"The run could not go on: {error}. Nothing is lost: `bernstein resume` continues it. "
            f"The details are in .sdd/{layout.crash_log(self.context.run)}."
        )

    async def _tidy(self) -> None:
        self._warnings += await _clean_up_jobs(self._world, ())
        if self._world.workspaces.task_folders():
            state = Follower(self._world.disk, self._world.key).catch_up()
            await HandEdits.of(self._world).let_go_of_finished(state, spare=state.run)
        self._warnings += await self._world.workspaces.trim()


def _changed_manifests(run: RunState) -> set[str]:
    landed = [task for task in run.task_index.having(TaskStatus.CLOSED) if task.queue_number]
    return {path for task in landed for path in task.files if declares_dependencies(path)}


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else filter(None, [error.__cause__])
    for cause in inner:
        yield from _causes(cause)
