"""How a run stands, for a person: what landed, what did not and why, and what to do next."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from bernstein.api.types import (
    STUCK,
    TO_READ,
    UNDER_WAY,
    WITH_AGENT,
    Action,
    GoalReport,
    GoalStatus,
    Need,
    NeedKind,
    Report,
    TaskReport,
    TaskStatus,
    how_many_landed,
    unproven_first,
)
from bernstein.cli.text import columns, counted, duration, money, one_line, say, warn
from bernstein.text import listed

if TYPE_CHECKING:
    from bernstein.api.dry_run import Preview, TaskPreview

MOST_ROWS = 30
MOST_NEEDS = 8
LONGEST_REMARK = 600
NEED_SECTIONS = (
    ("Needs you", [it for it in get_args(NeedKind) if it not in TO_READ], "magenta"),
    ("Worth reading", list(TO_READ), "yellow"),
)
_NEED_WORDS = {
    "card": "waits for your answer",
    "failed": "failed",
    "edits": "has edits that did not land",
    "suspended": "is on hold",
    "unproven": "is unproven",
    "finding": "landed with a finding",
    "caveat": "has a caveat",
}
_COLOURS = {"is unfinished": "yellow", "succeeded": "green", "failed": "red", "stopped": "yellow"}


def headline(report: Report, subject: str = "Run") -> str:
    progress = how_many_landed(report.tasks, None if report.repos else report.branch)
    spent = f"in {duration(report.seconds)}, cost {money(report.cost_usd)}"
    return f"{subject} {report.run_id} {outcome_of(report)}: {progress}, {spent}."


def title_of(task: "TaskReport | TaskPreview") -> str:
    return f"[{task.repo}] {task.title}" if task.repo else task.title


def outcome_of(report: Report) -> str:
    """A run whose tasks have all landed may still have something undone, but has not failed at them."""
    is_whole = report.count(TaskStatus.CLOSED) == len(report.tasks) > 0
    if report.state != "failed" or not is_whole:
        return report.state
    # The last of them may have been marked as done since.
    return "is unfinished" if why_of(report) else "is over"


def why_of(report: Report) -> str | None:
    """Its reason, unless that only counts tasks."""
    return None if (report.reason or "").endswith("did not land") else report.reason


def show_needs(
    needs: Sequence[Need], *, error: bool = False, whole: bool = False, advice: bool = True
) -> None:
    """What waits for the user, and then what they should read."""
    for heading, kinds, colour in NEED_SECTIONS:
        groups = need_groups([it for it in needs if it.kind in kinds])
        shown = groups if whole else groups[:MOST_NEEDS]
        if groups:
            say(f"\n{heading}:", error=error, colour=colour)
        for group, actions in shown:
            commands = [f"    {one_line(it.command)}  # {one_line(it.purpose)}" for it in actions if advice]
            say("\n".join([*(f"  {_cut(need_line(it), whole)}" for it in group), *commands]), error=error)
        if len(groups) > len(shown):
            say(f"  ... and {len(groups) - len(shown)} more: see `bernstein recap`", error=error)


def need_groups(needs: Sequence[Need]) -> list[tuple[list[Need], list[Action]]]:
    """Each task's needs, or one of the run's, with their commands."""
    groups: dict[object, list[Need]] = {}
    for need in needs:
        groups.setdefault(need.task or need, []).append(need)
    return [
        (group, list(dict.fromkeys(it for need in group for it in need.actions))) for group in groups.values()
    ]


def need_line(need: Need) -> str:
    if need.task is None:
        return one_line(
            need.text[:1].upper() + need.text[1:]
            if need.text.startswith(("the ", "what ", "a ", "it "))
            else need.text
        )
    if need.kind == "question":  # Its text says whether it asks or refuses.
        return one_line(f"{need.task}: {need.text}")
    return one_line(f"{need.task} {_NEED_WORDS.get(need.kind, 'is unfinished')}: {need.text}")


def show_summary(
    report: Report,
    *,
    error: bool = False,
    whole: bool = False,
    seen: Iterable[str] = (),
    advice: bool = True,
    subject: str = "Run",
) -> None:
    say(
        headline(report, subject),
        error=error,
        colour=_COLOURS.get(outcome_of(report)),
    )
    if why := why_of(report):
        say(f"Why: {one_line(why)}.", error=error)
    elif report.paused:
        say(f"Paused: {one_line('; '.join(report.paused.values()))}.", error=error)
    for check in target_checks(report):
        say(one_line(check), error=error)
    show_needs(report.needs_you, error=error, whole=whole, advice=advice)
    landed = [task for task in report.tasks if task.status is TaskStatus.CLOSED]
    left = [task for task in report.tasks if task.status is not TaskStatus.CLOSED]
    # Only the first rows may be shown, so the news comes first.
    landed = unproven_first(landed)
    left.sort(key=_rank)
    sections = {
        "Landed": [
            [
                task.id,
                (task.commit or "")[:8] or ("no change" if task.answer is not None else ""),
                task.proof_in_words,
                title_of(task) + _aside(task),
            ]
            for task in landed
            if not (task.done_elsewhere or task.skipped)
        ],
        "Done elsewhere, and not verified": [
            [task.id, f"{task.title} (says {task.by})"] for task in landed if task.done_elsewhere
        ],
        "To know": [
            [task.id, _cut(it, whole)]
            for task in landed
            if not task.skipped or whole
            for it in remarks_of(task)
        ],
        "Under way" if report.state == "running" else "Not landed": [
            [task.id, task.status, (f"[{task.repo}] " if task.repo else "") + _detail(task, report)]
            for task in left
        ],
        "Done already": [
            [task.id, (task.commit or "")[:8], title_of(task) + _aside(task)]
            for task in landed
            if task.skipped and not task.done_elsewhere
        ],
        "Repositories": [
            [
                it.name,
                how_many_landed([task for task in report.tasks if task.repo == it.name], it.branch),
                money(it.cost_usd),
                it.path,
            ]
            for it in report.repos
        ],
    }
    for heading, rows in sections.items():
        shown = rows if whole else rows[:MOST_ROWS]
        more = (
            [f"  ... and {len(rows) - len(shown)} more: see `bernstein status`"]
            if len(rows) > len(shown)
            else []
        )
        if rows:
            say("\n".join([f"\n{heading}:", *columns(shown), *more]), error=error)
    for goal in report.goals:
        if line := _about(goal, "The goal" if len(report.goals) == 1 else goal.id):
            say(f"\n{line}", error=error)
    if (ahead := report.plan_ahead).given_up:
        wasted = f", which wasted up to {money(ahead.wasted_usd)}" if ahead.wasted_usd else ""
        say(
            f"\nPlanning ahead: {ahead.given_up} of {counted(ahead.started, 'early start')} given up{wasted}.",
            error=error,
        )
    if report.receipt:
        say(f"\nReceipt: {report.receipt}", error=error)
    if receipts := [[it.name, str(Path(it.path, it.receipt))] for it in report.repos if it.receipt]:
        say("\n".join(["\nReceipts:", *columns(receipts)]), error=error)
    warn(warning for warning in report.warnings if warning not in seen)
    if advice and (onward := other_advice(report)):
        say("\n".join(["\nNext:", *(f"  {command}" for command in onward)]), error=error)


def target_checks(report: Report) -> list[str]:
    branch = "the target" if report.repos else report.branch
    return [f"On {branch} itself, {it}" for it in report.running_gates if it.task is None]


def remarks_of(task: TaskReport) -> list[str]:
    """The findings of a task that this run landed are among its needs."""
    return task.remarks if task.skipped else task.remarks[: task.answer is not None]


def other_advice(report: Report) -> list[str]:
    given = {str(it) for need in report.needs_you for it in need.actions}
    return [it for it in report.next if it not in given and not it.startswith("bernstein dead-letter")]


def _cut(remark: str, whole: bool) -> str:
    return (
        remark
        if whole or len(remark) <= LONGEST_REMARK
        else f"{remark[:LONGEST_REMARK]}... See `bernstein status`."
    )


def _about(goal: GoalReport, name: str) -> str | None:
    if goal.missing:
        then = "is not met" if goal.status is GoalStatus.UNMET else "was not met at its last check"
        return f"{name} {then}. Missing: {one_line(goal.missing)}"
    if goal.status is GoalStatus.SKIPPED:
        return f"{name} was not checked as a whole: {goal.reason}."
    return f"{name} was checked as a whole, and is met." if goal.status is GoalStatus.MET else None


def _rank(task: TaskReport) -> int:
    if task.failure == "dependency" or task.status is TaskStatus.PLANNED:
        return 3
    return 0 if task.status in STUCK else 1 if task.status in UNDER_WAY else 2


def _detail(task: TaskReport, report: Report) -> str:
    if report.state != "running" and task.status not in STUCK:
        return task.title  # Its reason is the run's, which has been given once.
    return task.activity or task.reason or task.title


def _aside(task: TaskReport) -> str:
    if task.by:
        return f" (finished by {task.by})"
    if task.skipped:
        why = "landed earlier" if task.commit else "ticked off" if task.answer is None else "checked earlier"
        return f" (skipped: {why})"
    return f" ({task.attempts} attempts)" if task.attempts > 1 else ""


def show_dry_run(preview: "Preview", *, error: bool = False) -> None:
    what = f"would resume run {preview.resumes}" if preview.resumes else "would run"
    onto = ", ".join(f"{target} in {name}" for name, target in preview.repos.items()) or preview.target
    lines = [
        f"{one_line(preview.name)} {what} onto {one_line(onto)}, with up to {counted(preview.max_agents, 'agent')}."
    ]
    lines += columns(
        [
            [
                task.id,
                task.role,
                "skipped" if task.skipped else task.agent,
                title_of(task) + (f" (after {listed(task.depends_on, 4)})" if task.depends_on else ""),
            ]
            for task in preview.tasks
        ]
    )
    gates = [f"{name}: {command or 'built in'}" for name, command in preview.gates.items()]
    say("\n".join([*lines, f"Gates: {'; '.join(gates) or 'NONE'}", estimate(preview)]), error=error)
    warn(preview.warnings)


def estimate(preview: "Preview") -> str:
    known = preview.attempts_behind_estimate
    basis = (
        f"from the last {counted(known, 'attempt')} here"
        if known
        else "a rough guess, with no earlier run to go by"
    )
    budget = f" The budget is {money(preview.budget_usd)}." if preview.budget_usd else ""
    return f"Estimated cost: {money(preview.estimated_cost_usd)} ({basis}).{budget}"


# What each state is called and how it looks, with those that deserve the screen's room first.
LOOKS = {
    TaskStatus.PENDING_APPROVAL: ("needs you", "bold magenta"),
    TaskStatus.IN_PROGRESS: ("working", "bold cyan"),
    TaskStatus.CLAIMED: ("starting", "cyan"),
    TaskStatus.ORPHANED: ("adopting", "cyan"),
    TaskStatus.DONE: ("verifying", "bold yellow"),
    TaskStatus.FAILED: ("failed", "bold red"),
    TaskStatus.OPEN: ("ready", "default"),
    TaskStatus.WAITING_FOR_SUBTASKS: ("split", "dim"),
    TaskStatus.BLOCKED: ("blocked", "red"),
    TaskStatus.PLANNED: ("waiting", "dim"),
    TaskStatus.CLOSED: ("landed", "green"),
    TaskStatus.CANCELLED: ("cancelled", "dim"),
}
_URGENCY = {status: rank for rank, status in enumerate(LOOKS)}
_ROLES = {"resolver": "resolving", "reviewer": "in review", "tester": "tests first"}
_LINE_STYLES = {
    " warning: ": "yellow",
    ": FAILED": "red",
    ": did not land: ": "yellow",
    ": landed as ": "green",
}


def urgency(task: TaskReport) -> tuple[int, bool]:
    return -1 if task.waits_for_user else _URGENCY[task.status], not task.unproven


def asks_you(task: TaskReport) -> bool:
    return task.waits_for_user and task.failure != "suspended"


def state_of(task: TaskReport) -> tuple[str, str]:
    """Its label and style."""
    label, style = LOOKS[task.status]
    if task.status in WITH_AGENT and task.role in _ROLES:
        label = _ROLES[task.role]
    if asks_you(task):
        return "asks you", "bold magenta"
    if task.unproven:
        return "unproven", "yellow"
    if task.done_elsewhere:
        return "marked done", "yellow"
    return label + (f" #{task.attempts}" if task.attempts > 1 else ""), style


def spent_on(task: TaskReport) -> tuple[str, str, str]:
    """Its agent, time and cost, each empty until there is one."""
    agent = "/".join(filter(None, (task.agent, (task.model or "").removeprefix(f"{task.agent}-"))))
    return agent, duration(task.seconds) if task.agent else "", money(task.cost_usd) if task.cost_usd else ""


def totals_of(report: Report) -> list[str]:
    own, working = [it for it in report.tasks if not it.skipped], report.count(*WITH_AGENT)
    landed = sum(it.status is TaskStatus.CLOSED and not it.done_elsewhere for it in own)
    return [f"{landed}/{len(own)} landed", f"{working}/{report.agent_limit} agents"]


def activity_of(task: TaskReport, queue: list[str]) -> tuple[str, str]:
    if task.status is TaskStatus.DONE and task.id in queue and not task.activity:
        ahead = queue.index(task.id)
        return f"In the merge queue, behind {ahead}" if ahead else "At the gates", ""
    if task.answer is not None:
        return f"No change: {task.answer}", "dim"
    if task.proof:
        return f"{task.title} (proof: {task.proof_in_words})", "dim"
    return task.activity or task.reason or task.title, "" if task.activity else "dim"


def style_of(line: str) -> str:
    return next((style for words, style in _LINE_STYLES.items() if words in line), "")
