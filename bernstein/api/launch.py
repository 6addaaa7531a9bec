"""Starting a run, or taking one up again. All of it happens under the run lock."""

import secrets
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bernstein.api.carry import carry_over, carry_subtasks
from bernstein.api.closing import close_run
from bernstein.api.preflight import find_target, preflight
from bernstein.api.project import Project
from bernstein.api.publishing import own_branch
from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.model import RunState
from bernstein.core.states import TaskStatus
from bernstein.core.values import Carried
from bernstein.errors import InputError
from bernstein.git.command import GitError
from bernstein.journal import layout
from bernstein.journal.log import Journal
from bernstein.plan.model import Plan, Task
from bernstein.runtime import backlog
from bernstein.runtime.engine import Engine, record, recover

_OVER = (TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.CANCELLED)


@dataclass(frozen=True)
class Request:
    plan: Plan
    overrides: Overrides
    target: str | None = None
    fresh: bool = False
    carried: Mapping[str, Carried] = field(default_factory=dict)
    with_backlog: bool = True
    stay_open: bool = False
    anew: bool = False
    """Even if the same plan was interrupted."""


def would_resume(project: Project, run: RunState | None, request: Request) -> bool:
    """The same command after an interruption takes that run up again."""
    if request.anew or run is None or run.state not in ("running", "stopped"):
        return False
    if run.settings.permissions.in_force != project.config().settings.permissions.in_force:
        return False  # A run has one mode for life.
    same_command = request.target in (None, run.target) and (run.fresh or not request.fresh)
    return same_command and run.plan.tasks == request.plan.tasks


def asked_target(project: Project, request: Request) -> str | None:
    if request.target:
        return request.target
    settings = project.config().settings
    wants_pull = (request.overrides.merge or settings.merge_strategy) == "pr"
    return own_branch(request.plan, settings, fresh=request.fresh) if wants_pull else None


def waiting_in_backlog(project: Project, known: list[str]) -> list[Task]:
    dropped = [
        backlog.read_dropped(project.repository.root, file) for file in backlog.dropped_files(project.disk)
    ]
    if problems := [
        problem for it in dropped if isinstance(it.task, InputError) for problem in it.task.problems
    ]:
        raise InputError(problems)
    return backlog.addable([it.task for it in dropped if isinstance(it.task, Task)], known)


async def start(project: Project, journal: Journal, request: Request) -> Engine:
    plan, repository, previous = request.plan, project.repository, journal.state.run
    if would_resume(project, previous, request):
        return await resume(project, journal, request.overrides, plan, stay_open=request.stay_open)
    extra = waiting_in_backlog(project, [task.id for task in plan.tasks]) if request.with_backlog else []
    tasks = [*plan.tasks, *extra]
    if not tasks and not request.stay_open:
        raise InputError(
            'There is nothing to run. Give a plan (`bernstein run plan.yaml`) or a goal (`bernstein -g "GOAL"`), '
            f"or put task files in .sdd/{layout.BACKLOG_OPEN}/."
        )
    target, base = await find_target(repository, asked_target(project, request))
    checked = await preflight(
        project, plan, [task for task in tasks if not task.done], request.overrides, base
    )
    world = project.world(checked.roster)
    await recover(world, journal)
    if previous and previous.live:
        # Its agents may still be at work. They are stopped in the ordinary way, which saves that work.
        await stop_abandoned(project, journal)
    base, notes = await _ensure_branch(project, target, base)
    notes += _left_behind(previous, tasks)
    carried = {} if request.fresh else await carry_over(repository, journal.state, tasks, base)
    if not request.fresh:
        parts, of_parts = await carry_subtasks(repository, journal.state, tasks, carried, base)
        extra, carried = extra + parts, carried | of_parts
    opening = ev.RunStarted(
        run=f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}",
        plan=plan,
        settings=checked.recordable,
        overrides=request.overrides,
        gates=checked.gates,
        target=target,
        base=base,
        carried={**carried, **request.carried},
        backlog=tuple(extra),
        fresh=request.fresh,
        candidates=checked.roster.candidates,
        stay_open=request.stay_open,
        utc_offset=time.localtime().tm_gmtoff,
        with_backlog=request.with_backlog,
    )
    return await Engine.open(world, journal, opening, [*checked.warnings, *notes])


async def resume(
    project: Project,
    journal: Journal,
    overrides: Overrides,
    plan: Plan | None = None,
    *,
    stay_open: bool = False,
) -> Engine:
    """Settings are read again, so that what the user has mended takes effect."""
    run, repository = journal.latest_run, project.repository
    overrides = run.overrides.model_copy(update=overrides.model_dump(exclude_none=True))
    extra = waiting_in_backlog(project, list(run.tasks)) if run.with_backlog else []
    tasks = [*(task.spec for task in run.tasks.values() if task.status is not TaskStatus.CLOSED), *extra]
    tip = await repository.tip(run.target)
    checked = await preflight(project, plan or run.plan, tasks, overrides, tip, run)
    world = project.world(checked.roster)
    await recover(world, journal)
    for task in extra:
        await record(journal, ev.TaskAdded(task), world.now())
    aside = await repository.resolve(f"refs/heads/{run.branch}") if run.diverted else None
    merged = not run.diverted or await _is_merged(project, run, tip, aside)
    opening = ev.RunResumed(
        checked.recordable,
        overrides,
        checked.gates,
        run.target if merged else run.branch,
        candidates=checked.roster.candidates,
        stay_open=stay_open,
    )
    return await Engine.open(world, journal, opening, checked.warnings)


async def stop_abandoned(project: Project, journal: Journal) -> None:
    """End the agents of a run whose orchestrator has died, keeping their work. It needs no preflight."""
    run = journal.latest_run
    world = project.world(project.roster(run.settings, run.overrides))
    await recover(world, journal)
    opening = ev.RunResumed(
        run.settings, run.overrides, run.gates, run.branch, only_to_stop=True, candidates=run.candidates
    )
    await close_run(world, await (await Engine.open(world, journal, opening)).run())


def _left_behind(previous: RunState | None, tasks: Sequence[Task]) -> list[str]:
    """`resume` only takes up the latest run, so an unfinished one must not be displaced in silence."""
    if previous is None or not previous.plan.source:
        return []
    taken_up = {task.id for task in tasks}
    left = [
        spec.id
        for spec in previous.plan.tasks
        if spec.id not in taken_up and previous.tasks[spec.id].status not in _OVER
    ]
    if not left:
        return []
    names = ", ".join(left[:5]) + (f" and {len(left) - 5} more" if len(left) > 5 else "")
    again = f"bernstein run {shlex.quote(previous.plan.source)}"
    return [f"Run {previous.id} did not finish {names}. `{again}` goes on with the work that is kept."]


async def _is_merged(project: Project, run: RunState, tip: str, aside: str | None) -> bool:
    if aside and await project.repository.contains(tip, aside):
        return True
    there = {it.task for it in await project.repository.landings(tip, run.base) if it.run == run.id}
    return all(task.id in there for task in run.tasks.values() if task.commit and not task.carried.landed)


async def _ensure_branch(project: Project, target: str, base: str | None) -> tuple[str, list[str]]:
    repository = project.repository
    if tip := await repository.resolve(f"refs/heads/{target}"):
        return tip, []
    note = f"The branch {target} did not exist, so it was made from HEAD."
    if base is None:
        base = await repository.commit(await repository.empty_tree(), None, "Initial commit\n")
        note = (
            f"{target} had no commits, so it starts from an empty one. Agents do not see uncommitted files."
        )
    try:
        await repository.create_branch(target, base)
    except GitError as error:
        raise InputError(f"The branch {target} cannot be made: {error.said}") from None
    return base, [note]
