"""The parts' reports, recaps and previews as one."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace

from bernstein.api.dry_run import Preview
from bernstein.api.history import Recap
from bernstein.core.state import AheadTally
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import FailureKind
from bernstein.extras.repos.parts import Member
from bernstein.extras.repos.record import RunRecord
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.model import Task
from bernstein.runtime.needs import Action, Need, by_urgency
from bernstein.runtime.report import KILLED, Report, RepositoryReport, RunOutcome, TaskReport, unproven_first
from bernstein.text import command, listed

_STATES: tuple[RunOutcome, ...] = ("running", "stopped", "failed", "succeeded")
"""The run has the first that any part has."""
_FOR_THE_WHOLE_RUN = ("bernstein resume", "bernstein stop")
_RESUME = Need("resume", None, "the run is not finished", (Action("bernstein resume", "go on"),))


def combined(record: RunRecord, parts: Mapping[str, Report], max_agents: int) -> Report:
    """A part is missing if the run was killed before that began."""
    members, reports = record.working, list(parts.values())
    states = {it.state for it in reports} | ({"stopped"} if len(parts) < len(members) else set())
    state = next(it for it in _STATES if it in states)
    tasks, needs = _tasks(record, parts), _needs(members, parts)
    if state == "running":
        needs = [it for it in needs if it.kind != "resume"]
    elif (state == "stopped" or _could_go_on(record, tasks)) and all(it.kind != "resume" for it in needs):
        needs.append(_RESUME)
    repos = [_repository(it, parts.get(it.name)) for it in members]
    costs = [it.cost_usd for it in repos]
    return Report(
        run_id=record.run,
        state=state,
        cost_usd=None if None in costs else round(sum(filter(None, costs)), 9),
        tasks=tasks,
        name=record.plan.name,
        target=repos[0].target,
        branch=repos[0].branch,
        reason=_reason(state, parts, tasks),
        started_at=record.started_at,
        seconds=max((it.seconds for it in reports), default=0),
        agent_limit=min(max_agents, sum(it.agent_limit for it in reports) or max_agents),
        budget_usd=next((it.budget_usd for it in reports), None),
        gates={f"{name}/{gate}": line for name, it in parts.items() for gate, line in it.gates.items()},
        queue=[task for it in reports for task in it.queue],
        paused={provider: why for it in reports for provider, why in it.paused.items()},
        warnings=[
            *(f"{name}: {warning}" for name, it in parts.items() for warning in it.warnings),
            *(_landed_in_part(tasks) if state != "running" else ()),
        ],
        next=_advice(record, state, tasks, needs),
        goals=[goal for it in reports for goal in it.goals],
        needs_you=by_urgency(needs),
        running_gates=[gate for it in reports for gate in it.running_gates],
        plan_ahead=AheadTally(*map(sum, zip(*(astuple(it.plan_ahead) for it in reports), strict=True))),
        repos=repos,
    )


def _repository(member: Member, report: Report | None) -> RepositoryReport:
    target = report.target if report else member.target or ""
    return RepositoryReport(
        name=member.name,
        path=str(member.root),
        target=target,
        branch=report.branch if report else target,
        cost_usd=report.cost_usd if report else 0,
        receipt=report.receipt if report else None,
    )


def _tasks(record: RunRecord, parts: Mapping[str, Report]) -> list[TaskReport]:
    """In the plan's order, and then those that were added."""
    tasks = [task.model_copy(update={"repo": name}) for name, it in parts.items() for task in it.tasks]
    tasks += [_not_begun(it) for it in record.plan.tasks if it.repo not in parts]
    places = {(it.repo, it.id): place for place, it in enumerate(record.plan.tasks)}
    return sorted(tasks, key=lambda it: places.get((it.repo, it.id), len(places)))


def _not_begun(task: Task) -> TaskReport:
    return TaskReport(
        id=task.id,
        title=task.title,
        status=TaskStatus.PLANNED,
        attempts=0,
        commit=None,
        cost_usd=0,
        reason=f"the run ended first: {KILLED}",
        role=task.role,
        repo=task.repo,
    )


def _reason(state: RunOutcome, parts: Mapping[str, Report], tasks: Sequence[TaskReport]) -> str | None:
    if state != "failed":
        given = (it.reason for it in parts.values() if it.state == state and it.reason)
        return next(given, KILLED if state == "stopped" else None)
    causes = dict.fromkeys(
        cause if cause.endswith("budget of", 0, cause.rfind(" $")) else f"in {name}, {cause}"
        for name, it in parts.items()
        for cause in (it.reason or "").split("; ")
        if cause and not cause.endswith("tasks did not land")
    )
    left = sum(it.status is not TaskStatus.CLOSED for it in tasks)
    return "; ".join(causes) or f"{left} of {len(tasks)} tasks did not land"


def _needs(members: Sequence[Member], parts: Mapping[str, Report]) -> list[Need]:
    """Each command is for the repository that has its task."""
    found = []
    for member in (it for it in members if it.name in parts):
        for need in parts[member.name].needs_you:
            actions = tuple(
                it
                if it.command.startswith(_FOR_THE_WHOLE_RUN)
                else replace(it, command=f"(cd {shlex.quote(str(member.root))} && {it.command})")
                for it in need.actions
            )
            is_clear = need.task or need.text.startswith("the run ") or need.text.endswith("budget is spent")
            found.append(
                replace(
                    need, actions=actions, text=need.text if is_clear else f"in {member.name}, {need.text}"
                )
            )
    return list(dict.fromkeys(found))


def _could_go_on(record: RunRecord, tasks: Sequence[TaskReport]) -> bool:
    """What a task waited for may have been finished since, in its own repository."""
    closed = {it.id for it in tasks if it.status is TaskStatus.CLOSED}
    waiting = {
        it.id for it in tasks if it.status is TaskStatus.PLANNED or it.failure is FailureKind.DEPENDENCY
    }
    return any(it.id in waiting and closed.issuperset(it.depends_on) for it in record.plan.tasks)


def _landed_in_part(tasks: Sequence[TaskReport]) -> Iterator[str]:
    ahead = dict.fromkeys(it.repo or "" for it in tasks if it.commit)
    behind = dict.fromkeys(it.repo or "" for it in tasks if it.status is not TaskStatus.CLOSED)
    if ahead and behind and len(ahead | behind) > 1:
        yield (
            f"Landing is not atomic across repositories: work has landed in {listed([*ahead])}, and stays. "
            f"Tasks are left in {listed([*behind])}. Finish the plan before you release them together."
        )


def _advice(
    record: RunRecord, state: RunOutcome, tasks: Sequence[TaskReport], needs: Sequence[Need]
) -> list[str]:
    if state == "succeeded" and all(it.skipped for it in tasks) and record.plan.source:
        return [f"{command('run', record.plan.source, flags=['--fresh'])}  # do it all again"]
    advice = list(dict.fromkeys(str(it) for need in needs for it in need.actions))
    return advice or ([] if state == "running" else ["bernstein recap  # what landed, and at what cost"])


def combined_recap(report: Report, parts: Mapping[str, Recap]) -> Recap:
    landed = {name for it in parts.values() for name in it.landed}
    lines = (line.replace(" ", f" [{name}] ", 1) for name, it in parts.items() for line in it.happenings)
    left: dict[str, list[str]] = {}
    for run, names in (each for it in parts.values() for each in it.left_earlier.items()):
        left.setdefault(run, []).extend(names)
    return Recap(
        **dict(report),
        landed=[it.id for it in unproven_first(report.tasks) if it.id in landed],
        happenings=sorted(lines, key=lambda line: line.partition(" ")[0]),
        left_earlier=left,
    )


def combined_dry_run(record: RunRecord, parts: Mapping[str, Preview], max_agents: int) -> Preview:
    previews = list(parts.values())
    rows = {row.id: row for it in previews for row in it.tasks}
    planned = [
        replace(rows.pop(it.id), depends_on=it.depends_on, repo=it.repo)
        for it in in_dependency_order(record.plan.tasks)
    ]
    return replace(
        previews[0],
        resumes=next(filter(None, (it.resumes for it in previews)), None),
        max_agents=min(max_agents, sum(it.max_agents for it in previews)),
        gates={f"{name}/{gate}": line for name, it in parts.items() for gate, line in it.gates.items()},
        tasks=[*planned, *rows.values()],
        estimated_cost_usd=round(sum(it.estimated_cost_usd for it in previews), 4),
        attempts_behind_estimate=sum(it.attempts_behind_estimate for it in previews),
        warnings=tuple(f"{name}: {warning}" for name, it in parts.items() for warning in it.warnings),
        repos={name: it.target for name, it in parts.items()},
    )
