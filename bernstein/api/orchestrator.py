"""The orchestrator of one repository."""

import hmac
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypedDict, Unpack, cast

from pydantic import ValidationError

from bernstein.api import client
from bernstein.api.runs import Runs
from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.extension import extensions, installed
from bernstein.plan.graph import check_tasks
from bernstein.plan.model import HERE, Plan, Trust
from bernstein.process import marks
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report
from bernstein.runtime.run import Run
from bernstein.runtime.start import RunRequest
from bernstein.workspaces.task_folders import users_repository

# A plain run needs none of these, so each loads on first use.
if TYPE_CHECKING:
    from bernstein.api.approvals import Approvals
    from bernstein.api.background import Background, Holds
    from bernstein.api.claims import Claims
    from bernstein.api.cleanup import Cleanup
    from bernstein.api.dry_run import Preview
    from bernstein.api.first_prompt import Prompt
    from bernstein.api.goals import Goals
    from bernstein.api.history import History, Recap
    from bernstein.api.ledger import Ledger
    from bernstein.api.progress import AddedTasks
    from bernstein.api.takeover import Takeover
    from bernstein.api.tasks import Tasks
    from bernstein.extras.audit.api import Audit
    from bernstein.extras.knowledge.api import Knowledge


class Options(TypedDict, total=False):
    """The flags of `bernstein run`, which win over the plan and the settings. Each has its value's name and its help."""

    max_agents: Annotated[int | None, "N", "The most agents at once."]
    cli: Annotated[str | None, "NAME", "The agent for every task. `outside` leaves them to workers."]
    model: Annotated[str | None, "NAME", "The model for every task."]
    budget: Annotated[float | None, "USD", "Start nothing once this much is spent. 0 lifts the cap."]
    hard_budget: Annotated[float | None, "USD", "Also stop the agents at work once this much is spent."]
    routing: Annotated[
        Literal["auto", "bandit", "static", "shadow", "off"] | None, "", "How models are chosen."
    ]
    sandbox: Annotated[
        str | None,
        "NAME",
        "Where agents and gates run: worktree, bubblewrap, docker, podman, ssh, or a vendor.",
    ]
    remote: Annotated[str | None, "HOST:PORT", "Run agents and gates on the workers of this Temporal server."]
    profile: Annotated[Literal["airgap"] | None, "", "Reach nothing but named local endpoints."]
    allow_network: Annotated[
        tuple[str, ...] | None,
        "HOST[:PORT]",
        "Let sandboxes reach this, and nothing that is not named. Repeat it for more.",
    ]
    merge: Annotated[
        Literal["direct", "pr"] | None, "", "With `pr`, land on a branch of its own and open a pull request."
    ]
    deterministic: Annotated[bool | None, "", "Land in plan order."]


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

    async def __aenter__(self) -> Self:
        if self._opened:
            raise RuntimeError("This Orchestrator is already inside `async with`.")
        repository = await users_repository(self._path, self._environment)
        project = Project(repository, self._environment, self._settings)
        await project.open()
        self._opened = project
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            await self._project.close()
        finally:
            self._opened = None
            for name, member in vars(Orchestrator).items():
                if isinstance(member, cached_property):
                    vars(self).pop(name, None)

    @property
    def root(self) -> Path:
        return self._project.repository.root

    @property
    def settings(self) -> Settings:
        return self._project.config().settings

    @property
    def environment(self) -> Mapping[str, str]:
        return self._environment

    @property
    def is_live(self) -> bool:
        """Whether any process is carrying out a run in this repository."""
        return self._project.is_live()

    def is_agents_connection(self, client_port: int, server_port: int) -> bool:
        """Whether an agent or a gate of this repository made that connection. Call it from a thread."""
        return any(marks.owns_connection(it, client_port, server_port) for it in self._project.marks())

    def secret_for(self, purpose: str) -> bytes:
        """32 bytes that last as long as the audit key. They are derived from it, so there is one secret to keep."""
        return hmac.digest(self._project.key(), f"bernstein secret for {purpose}".encode(), "sha256")

    def check_is_user(self) -> None:
        """Raises in a process that one of this repository's agents or gates started."""
        self._project.check_is_user()

    @cached_property
    def tasks(self) -> "Tasks":
        from bernstein.api.tasks import Tasks

        return Tasks(self._project, self.goals, self.background, self.history)

    @cached_property
    def takeover(self) -> "Takeover":
        from bernstein.api.takeover import Takeover

        return Takeover(self._project, self.tasks, self.history)

    @cached_property
    def goals(self) -> "Goals":
        from bernstein.api.goals import Goals

        return Goals(self._project)

    @cached_property
    def approvals(self) -> "Approvals":
        from bernstein.api.approvals import Approvals

        return Approvals(self._project)

    @cached_property
    def claims(self) -> "Claims":
        from bernstein.api.claims import Claims

        return Claims(self._project)

    @cached_property
    def holds(self) -> "Holds":
        from bernstein.api.background import Holds

        return Holds(self._project)

    @cached_property
    def background(self) -> "Background":
        from bernstein.api.background import Background

        return Background(self._project, self.goals, self.history)

    @cached_property
    def history(self) -> "History":
        from bernstein.api.history import History

        return History(self._project)

    @cached_property
    def costs(self) -> "Ledger":
        from bernstein.api.ledger import Ledger

        return Ledger(self._project)

    @property
    def audit(self) -> "Audit":
        return cast("Audit", self.extension("audit"))

    @property
    def knowledge(self) -> "Knowledge":
        return cast("Knowledge", self.extension("knowledge"))

    def extension(self, name: str) -> Any:
        """What that extension offers to programs."""
        if name not in installed().extensions:
            raise InputError(" ".join([f"No extension {name!r} is loaded.", *map(str, installed().broken)]))
        return installed().extensions[name].api(self._project)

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
        check_tasks(plan.tasks)
        return await self._runs(plan).start(
            RunRequest(
                plan, _overrides(options), target, fresh, with_backlog=with_backlog, stay_open=stay_open
            )
        )

    async def open(self, *, target: str | None = None, **options: Unpack[Options]) -> Run:
        """A run that waits for tasks until it is stopped: the latest if it was interrupted, or else a new one."""
        if interrupted := self.left_to_open(target):
            return await self.start(interrupted.plan, stay_open=True, **options)
        return await self.start(start.NO_TASKS_YET, target=target, stay_open=True, **options)

    def left_to_open(self, target: str | None = None) -> RunRequest | None:
        """The plan, flags and target of the interrupted run that `open` would take up."""
        latest = self._project.state().run
        is_left = latest and latest.state in ("running", "stopped") and target in (None, latest.target)
        return self.latest_request() if is_left else None

    async def resume(self, *, stay_open: bool = False, **options: Unpack[Options]) -> Run:
        """Take up the latest run: adopt its agents, and try again whatever was waiting for the user."""
        return await self._runs().resume(_overrides(options), stay_open=stay_open)

    async def preview(
        self, plan: Plan, *, target: str | None = None, fresh: bool = False, **options: Unpack[Options]
    ) -> "Preview":
        """What `start` would do, after the same checks. It starts nothing and writes nothing."""
        check_tasks(plan.tasks)
        return await self._runs(plan).dry_run(RunRequest(plan, _overrides(options), target, fresh))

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

        It also works while this orchestrator has a live run, to which `add_plan` can then add it.
        """
        from bernstein.api.planning import plan_goal, saved_plan

        overrides = _overrides(options)
        saved = saved_plan(self._project, goal, fresh=fresh)
        return saved or await plan_goal(self._project, goal, overrides, target, trust)

    def saved_plan(self, goal: str, *, fresh: bool = False) -> Plan | None:
        """The plan that `plan` would return without asking an agent."""
        from bernstein.api.planning import saved_plan

        return saved_plan(self._project, goal, fresh=fresh)

    async def prompt(self, plan: Plan, task: str) -> "Prompt":
        """What the task's first agent would be told now, but for what its dependencies' agents will say."""
        from bernstein.api.first_prompt import prompt_for

        check_tasks(plan.tasks)
        return await prompt_for(self._project, RunRequest(plan, Overrides()), task)

    async def join(
        self,
        plan: Plan,
        *,
        target: str | None = None,
        fresh: bool = False,
        labels: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> "AddedTasks":
        """Add a plan to the live run of any process. `history.follow_added` waits for it. Raises `NoLiveRun`.

        As with `start`, what has landed is skipped. A setting that the run cannot honour raises `InputError`.
        """
        from bernstein.api.join import check_joining, join

        joining = await check_joining(self._project, RunRequest(plan, _overrides(options), target, fresh))
        return await join(joining, self.goals, self.tasks, labels or {})

    async def check_join(
        self, plan: Plan, *, target: str | None = None, fresh: bool = False, **options: Unpack[Options]
    ) -> list[str]:
        """Raises as `join` would, and adds nothing. Returns the ids of the tasks that would be run."""
        from bernstein.api.join import check_joining

        joining = await check_joining(self._project, RunRequest(plan, _overrides(options), target, fresh))
        skipped = {name for name, it in joining.carried.items() if it.is_closed}
        return [it.id for it in joining.tasks if not (it.done or it.id in skipped)]

    async def add_plan(self, plan: Plan) -> list[str]:
        """`join` for a program that has the live run: it lands where that does. Returns the tasks' ids."""
        if not self.is_live:
            raise client.NoLiveRun
        target = plan.branch or self._project.latest_run().target
        # A goal's plan was made with what has landed in view, so none of it is skipped.
        return (await self.join(plan, target=target, fresh=plan.check_goal)).ids

    async def status(self) -> Report:
        """The latest run, whichever process has it or had it."""
        return await self._runs().status()

    async def recap(self, run: str | None = None) -> "Recap":
        """As `history.recap`, but of all the run's repositories. A task's id or part of the run's will do."""
        if run and type(self._runs(run=run)) is Runs:
            run = await self.history.find_run_or_task(run)
        return await self._runs(run=run).recap(self.history, run)

    def latest_request(self) -> RunRequest:
        """The plan, flags and target that `resume` would go on with."""
        return self._runs().latest_request()

    async def stop(self, *, hard: bool = False, reason: str = "it was stopped", wait: bool = True) -> bool:
        """Stop the run in any process, and wait for its end. False if there was nothing to stop."""
        return await self._runs().stop(hard=hard, reason=reason, wait=wait)

    async def undo(self, task: str | None = None, *, story: str | None = None) -> Run | None:
        """Revert through the merge queue: the live run's, giving None, or else that of a new run."""
        from bernstein.api.undo import undo

        return await undo(self._project, self.tasks, task, story)

    async def retry_dead_letter(self, task: str) -> Run | None:
        """In the live run, giving None, or else in a run that this starts."""
        from bernstein.api.tasks import NewTask

        letter, latest = self.history.dead_letter(task), self._project.latest_run()
        if letter.run == latest.id:
            return None if await self.tasks.retry(task) else await self.resume()
        alone = letter.spec.model_copy(update={"depends_on": ()})
        plan = Plan(name=alone.title, tasks=(alone,))
        is_taken_over = alone.fingerprint in self._project.state().by_hand
        carried = {alone.id: letter.prior_work} if is_taken_over else {}  # This hands it back.
        request = RunRequest(plan, letter.overrides, letter.target, carried=carried, with_backlog=False)
        return await self.tasks.join_or_start(NewTask(alone, prior_work=letter.prior_work), request)

    async def cleanup(self, *, drop_unlanded: bool = False) -> "Cleanup":
        """Free disk. Work that has not landed stays, unless asked."""
        from bernstein.api.cleanup import clean_up

        return await clean_up(self._project, drop_unlanded=drop_unlanded)

    async def fork(
        self, run: str | None, step: int, *, branch: str | None = None, **options: Unpack[Options]
    ) -> Run:
        """A new run, on a new branch, that goes on from the state just after a step of an earlier one."""
        return await start.start(
            self._project, await self.audit.prepare_fork(run, step, branch, _overrides(options))
        )

    def _runs(self, plan: Plan | None = None, run: str | None = None) -> Runs:
        if (
            plan
            and not plan.repos
            and (task := next((it for it in plan.tasks if it.repo not in (None, HERE)), None))
        ):
            raise InputError(
                f"{task.id} is for the repository {task.repo!r}. List that in the plan's `repos`."
            )
        offered = (extension.runs(self._project, plan, run) for extension in extensions())
        return next(filter(None, offered), None) or Runs(self._project)

    @property
    def _project(self) -> Project:
        if self._opened is None:
            raise RuntimeError("Use an Orchestrator inside `async with`.")
        return self._opened

    def on_progress(self, tell: Callable[[str], None]) -> None:
        """To be told of each slow step before a run starts, such as installing packages."""
        self._project.on_progress = tell


def _overrides(options: Options) -> Overrides:
    if unknown := options.keys() - Options.__optional_keys__:
        raise InputError(
            f"There is no option {min(unknown)!r}. There are: {', '.join(Options.__annotations__)}."
        )
    try:
        overrides = Overrides(**options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg']}.") from None
    return overrides.model_copy(update={"cli": overrides.cli.strip().lower()}) if overrides.cli else overrides
