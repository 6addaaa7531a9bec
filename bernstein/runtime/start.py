"""Starting a run, or taking one up again. All of it happens under the run lock."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.history import past_goal
from bernstein.core.state import RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import PriorWork
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.git.command import GitError
from bernstein.git.repository import BranchGone
from bernstein.journal import layout
from bernstein.journal.log import Journal
from bernstein.plan.graph import differing_in_case
from bernstein.plan.ids import check_ids
from bernstein.plan.load import suggest_plans
from bernstein.plan.model import Plan, Task
from bernstein.redaction import Redactor
from bernstein.runtime import backlog
from bernstein.runtime.landed import dependencies_on_branch
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.preflight.gates import signal_warnings
from bernstein.runtime.prior_work import find_prior_work
from bernstein.runtime.project import Project, login_name
from bernstein.runtime.run import Run, record, recover
from bernstein.text import command, listed

NO_TASKS_YET = Plan.model_construct(name="Tasks as they come", tasks=())
_OVER = (TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.CANCELLED)


@dataclass(frozen=True)
class RunRequest:
    plan: Plan
    overrides: Overrides
    target: str | None = None
    fresh: bool = False
    carried: Mapping[str, PriorWork] = field(default_factory=dict)
    with_backlog: bool = True
    stay_open: bool = False
    anew: bool = False
    """Even if the same plan was interrupted."""
    part_of: str | None = None
    """The id of the larger run that it is a part of, and that offers it agents. It has that id too."""
    waits_for: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


async def would_resume(project: Project, run: RunState | None, request: RunRequest) -> bool:
    """The same command after an interruption, or after a late answer to a card, takes that run up again."""
    if request.part_of:
        return run is not None and run.id == request.part_of
    if request.anew or run is None or not (run.state in ("running", "stopped") or run.answered_since_end):
        return False
    if run.settings.permissions.in_force != project.config().settings.permissions.in_force:
        return False  # A run has one mode for life.
    same_command = request.target in (None, run.target) and (run.fresh or not request.fresh)
    if not same_command or not _is_same_plan(run, request.plan):
        return False
    try:
        await _branch_to_resume_on(project, run)
    except BranchGone:
        return False  # A new run takes its work over.
    return True


def _is_same_plan(run: RunState, plan: Plan) -> bool:
    """A task list may since have been marked with what the run landed, and nothing then waits for those."""
    if not plan.format or len(plan.tasks) != len(run.plan.tasks):
        return run.plan.tasks == plan.tasks
    closed = {it.id for it in run.tasks.values() if it.status is TaskStatus.CLOSED}

    def left_of(tasks: Sequence[Task]) -> list[object]:
        return [
            it.id if it.id in closed else (it.fingerprint, it.done, set(it.depends_on) - closed)
            for it in tasks
        ]

    return left_of(run.plan.tasks) == left_of(plan.tasks)


async def asked_target(project: Project, request: RunRequest) -> str | None:
    if request.target:
        return request.target
    if (named := request.plan.branch) and named != await project.repository.current_branch():
        raise InputError(
            f"{request.plan.source or 'The plan'} is for the branch {named}, which is not checked out. "
            "Switch to it, pass --target, or take `branch` out of its `repos`."
        )
    return next(filter(None, (it.choose_target(project, request) for it in extensions())), None)


async def waiting_in_backlog(
    project: Project, state: State, present: Sequence[Task], tip: str | None
) -> tuple[list[Task], dict[str, str]]:
    """The tasks that can join a run of these on that commit, and for each other file why it cannot."""
    known = [task.id for task in present]
    dropped = [
        backlog.read_dropped(project.repository.root, file) for file in backlog.dropped_files(project.disk)
    ]
    if problems := [
        problem for it in dropped if isinstance(it.task, InputError) for problem in it.task.problems
    ]:
        raise InputError(problems)
    tasks = {it.file: it.task for it in dropped if isinstance(it.task, Task)}
    earlier = backlog.earlier_dependencies(tasks.values(), known)
    met = await dependencies_on_branch(project.repository, tip, state, earlier) if tip else {}
    ready = backlog.addable(tasks.values(), known, met)
    for _, cause in differing_in_case([*known, *(task.id for task in ready)] if ready else ()):
        raise InputError(f"{cause} Rename the one in .sdd/{layout.BACKLOG_OPEN}/.")
    taken = {task.id: task for task in (*present, *ready)}
    ids = {*taken, *met}
    whys = {file: backlog.why_left_out(file, it, taken.get(it.id), ids) for file, it in tasks.items()}
    return ready, {file: why for file, why in whys.items() if why}


async def extra_tasks(
    project: Project, state: State, request: RunRequest, tip: str | None
) -> tuple[list[Task], dict[str, str]]:
    """As `waiting_in_backlog`, for a new run. Raises if that would have nothing to do."""
    known = request.plan.tasks
    extra, waiting = (
        await waiting_in_backlog(project, state, known, tip) if request.with_backlog else ([], {})
    )
    if (
        not request.fresh
    ):  # What checks of the plan's goal added is part of it, whether or not that has landed.
        added, taken = past_goal(state, request.plan).added, {it.id.lower() for it in (*known, *extra)}
        extra += added if taken.isdisjoint(it.id.lower() for it in added) else ()
    if extra and waiting and not (known or request.stay_open):
        _check_backlog_names(project, state)
    if known or extra or request.stay_open:
        return extra, waiting
    fix = (
        f"{' '.join(waiting.values())} Merge that work, or mend `depends_on` in .sdd/{layout.BACKLOG_OPEN}/."
        if waiting
        else 'Give a plan (`bernstein run plan.yaml`) or a goal (`bernstein -g "GOAL"`), '
        f"or put task files in .sdd/{layout.BACKLOG_OPEN}/."
    )
    raise InputError(f"There is nothing to run. {fix}{suggest_plans(project.repository.root)}")


def _check_backlog_names(project: Project, state: State) -> None:
    """Where the backlog is all the work, a file that waits for a mistyped id would be left out of a success."""
    dropped = (
        backlog.read_dropped(project.repository.root, it) for it in backlog.dropped_files(project.disk)
    )
    tasks = {it.file: it.task for it in dropped if isinstance(it.task, Task)}
    heard_of = {*(it.id for it in tasks.values()), *(it.task for it in state.landed.values())}
    heard_of |= {*(state.run.tasks if state.run else ()), *(it.spec.id for it in state.unlanded.values())}
    for file, task in tasks.items():
        if not heard_of.issuperset(task.depends_on):
            cause = backlog.why_waiting(f".sdd/{layout.BACKLOG_OPEN}/{file}", task, heard_of)
            raise InputError(f"{cause} Mend its `depends_on`, or add that task.")


async def start(project: Project, request: RunRequest) -> Run:
    with await project.lock() as lock:
        return project.carry_out(await open_or_reopen(project, request), lock)


async def open_or_reopen(project: Project, request: RunRequest) -> Run:
    """With the lock held. Nothing runs until the caller carries it out."""
    journal = await project.open_journal()
    if not await would_resume(project, journal.state.run, request):
        return await _open(project, journal, request)
    return await _reopen(
        project, journal, request.overrides, request.plan, request.stay_open, is_part=bool(request.part_of)
    )


async def resume(project: Project, overrides: Overrides, *, stay_open: bool) -> Run:
    project.latest_run()
    with await project.lock() as lock:
        run = await _reopen(project, await project.open_journal(), overrides, None, stay_open)
        return project.carry_out(run, lock)


async def _open(project: Project, journal: Journal, request: RunRequest) -> Run:
    plan, repository, previous = request.plan, project.repository, journal.state.run
    target, base = await find_target(repository, await asked_target(project, request))
    extra, left_out = await extra_tasks(project, journal.state, request, base)  # The run says why.
    tasks = [*plan.tasks, *extra]
    check_ids([task.id for task in tasks], Redactor(project.environment))
    checked = await preflight(
        project, plan, [task for task in tasks if not task.done], request.overrides, base
    )
    world = project.world(checked.available, checked.workspaces)
    await recover(world, journal)
    if previous and previous.agents:
        # Its agents may still be at work. They are stopped in the ordinary way, which saves that work.
        await stop_abandoned(project, journal)
    base, notes = await _ensure_branch(project, target, base, named=bool(request.target))
    notes += _left_behind(previous, tasks)
    subtasks, carried = (
        ([], {}) if request.fresh else await find_prior_work(repository, journal.state, tasks, base)
    )
    to_do = (it for it in tasks if it.id not in carried or not carried[it.id].is_closed)
    notes += await signal_warnings(project, to_do, checked.gates, base)
    opening = ev.RunStarted(
        run=request.part_of or new_run_id(),
        plan=plan,
        settings=checked.available.settings.recordable(),
        overrides=request.overrides,
        gates=checked.gates,
        target=target,
        base=base,
        carried={**carried, **request.carried},
        backlog=(*extra, *subtasks),
        fresh=request.fresh,
        candidates=checked.available.candidates,
        stay_open=request.stay_open,
        utc_offset=time.localtime().tm_gmtoff,
        with_backlog=request.with_backlog,
        left_out=tuple(left_out),
        review_agents=checked.available.review_agents,
        waits_for=dict(request.waits_for),
        by=login_name(),
        shares_agents=bool(request.part_of),
    )
    return await Run.open(world, journal, opening, [*checked.warnings, *notes])


async def _reopen(
    project: Project,
    journal: Journal,
    overrides: Overrides,
    plan: Plan | None,
    stay_open: bool,
    *,
    is_part: bool = False,
) -> Run:
    """Settings are read again, so that what the user has mended takes effect."""
    run, repository = journal.latest_run, project.repository
    overrides = run.overrides.model_copy(update=overrides.model_dump(exclude_none=True))
    extra: list[Task] = []
    left_out: dict[str, str] = {}
    if run.with_backlog:
        reached = await repository.tip(await _branch_to_resume_on(project, run))
        present = [task.spec for task in run.tasks.values()]
        extra, left_out = await waiting_in_backlog(project, journal.state, present, reached)
    tasks = [*(task.spec for task in run.tasks.values() if task.status is not TaskStatus.CLOSED), *extra]
    tip = await repository.tip(run.target)
    checked = await preflight(project, plan or run.plan, tasks, overrides, tip, run)
    world = project.world(checked.available, checked.workspaces)
    await recover(world, journal)
    for task in extra:
        await record(journal, ev.TaskAdded(task), world.now())
    opening = ev.RunResumed(
        checked.available.settings.recordable(),
        overrides,
        checked.gates,
        await _branch_to_resume_on(project, run),  # Anew, since recovery may have found more landings.
        candidates=checked.available.candidates,
        stay_open=stay_open,
        left_out=tuple(left_out),
        review_agents=checked.available.review_agents,
        shares_agents=is_part,
    )
    return await Run.open(world, journal, opening, checked.warnings)


async def stop_abandoned(project: Project, journal: Journal) -> None:
    """End the agents of a run whose orchestrator has died, keeping their work. It needs no preflight."""
    run = journal.latest_run
    world = project.world(project.available(run.settings, run.overrides))
    await recover(world, journal)
    opening = ev.RunResumed(
        run.settings,
        run.overrides,
        run.gates,
        run.branch,
        only_to_stop=True,
        candidates=run.candidates,
        review_agents=run.review_agents,
    )
    await (await Run.open(world, journal, opening)).execute()


def _left_behind(previous: RunState | None, tasks: Sequence[Task]) -> list[str]:
    """`resume` only takes up the latest run, so an unfinished one must not be displaced in silence."""
    if previous is None:
        return []
    taken_up = {task.id for task in tasks}
    left = [
        it
        for it in previous.tasks.values()
        if it.status not in _OVER and it.id not in taken_up and not it.parent
    ]
    planned = {spec.id for spec in previous.plan.tasks}
    ways: dict[str, list[str]] = {}
    for task in (it for it in left if not it.prior_work.undoes):
        source = previous.plan_of(task).source
        is_own = task.id in planned or previous.plan_of(task) is not previous.plan
        way = command("run", source) if source and is_own else "bernstein task resume TASK"
        ways.setdefault(way, []).append(task.id)
    return [
        f"Run {previous.id} did not finish {listed(names)}. `{way}` goes on with the work that is kept."
        for way, names in ways.items()
    ]


async def _branch_to_resume_on(project: Project, run: RunState) -> str:
    """Raises `BranchGone` if the user has deleted or renamed it."""
    tip = await project.repository.tip(run.target)
    if not run.diverted or await _is_merged(project, run, tip):
        return run.target
    await project.repository.tip(run.branch)
    return run.branch


async def _is_merged(project: Project, run: RunState, tip: str) -> bool:
    aside = await project.repository.resolve(f"refs/heads/{run.branch}")
    if aside and await project.repository.contains(tip, aside):
        return True
    there = {it.task for it in await project.repository.landings(tip, run.base) if it.run == run.id}
    return all(task.id in there for task in run.tasks.values() if task.commit and not task.prior_work.landed)


async def _ensure_branch(
    project: Project, target: str, base: str | None, *, named: bool
) -> tuple[str, list[str]]:
    """A branch that the user `named` may be a slip of the pen, so its making is mentioned."""
    repository = project.repository
    if tip := await repository.resolve(f"refs/heads/{target}"):
        return tip, []
    notes = [f"The branch {target} did not exist, so it was made from HEAD."] if named else []
    if base is None:
        base = await repository.commit(await repository.empty_tree(), None, "Initial commit\n")
        notes = [
            f"{target} had no commits, so it starts from an empty one. Agents do not see uncommitted files."
        ]
    try:
        await repository.create_branch(target, base)
    except GitError as error:
        raise InputError(f"The branch {target} cannot be made: {error.said}") from None
    return base, notes
