"""What a run would do. Finding out starts no agent and writes nothing."""

from dataclasses import dataclass, field, replace

from bernstein.core.history import expected_cost, expected_review_cost
from bernstein.core.routing import candidates_for, route_for, wants_review
from bernstein.core.state import State
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Purpose
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.model import Task
from bernstein.runtime.preflight.agents import AvailableAgents
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.preflight.gates import signal_warnings
from bernstein.runtime.prior_work import find_prior_work
from bernstein.runtime.project import Project
from bernstein.runtime.start import RunRequest, asked_target, extra_tasks, would_resume


@dataclass(frozen=True)
class TaskPreview:
    id: str
    title: str
    role: str
    depends_on: tuple[str, ...]
    agent: str
    skipped: bool
    repo: str | None = None


@dataclass(frozen=True)
class Preview:
    name: str
    target: str
    resumes: str | None
    """The interrupted run that would be taken up."""
    max_agents: int
    budget_usd: float | None
    gates: dict[str, str | None]
    tasks: list[TaskPreview]
    estimated_cost_usd: float
    """One attempt for each task, at the mean of recent attempts here."""
    attempts_behind_estimate: int
    """With none, the estimate is a rough guess."""
    warnings: tuple[str, ...]
    repos: dict[str, str] = field(default_factory=dict)
    """If there are several: the target of each."""


def _agent(available: AvailableAgents, task: Task) -> str:
    fitting = candidates_for(
        available.settings, available.overrides, available.candidates, task, Purpose.WORK
    )
    routes = [it.route for it in fitting if not it.removed]
    if len({route.cli for route in routes}) == 1:
        return f"{routes[0].cli}/{'|'.join(dict.fromkeys(route.model or 'default' for route in routes))}"
    return " | ".join(map(str, routes or [route_for(available.settings, available.overrides, task)]))


def _cost(state: State, available: AvailableAgents, task: Task) -> float:
    """If it lands at its first attempt. A command of its own may spare it the review."""
    settings = available.settings
    can_review = available.review_agents.get(route_for(settings, available.overrides, task).cli) is not None
    reviews = (len(settings.review.reviewers) or can_review) * wants_review(settings, task)
    sessions = task.attempts + (settings.tests_first if task.tests_first is None else task.tests_first)
    return sessions * expected_cost(state) + reviews * expected_review_cost(state)


async def dry_run(project: Project, request: RunRequest) -> Preview:
    plan, state = request.plan, project.state()
    resumed = state.run if await would_resume(project, state.run, request) else None
    target, base = await find_target(
        project.repository, resumed.target if resumed else await asked_target(project, request)
    )
    extra, waiting = await extra_tasks(project, state, replace(request, stay_open=resumed is not None), base)
    tasks = [*plan.tasks, *extra]
    checked = await preflight(
        project, plan, [task for task in tasks if not task.done], request.overrides, base, resumed
    )
    settings = checked.available.settings
    landed = {task.id for task in tasks if task.done}
    if resumed:
        landed |= {task.id for task in resumed.tasks.values() if task.status is TaskStatus.CLOSED}
    elif base and not request.fresh:
        _, carried = await find_prior_work(project.repository, state, tasks, base)
        landed |= {name for name, it in carried.items() if it.is_closed}
    holding = await signal_warnings(project, (it for it in tasks if it.id not in landed), checked.gates, base)
    rows = [
        TaskPreview(
            it.id,
            it.title,
            it.role,
            it.depends_on,
            _agent(checked.available, it),
            it.id in landed,
        )
        for it in in_dependency_order(tasks)
    ]
    return Preview(
        name=plan.name,
        target=target,
        resumes=resumed.id if resumed else None,
        max_agents=settings.max_agents,
        budget_usd=settings.budget,
        gates={gate.name: gate.command for gate in checked.gates},
        tasks=rows,
        estimated_cost_usd=round(
            sum(_cost(state, checked.available, it) for it in tasks if it.id not in landed), 4
        ),
        attempts_behind_estimate=len(state.costs),
        warnings=(*checked.warnings, *waiting.values(), *holding),
    )
