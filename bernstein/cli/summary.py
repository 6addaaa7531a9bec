"""How a run stands, for a person: what landed, what did not and why, and what to do next."""

import re
from collections.abc import Iterable

from bernstein.api.preview import Preview
from bernstein.api.report import Report, TaskReport
from bernstein.cli.text import columns, counted, duration, money, one_line, say, warn
from bernstein.core.states import TaskStatus

MOST_ROWS = 30
_COLOURS = {"succeeded": "green", "failed": "red", "stopped": "yellow"}


def headline(report: Report) -> str:
    landed = sum(task.status is TaskStatus.CLOSED for task in report.tasks)
    progress = f"{landed} of {counted(len(report.tasks), 'task')} landed on {report.branch}"
    return f"Run {report.run_id} {report.state}: {progress}, in {duration(report.seconds)}, cost {money(report.cost_usd)}."


def show_summary(
    report: Report, *, error: bool = False, whole: bool = False, seen: Iterable[str] = ()
) -> None:
    say(headline(report), error=error, colour=_COLOURS.get(report.state))
    if report.reason and not report.reason.endswith("did not land"):
        say(f"Why: {one_line(report.reason)}.", error=error)
    elif report.paused:
        say(f"Paused: {one_line('; '.join(report.paused.values()))}.", error=error)
    landed = [task for task in report.tasks if task.status is TaskStatus.CLOSED]
    left = [task for task in report.tasks if task.status is not TaskStatus.CLOSED]
    left.sort(key=lambda task: task.failure == "dependency" or task.status is TaskStatus.PLANNED)
    sections = {
        "Landed": [[task.id, (task.commit or "")[:8], task.title + _aside(task)] for task in landed],
        "Under way" if report.state == "running" else "Not landed": [
            [task.id, task.status, task.activity or task.reason or task.title] for task in left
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
    if report.receipt:
        say(f"\nReceipt: {report.receipt}", error=error)
    warn(warning for warning in report.warnings if warning not in seen)
    if report.next:
        say("\n".join(["\nNext:", *(f"  {command}" for command in report.next)]), error=error)


def _aside(task: TaskReport) -> str:
    if task.skipped:
        return " (skipped: landed earlier)" if task.commit else " (skipped: ticked off)"
    return f" ({task.attempts} attempts)" if task.attempts > 1 else ""


def show_preview(preview: Preview, *, error: bool = False) -> None:
    what = f"would resume run {preview.resumes}" if preview.resumes else "would run"
    lines = [
        f"{one_line(preview.name)} {what} onto {preview.target}, with up to {counted(preview.max_agents, 'agent')}."
    ]
    lines += columns(
        [
            [
                task.id,
                task.role,
                "skipped" if task.skipped else task.agent,
                task.title + (f" (after {_few(task.depends_on)})" if task.depends_on else ""),
            ]
            for task in preview.tasks
        ]
    )
    gates = [f"{name}: {command or 'built in'}" for name, command in preview.gates.items()]
    say("\n".join([*lines, f"Gates: {'; '.join(gates) or 'NONE'}", estimate(preview)]), error=error)
    warn(preview.warnings)


def estimate(preview: Preview) -> str:
    known = preview.attempts_behind_estimate
    basis = (
        f"from the last {counted(known, 'attempt')} here"
        if known
        else "a rough guess, with no earlier run to go by"
    )
    budget = f" The budget is {money(preview.budget_usd)}." if preview.budget_usd else ""
    return f"Estimated cost: {money(preview.estimated_cost_usd)} ({basis}).{budget}"


def _few(names: tuple[str, ...]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def as_markdown(report: Report, happenings: list[str]) -> str:
    lines = [f"# {_escaped(report.name)}", "", _escaped(headline(report))]
    lines += ["", f"Why: {_escaped(report.reason)}."] if report.reason else []
    lines += [
        "",
        "| Task | Title | State | Attempts | Time | Cost | Commit or reason |",
        "|---|---|---|---|---|---|---|",
    ]
    lines += ["| " + " | ".join(map(_escaped, recap_row(task))) + " |" for task in report.tasks]
    for heading, items in (("Along the way", happenings), ("Warnings", report.warnings)):
        lines += ["", f"## {heading}", "", *(f"- {_escaped(item)}" for item in items)] if items else []
    lines += (
        ["", "## Next", "", *(f"    {one_line(command)}" for command in report.next)] if report.next else []
    )
    return "\n".join(lines)


def recap_row(task: TaskReport) -> list[str]:
    state = "skipped" if task.skipped else "landed" if task.status is TaskStatus.CLOSED else task.status
    outcome = (task.commit or "")[:8] or task.reason or ""
    return [
        task.id,
        task.title,
        state,
        str(task.attempts),
        duration(task.seconds),
        money(task.cost_usd),
        outcome,
    ]


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~]|(?<!\w)_|_(?!\w))", r"\\\1", one_line(text))
