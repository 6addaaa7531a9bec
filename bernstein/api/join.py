"""Adding a plan to the live run. What it asks for is honoured for its tasks, or it is refused."""

from collections.abc import Iterator
from dataclasses import dataclass

import anyio

from bernstein.api import client
from bernstein.api.goals import Goals, Labels
from bernstein.api.tasks import AddedTasks, Tasks
from bernstein.config.load import Config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.core import budget
from bernstein.core.decision import Refused
from bernstein.core.routing import route_for
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import PriorWork
from bernstein.errors import InputError
from bernstein.plan.graph import check_tasks, in_dependency_order
from bernstein.plan.ids import check_ids
from bernstein.plan.model import Plan, Task
from bernstein.redaction import Redactor
from bernstein.runtime.preflight.checks import PLAN_SETTINGS
from bernstein.runtime.prior_work import find_prior_work
from bernstein.runtime.project import Project
from bernstein.runtime.start import RunRequest
from bernstein.text import money

_CAPS = ("budget", "hard_budget", "task_budget", "daily_budget", "agent_budget")
_SAFEGUARDS = (
    "quality_gates",
    "sandbox",
    "permissions",
    "approvals",
    "review",
    "tests_first",
    "model_policy",
)
_PER_TASK = ("cli", "model", "max_agents", "budget", "hard_budget")


@dataclass(frozen=True)
class Joining:
    """A plan that has been found fit to join the live run."""

    run: RunState
    plan: Plan
    tasks: list[Task]
    """Those to add, each after those that it waits for."""
    carried: dict[str, PriorWork]
    present: list[str]
    """The ids of those that the run has already."""


async def check_joining(project: Project, request: RunRequest) -> Joining:
    """Raises `NoLiveRun`, or `InputError` for what the live run cannot honour."""
    # A run has the lock while it checks that it can start, and while it tidies up.
    while project.is_live() and not ((latest := project.state().run) and latest.state == "running"):
        await anyio.sleep(client.POLL_SECONDS)
    if not project.is_live():
        raise client.NoLiveRun
    plan, run, repository = request.plan, project.latest_run(), project.repository
    if plan.repos:
        raise InputError("A plan for several repositories cannot join a run. Run it once that has ended.")
    check_tasks(plan.tasks)
    check_ids([it.id for it in plan.tasks], Redactor(project.environment))
    if run.stopping:
        raise Refused("The live run is stopping. Run this again once it has ended.")
    if spent := budget.exhausted_budget(run, run.last_event_at):
        raise Refused(f"The live run has spent its {spent.setting}, so it would start nothing more.")
    own = {name: getattr(plan, name) for name in PLAN_SETTINGS}
    wanted = effective(Config(run.settings), own, request.overrides).settings
    tasks = [_pinned(run, wanted, request.overrides, it) for it in plan.tasks]
    target = request.target or plan.branch or await repository.current_branch()
    problems = [
        *([f"it lands on {run.target}, not on {target}"] if target not in (None, run.target) else []),
        *_unmet_settings(project, run, request, wanted),
        *_unmet_agents(run, wanted, request.overrides, tasks),
    ]
    if problems:
        raise InputError(
            f"{plan.source or 'This'} cannot join run {run.id}: {'; '.join(dict.fromkeys(problems))}. "
            + (f"To land there too, pass --target {run.target}. " if target not in (None, run.target) else "")
            + "A run keeps its settings until it ends, so ask for no others, or run this once it has ended."
        )
    if request.fresh:
        return Joining(run, plan, in_dependency_order(tasks), {}, [])
    kept = {it.spec.fingerprint: it.id for it in run.tasks.values() if it.status is not TaskStatus.CANCELLED}
    undone = {it.prior_work.undoes.partition("@")[0] for it in run.tasks.values() if it.prior_work.undoes}
    present = {it.id: kept[it.fingerprint] for it in tasks if it.fingerprint in kept.keys() - undone}
    new = [_waiting_for(present, it) for it in in_dependency_order(tasks) if it.id not in present]
    subtasks, carried = await find_prior_work(
        repository, project.state(), new, await repository.tip(run.branch)
    )
    return Joining(run, plan, [*new, *subtasks], carried, list(present.values()))


async def join(joining: Joining, goals: Goals, tasks: Tasks, labels: Labels) -> AddedTasks:
    """As with a second `run`, a task of the plan that has failed is tried again."""
    run, plan = joining.run, joining.plan
    added = AddedTasks(joining.present, run.id)
    if joining.tasks:
        goal = await goals.add(
            plan.description or plan.name,
            joining.tasks,
            labels,
            check=plan.check_goal,
            plan=plan.model_copy(update={"tasks": (), "warnings": ()}),
            carried=joining.carried,
        )
        added = AddedTasks([*joining.present, *goal.tasks], run.id, f"{run.id}/{goal.id}")
    for name in joining.present:
        if run.tasks[name].status is TaskStatus.FAILED:
            await tasks.retry(name)
    return added


def _waiting_for(present: dict[str, str], task: Task) -> Task:
    if not any(present.get(name, name) != name for name in (task.depends_on if present else ())):
        return task  # Its stage goes on sharing one tuple.
    return task.model_copy(update={"depends_on": tuple(present.get(it, it) for it in task.depends_on)})


def _pinned(run: RunState, wanted: Settings, flags: Overrides, task: Task) -> Task:
    """The plan's agent and model are not the run's settings, so each task carries them."""
    route = route_for(wanted, flags, task)
    if route == route_for(run.settings, run.overrides, task):
        return task
    return task.model_copy(update={"cli": route.cli, "model": route.model})


def _unmet_agents(run: RunState, wanted: Settings, flags: Overrides, tasks: list[Task]) -> Iterator[str]:
    for task in (it for it in tasks if not it.done):
        route, given = route_for(wanted, flags, task), route_for(run.settings, run.overrides, task)
        if route.cli != given.cli or route.model not in (None, given.model):
            yield f"its flags give every task {given}, not {route}"


def _unmet_settings(project: Project, run: RunState, request: RunRequest, wanted: Settings) -> Iterator[str]:
    have, flags = run.settings, request.overrides
    # As the run would be if it were started now, since bernstein.yaml may have been edited for this plan.
    own = {name: getattr(run.plan, name) for name in PLAN_SETTINGS}
    now = project.completed(effective(project.config(), own, run.overrides).settings)
    for name in _CAPS:
        cap = getattr(have, name)
        its = f"its {name} is {money(cap) if cap else 'unlimited'}"
        for asked in filter(None, (getattr(wanted, name), getattr(now, name))):
            yield from [] if cap and cap <= asked else [f"{its}, not {money(asked)}"]
        if cap and getattr(flags, name, None) == 0:
            yield f"{its}, which cannot be lifted"
    to_do = sum(it.attempts for it in request.plan.tasks if not it.done) or have.max_agents
    if wanted.max_agents < min(have.max_agents, to_do):
        yield f"it runs {have.max_agents} agents at once, not {wanted.max_agents}"
    for name in _SAFEGUARDS:
        if getattr(now, name) != getattr(have, name):
            yield f"it began before `{name}` was changed in the settings"
    for name, value in flags.model_dump(exclude_none=True, exclude={*_PER_TASK}).items():
        alone = effective(Config(have), {}, Overrides.model_validate({name: value})).settings
        if value != getattr(run.overrides, name) and alone != have:
            yield f"it was started without this --{name.replace('_', '-')}"
