"""The orchestrator of one repository."""

import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Literal, Self, TypedDict, Unpack

import anyio
from pydantic import ValidationError

from bernstein.api import goals, hosting, launch, remote, undo, upkeep
from bernstein.api.activity import Activity
from bernstein.api.dispatch import Dispatch
from bernstein.api.intake import Intake
from bernstein.api.preview import Preview, preview
from bernstein.api.project import Project
from bernstein.api.report import Report, report_of
from bernstein.api.run import Run
from bernstein.api.tasks import Tasks
from bernstein.config.model import Overrides, Settings
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.errors import BernsteinError, InputError
from bernstein.git.repository import Repository
from bernstein.journal.log import Journal
from bernstein.plan.graph import check_graph
from bernstein.plan.model import Plan, Trust
from bernstein.runtime.engine import Engine

# A plain run needs none of these, so each loads on first use.
if TYPE_CHECKING:
    from bernstein.api.approvals import Approvals
    from bernstein.api.audit import Audit
    from bernstein.api.claims import Claims
    from bernstein.api.history import History
    from bernstein.api.knowledge import Knowledge
    from bernstein.api.ledger import Ledger
    from bernstein.api.prompts import Prompt
    from bernstein.api.publishing import Publishing
    from bernstein.api.records import Records

LEAVING_SECONDS = 20


class Options(TypedDict, total=False):
    """They win over the plan and the settings, as the flags of `bernstein run` do."""

    cli: str | None
    model: str | None
    max_agents: int | None
    budget: float | None
    hard_budget: float | None
    routing: Literal["bandit", "static", "shadow", "off"] | None
    sandbox: str | None
    remote: str | None
    profile: Literal["airgap"] | None
    allow_network: tuple[str, ...] | None
    deterministic: bool | None
    merge: Literal["direct", "pr"] | None


class Orchestrator:
    """Use it with `async with`, on asyncio or trio. Leaving the block stops a live run, keeping its work.

    `settings` replaces `bernstein.yaml`, and `environment` replaces the process's variables.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = ".",
        *,
        settings: Settings | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._path, self._settings = Path(path).absolute(), settings
        self._environment = dict(os.environ if environment is None else environment)
        self._opened: Project | None = None
        self._run: Run | None = None

    async def __aenter__(self) -> Self:
        repository = await Repository.discover(self._path, self._environment)
        self._opened = Project(repository, self._environment, self._settings)
        self.activity = Activity(self._opened)
        self.intake = Intake(self._opened, self.activity)
        self.dispatch = Dispatch(self._opened, self.activity, self.intake)
        self._hosts = await anyio.create_task_group().__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if self._run:
                with anyio.move_on_after(LEAVING_SECONDS, shield=True), contextlib.suppress(Exception):
                    await self._run.stop(hard=True, reason="it was interrupted")
                    await self._run.wait()
        finally:
            try:
                if self._run:
                    self._run.abort()
                # The body's exception is not handed to the group, which would wrap it.
                self._hosts.cancel_scope.shield = True
                await self._hosts.__aexit__(None, None, None)
            finally:
                self._project.repository.close()
                self._opened = None

    @property
    def root(self) -> Path:
        return self._project.repository.root

    @property
    def settings(self) -> Settings:
        return self._project.config().settings

    @property
    def tasks(self) -> Tasks:
        return Tasks(self._project)

    @property
    def records(self) -> "Records":
        from bernstein.api.records import Records

        return Records(self._project)

    @property
    def approvals(self) -> "Approvals":
        from bernstein.api.approvals import Approvals

        return Approvals(self._project)

    @property
    def claims(self) -> "Claims":
        from bernstein.api.claims import Claims

        return Claims(self._project)

    @property
    def audit(self) -> "Audit":
        from bernstein.api.audit import Audit

        return Audit(self._project)

    @property
    def knowledge(self) -> "Knowledge":
        from bernstein.api.knowledge import Knowledge

        return Knowledge(self._project)

    @property
    def history(self) -> "History":
        from bernstein.api.history import History

        return History(self._project)

    @property
    def environment(self) -> Mapping[str, str]:
        return self._environment

    @property
    def publishing(self) -> "Publishing":
        from bernstein.api.publishing import Publishing

        return Publishing(self._project)

    @property
    def ledger(self) -> "Ledger":
        from bernstein.api.ledger import Ledger

        return Ledger(self._project)

    async def start(
        self,
        plan: Plan,
        *,
        target: str | None = None,
        fresh: bool = False,
        stay_open: bool = False,
        with_backlog: bool = True,
        **options: Unpack[Options],
    ) -> Run:
        """Run a plan. If the same plan was interrupted, that run is resumed; what has landed is skipped.

        With `stay_open`, the run waits for more tasks until it is stopped.
        """
        check_graph(plan.tasks)
        return await self._start(
            launch.Request(
                plan, _overrides(options), target, fresh, with_backlog=with_backlog, stay_open=stay_open
            )
        )

    async def open(self, *, target: str | None = None, **options: Unpack[Options]) -> Run:
        """A run that waits for tasks until it is stopped: the latest if it was interrupted, or else a new one."""
        latest = self._project.state().run
        if latest and latest.state in ("running", "stopped") and target in (None, latest.target):
            return await self.start(latest.plan, stay_open=True, **options)
        return await self.start(
            Plan(name="Tasks as they come", tasks=()), target=target, stay_open=True, **options
        )

    async def open_for_sender(self, *, again: bool = False) -> Run:
        """The run that `dispatch` starts. One that was killed is taken up; one that has ended, only `again`."""
        latest = self._project.state().run
        if latest and (again or latest.state == "running"):
            run = await self.resume(stay_open=True)
        else:
            plan = Plan(name="Tasks as they come", tasks=())
            request = launch.Request(plan, Overrides(), with_backlog=False, stay_open=True, anew=True)
            run = await self._start(request)
        await hosting.wind_down(self._project, run)
        return run

    async def resume(self, *, stay_open: bool = False, **options: Unpack[Options]) -> Run:
        """Take up the latest run: adopt its agents, and try again whatever was waiting for the user."""
        self._project.latest_run()
        overrides = _overrides(options)
        return await self._host(
            lambda journal: launch.resume(self._project, journal, overrides, stay_open=stay_open)
        )

    async def preview(
        self, plan: Plan, *, target: str | None = None, fresh: bool = False, **options: Unpack[Options]
    ) -> Preview:
        """What `start` would do, after the same checks. It starts nothing and writes nothing."""
        check_graph(plan.tasks)
        return await preview(self._project, launch.Request(plan, _overrides(options), target, fresh))

    async def prompt(self, plan: Plan, task: str, **options: Unpack[Options]) -> "Prompt":
        """What the task's first agent would be told now, but for what its dependencies' agents will say."""
        from bernstein.api.prompts import prompt_for

        check_graph(plan.tasks)
        return await prompt_for(self._project, launch.Request(plan, _overrides(options)), task)

    def saved_plan(self, goal: str, *, fresh: bool = False) -> Plan | None:
        """The plan that `plan` would return without asking an agent."""
        return goals.saved_plan(self._project, goal, fresh=fresh)

    async def plan(
        self,
        goal: str,
        *,
        target: str | None = None,
        fresh: bool = False,
        trust: Trust = "operator",
        **options: Unpack[Options],
    ) -> Plan:
        """Have an agent plan a goal, unless it has been planned before. The plan is saved at `plan.source`.

        It also works while this orchestrator has a live run, to which `intake.submit_plan` can then add it.
        """
        return self.saved_plan(goal, fresh=fresh) or await goals.plan_goal(
            self._project, goal, _overrides(options), target, trust
        )

    async def status(self) -> Report:
        """The latest run, whichever process has it or had it."""
        live = self._project.is_live()  # First, or a run that ends in between would look killed.
        return report_of(self._project.latest_run(), self._project.disk, live=live, now=time.time())

    async def stop(self, *, hard: bool = False) -> bool:
        """Stop the run in any process, and return once it has ended. False if there was nothing to stop."""
        project, fact = self._project, ev.StopRequested(hard, "it was stopped")
        was_live = project.is_live()
        with contextlib.suppress(Refused):
            await remote.ask_live(project, fact.type, fact)
        while project.is_live():
            await anyio.sleep(0.05)
        if not ((run := project.state().run) and run.live):
            return was_live
        async with project.journal() as journal:
            await launch.stop_abandoned(project, journal)
        return True

    async def undo(self, task: str | None = None, *, story: str | None = None) -> Run | None:
        """Revert through the merge queue: the live run's, giving None, or else that of a new run."""
        if bool(task) == bool(story):
            raise InputError("Name either a task or a story to undo.")
        project = self._project
        latest = project.latest_run()
        if not project.is_live() and latest.live:
            raise BernsteinError(
                "An interrupted run still has agents. First `bernstein resume` or `bernstein stop`."
            )
        branch = await undo.branch_for(project, task, story)
        reverts = await undo.reverts(project, branch, task, story)
        if project.is_live():
            for spec, carried in reverts:
                await remote.submit(project, ev.TaskAdded(spec, carried))
            return None
        plan = Plan(name=f"Undo {task or story}", tasks=tuple(spec for spec, _ in reverts))
        ready = {spec.id: carried for spec, carried in reverts}
        return await self._start(
            launch.Request(plan, latest.overrides, branch, True, ready, with_backlog=False)
        )

    async def retry_dead_letter(self, task: str) -> Run | None:
        """In the live run, giving None, or else in a run that this starts."""
        letter, latest = self.records.dead_letter(task), self._project.latest_run()
        if letter.run == latest.id:
            return None if await self.tasks.retry(task) else await self.resume()
        alone = letter.spec.model_copy(update={"depends_on": ()})
        added = ev.TaskAdded(alone, letter.carried)
        if (
            letter.target == latest.target
            and await remote.ask_live(self._project, added.type, added) is not None
        ):
            return None
        plan = Plan(name=alone.title, tasks=(alone,))
        return await self._start(launch.Request(plan, letter.overrides, letter.target, with_backlog=False))

    async def cleanup(self, *, drop_unlanded: bool = False) -> upkeep.Cleanup:
        """Free disk. Work that has not landed stays, unless asked."""
        return await upkeep.clean_up(self._project, drop_unlanded=drop_unlanded)

    async def fork(
        self, run: str | None, step: int, *, branch: str | None = None, **options: Unpack[Options]
    ) -> Run:
        """A new run, on a new branch, that goes on from the state just after a step of an earlier one."""
        return await self._start(await self.audit.prepare_fork(run, step, branch, _overrides(options)))

    @property
    def _project(self) -> Project:
        if self._opened is None:
            raise RuntimeError("Use an Orchestrator inside `async with`.")
        return self._opened

    async def _start(self, request: launch.Request) -> Run:
        return await self._host(lambda journal: launch.start(self._project, journal, request))

    async def _host(self, open_engine: Callable[[Journal], Awaitable[Engine]]) -> Run:
        with await self._project.lock() as lock:
            engine = await open_engine(await self._project.open_journal())
            self._project.hosted = engine.context
            lock.callback(self._project.keep_ignored)
            lock.callback(setattr, self._project, "hosted", None)
            self._run = Run(engine, lock.pop_all())
        self._hosts.start_soon(self._run._carry_out)
        self._hosts.start_soon(hosting.plan_sent_goals, self._project, self.activity, self.intake, self._run)
        return self._run


def _overrides(options: Options) -> Overrides:
    try:
        overrides = Overrides(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg']}.") from None
    return overrides.model_copy(update={"cli": overrides.cli.strip().lower()}) if overrides.cli else overrides
