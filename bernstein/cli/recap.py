"""`recap`: a run summed up, for the morning after."""

import re

import click

from bernstein.api.event_lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.summary import headline
from bernstein.cli.text import columns, duration, money, one_line, say, say_json, warn
from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.verdicts import GateStatus
from bernstein.runtime.report import Report, TaskReport, unproven_first


@click.command()
@click.argument("run", required=False)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
def recap(run: str | None, markdown: bool, as_json: bool) -> None:
    """Sum up RUN: each task's outcome, time and cost, and what happened along the way.

    RUN is a run's id, or any part that tells it from the others. By default it is the latest.
    """
    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")

    async def gather(orchestrator: Orchestrator) -> tuple[Report, list[ev.Record]]:
        report = await orchestrator.status()
        if run and (name := orchestrator.audit.find_run(run)) != report.run_id:
            # Its advice would act on the latest run.
            report = (await orchestrator.history.report(name)).model_copy(update={"next": []})
            return report, await orchestrator.history.events(name)
        return report, await orchestrator.history.events()

    report, records = in_repository(gather)
    happenings = list(filter(None, map(line_for, filter(_is_notable, records))))
    if as_json:
        say_json(report.model_dump(mode="json") | {"happenings": happenings})
    elif markdown:
        say(_markdown(report, happenings))
    else:
        _show(report, happenings)


def _show(report: Report, happenings: list[str]) -> None:
    say(headline(report) + (f"\nWhy: {one_line(report.reason)}." if report.reason else "") + "\n")
    header = ["TASK", "TITLE", "STATE", "ATTEMPTS", "TIME", "COST", "PROOF", "COMMIT OR REASON"]
    say("\n".join(columns([header, *map(_row, unproven_first(report.tasks))], indent="")))
    onward = [command for command in report.next if not command.startswith("bernstein recap")]
    for heading, items in (("To know", _remarks(report)), ("Along the way", happenings), ("Next", onward)):
        if items:
            say("\n".join([f"\n{heading}:", *(f"  {item}" for item in items)]))
    warn(report.warnings)


def _remarks(report: Report) -> list[str]:
    return [one_line(f"{task.id}: {remark}") for task in report.tasks for remark in task.remarks]


def _is_notable(record: ev.Record) -> bool:
    match record.event:
        case ev.Verified(gates=gates):
            return any(
                gate.status not in (GateStatus.PASSED, GateStatus.SKIPPED, GateStatus.NOTED) for gate in gates
            )
        case ev.AgentEnded(failure=failure, verdict=verdict):
            return failure is not None or (verdict is not None and verdict.decision != "pass")
    kinds = (
        ev.Rejected,
        ev.RunResumed,
        ev.ProviderPaused,
        ev.LimitChanged,
        ev.BudgetReached,
        ev.LandingDiverted,
    )
    return isinstance(record.event, kinds)


def _markdown(report: Report, happenings: list[str]) -> str:
    lines = [f"# {_escaped(report.name)}", "", _escaped(headline(report))]
    lines += ["", f"Why: {_escaped(report.reason)}."] if report.reason else []
    lines += [
        "",
        "| Task | Title | State | Attempts | Time | Cost | Proof | Commit or reason |",
        "|---|---|---|---|---|---|---|---|",
    ]
    lines += ["| " + " | ".join(map(_escaped, _row(task))) + " |" for task in unproven_first(report.tasks)]
    for heading, items in (
        ("To know", _remarks(report)),
        ("Along the way", happenings),
        ("Warnings", report.warnings),
    ):
        lines += ["", f"## {heading}", "", *(f"- {_escaped(item)}" for item in items)] if items else []
    lines += (
        ["", "## Next", "", *(f"    {one_line(command)}" for command in report.next)] if report.next else []
    )
    return "\n".join(lines)


def _row(task: TaskReport) -> list[str]:
    state = "skipped" if task.skipped else "landed" if task.status is TaskStatus.CLOSED else task.status
    outcome = (task.commit or "")[:8] or task.reason or ("" if task.answer is None else "no change")
    return [
        task.id,
        task.title,
        state,
        str(task.attempts),
        duration(task.seconds),
        money(task.cost_usd),
        task.proof_in_words,
        outcome,
    ]


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~]|(?<!\w)_|_(?!\w))", r"\\\1", one_line(text))
