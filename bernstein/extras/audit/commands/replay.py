"""`replay`."""

import sys
from typing import Any

import click

from bernstein.cli.text import columns, counted, money, one_line, say, say_json
from bernstein.core import events as ev
from bernstein.extras.audit.api import Audit
from bernstein.extras.audit.commands.audit import with_audit
from bernstein.journal.replay import Replay


@click.command()
@click.argument("run", required=False)
@click.option("--all", "every_run", is_flag=True, help="Replay every run in the journal.")
@click.option("--steps", is_flag=True, help="List the run's steps.")
@click.option(
    "--from-step", "step", type=click.IntRange(1), metavar="N", help="Show the state just after step N."
)
@click.option("--fork", is_flag=True, help="Start a new run from that state, on a new branch.")
@click.option("--branch", metavar="NAME", help="The fork's branch.")
@click.option("--cli", metavar="NAME", help="The fork's agent.")
@click.option("--model", metavar="NAME", help="The fork's model.")
@click.option("--non-interactive", is_flag=True, help="In the fork, print plain lines and never ask.")
@click.option("--json", "--as-json", "as_json", is_flag=True, help="Print JSON.")
def replay(
    run: str | None,
    every_run: bool,
    steps: bool,
    step: int | None,
    fork: bool,
    non_interactive: bool,
    as_json: bool,
    **forking: Any,
) -> None:
    """Feed a run's recorded inputs to the core again, and compare every decision. No agent is called.

    RUN is the latest unless given. A step is one input with all that was decided on hearing it. The exit
    code is 1 if a step comes out differently.
    """
    if fork and step is None:
        raise click.UsageError("--fork needs --from-step. `bernstein replay --steps` lists the steps.")
    if not fork and (non_interactive or any(forking.values())):
        raise click.UsageError("--branch, --cli, --model and --non-interactive go with --fork.")
    if every_run + steps + (step is not None) > 1 or (every_run and run):
        raise click.UsageError("Give only one of --all, --steps and --from-step, and no RUN with --all.")
    if fork and step:
        from bernstein.cli.foreground import OutputMode, in_foreground

        sys.exit(
            in_foreground(
                lambda orchestrator: orchestrator.fork(run, step, **forking),
                OutputMode(non_interactive, as_json),
            )
        )
    elif step:
        _show_state(with_audit(lambda audit: audit.restore(run, step)), as_json)
    elif steps:
        with_audit(lambda audit: _list_steps(audit, run, as_json))
    else:
        _show_outcome(with_audit(lambda audit: audit.replay(run, every_run=every_run)), every_run, as_json)


def _show_outcome(result: Replay, every_run: bool, as_json: bool) -> None:
    run = None if every_run or not result.state.run else result.state.run.id
    if as_json:
        counts = {"steps": result.steps, "records": result.records}
        say_json({"run": run, "identical": not result.divergence, **counts, "divergence": result.divergence})
    elif result.divergence:
        say("\n".join(line[:600] for line in str(result.divergence).split("\n")), colour="red")
        say("The chain holds, so the record is not at fault: another version of Bernstein may have made it.")
    else:
        counts_said = f"{counted(result.steps, 'step')}, {counted(result.records, 'record')}"
        say(f"{f'Run {run}' if run else 'Every run'} replays identically: {counts_said}.", colour="green")
    sys.exit(1 if result.divergence else 0)


def _list_steps(audit: Audit, run: str | None, as_json: bool) -> None:
    name = audit.find_run(run)
    rows: list[dict[str, Any]] = []
    for number, step in enumerate((step for step in audit.steps() if step[0].run == name), 1):
        moves = {it.event.task: it.event.target for it in step if isinstance(it.event, ev.TaskMoved)}
        first = step[0]
        rows.append(
            {"step": number, "line": first.seq, "input": first.type, "task": first.task, "moves": moves}
        )
    if as_json:
        say_json(rows)
        return
    table: list[list[Any]] = [["step", "input", "task", "then"]]
    for row in rows:
        then = [f"{task} {status}" for task, status in row["moves"].items()]
        more = f" and {len(then) - 4} more" if then[4:] else ""
        table.append([str(row["step"]), row["input"], row["task"] or "", ", ".join(then[:4]) + more])
    say("\n".join(columns(table, indent="")))


def _show_state(restored: Replay, as_json: bool) -> None:
    run = restored.state.run
    assert run
    if as_json:
        tasks = [
            {
                "id": it.id,
                "status": it.status,
                "attempts": it.attempts,
                "commit": it.commit,
                "reason": it.reason,
            }
            for it in run.tasks.values()
        ]
        place = {"run": run.id, "step": restored.steps, "branch": run.branch, "commit": restored.commit}
        say_json(place | {"state": run.state, "cost_usd": run.usage.cost_usd, "tasks": tasks})
        return
    spent = "" if run.usage.cost_usd is None else f", {money(run.usage.cost_usd)} spent"
    say(
        one_line(
            f"Run {run.id} after step {restored.steps}: {run.state}, {run.branch} at {restored.commit[:8]}{spent}."
        )
    )
    rows = [
        [it.id, it.status, counted(it.attempts, "attempt"), (it.commit or "")[:8] or it.reason or ""]
        for it in run.tasks.values()
    ]
    say("\n".join(columns(rows)))
    say(
        f"\nTo go on from here on a new branch: bernstein replay {run.id} --from-step {restored.steps} --fork"
    )
