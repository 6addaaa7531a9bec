"""`bernstein --evolve`."""

import contextlib
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import TypeVar

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import DURATION, MONEY, in_repository
from bernstein.cli.foreground import OutputMode, RunCommand, carry_out, output_options
from bernstein.cli.text import money, one_line, say, say_json
from bernstein.errors import InputError
from bernstein.extras.evolve.api import Evolution, Pause
from bernstein.extras.evolve.rounds import FORMAT_VERSION, Round
from bernstein.extras.measure.commands.common import until_interrupted

_T = TypeVar("_T")
_SHOWN = {"number", "draft", "summary", "risk", "gain", "outcome", "reason"}


@click.command()
@click.option("--budget", type=MONEY, help="The most that all rounds may spend, earlier ones included.")
@click.option("--max-cycles", type=click.IntRange(1), metavar="N", help="Stop after this many rounds.")
@click.option(
    "--interval", type=DURATION, help="Wait this long between rounds, and for more record or an answer."
)
@click.option("--run-code", metavar="COMMIT", help="Let this draft of Bernstein's own code be evaluated.")
@click.option("--dry-run", is_flag=True, help="Show the findings and the earlier rounds. Spend nothing.")
@click.option("--reset", is_flag=True, help="Close the breaker, drop an unfinished round, and do no more.")
@output_options
def evolve(
    budget: float | None,
    max_cycles: int | None,
    interval: float | None,
    run_code: str | None,
    dry_run: bool,
    reset: bool,
    non_interactive: bool,
    json_status: bool,
) -> None:
    """Find waste in the record, have an agent draft a change, and land it if `eval` shows a gain.

    `bernstein --evolve` and `bernstein -e` are the same. The same command goes on after an interruption. Exit
    codes: 0 it has nothing more to do, 3 the breaker, the budget or an answer holds it up, 130 interrupted.
    """
    mode = OutputMode(non_interactive, json_status)
    if reset and (dry_run or budget or max_cycles or interval or run_code):
        raise InputError("--reset starts no round, so give it alone.")
    if not (budget or dry_run or reset):
        raise InputError(
            "Evolving costs money, so it needs a --budget, such as 20. --dry-run spends nothing."
        )
    state, reason = "done", ""
    if dry_run:
        reason = _step(partial(_show, mode))
    else:
        with _step(Evolution.lock):
            try:
                if budget:
                    _loop(budget, max_cycles, interval, run_code, mode)
                else:
                    _step(Evolution.reset)
                    reason = "The breaker is closed."
            except Pause as pause:
                state, reason = pause.state, str(pause)
    _step(partial(_sum_up, state, reason, mode))
    sys.exit(0 if state in ("done", "idle") else 3)


def _loop(
    budget: float, most: int | None, interval: float | None, code: str | None, mode: OutputMode
) -> None:
    tell, said = partial(_tell, mode), None
    for cycle in count(1):
        try:
            current = _step(lambda it: it.advance(budget, tell, code))
            if current.outcome is None:
                current = in_repository(partial(_land, budget, mode))
            tell(_line(current))
        except Pause as pause:
            if pause.state not in ("idle", "waiting") or not interval:
                raise
            if said != (said := str(pause)):
                tell(said)
        _step(_check_breaker)
        if cycle == most:
            return
        time.sleep(interval or 0)


async def _check_breaker(evolution: Evolution) -> None:
    evolution.check_breaker()


async def _land(budget: float, mode: OutputMode, orchestrator: Orchestrator) -> Round:
    evolution: Evolution = orchestrator.extension("evolve")
    current = evolution.stored.rounds[-1]
    request = await evolution.request(current, budget)
    plain = OutputMode(mode.non_interactive)
    run = RunCommand(
        orchestrator, lambda _: evolution.land(request), plain, {}, request.plan, None, True, False
    )
    # With --json, standard output is for our own document alone.
    with contextlib.redirect_stdout(sys.stderr if mode.json_status else sys.stdout):
        if await carry_out(run) == 130:
            sys.exit(130)
    await evolution.settle(current)
    return current


def _step(work: Callable[[Evolution], Awaitable[_T]]) -> _T:
    """With the settings and the rounds as they now are. A signal stops its agents, keeping their work."""
    done: list[_T] = []
    errors: list[Pause] = []

    async def opened() -> None:
        async with Orchestrator() as orchestrator:
            try:
                done.append(await work(orchestrator.extension("evolve")))
            except Pause as pause:
                errors.append(pause)

    if not until_interrupted(opened):
        say("It was interrupted. The same command goes on.", error=True)
        sys.exit(130)
    if errors:
        raise errors[0]
    return done[0]


async def _show(mode: OutputMode, evolution: Evolution) -> str:
    found = await evolution.findings()
    for line in map(_line, evolution.stored.rounds):
        _tell(mode, line)
    if found.lines:
        _tell(
            mode, f"Of {found.tasks} tasks on record, {found.first_try} landed at the first attempt. Wasted:"
        )
    for line in found.lines:
        _tell(mode, f"  {line}")
    try:
        evolution.check_breaker()
    except Pause as pause:
        return str(pause)
    return evolution.why_idle(found) or ""


async def _sum_up(state: str, reason: str, mode: OutputMode, evolution: Evolution) -> None:
    spent, stored = evolution.spent(), evolution.stored
    if reason:
        _tell(mode, reason)
    if spent and state != "budget":
        _tell(mode, f"Evolving has spent {money(spent)} in this repository.")
    if mode.json_status:
        say_json(
            {
                "version": FORMAT_VERSION,
                "state": "halted" if stored.halted else state,
                "reason": reason or None,
                "spent_usd": spent,
                "findings": (await evolution.findings()).lines,
                "rounds": [it.model_dump(include=_SHOWN) | {"task": it.task} for it in stored.rounds],
            }
        )


def _line(current: Round) -> str:
    outcome = (
        "is under way" if not current.outcome else "is kept" if current.outcome == "kept" else "is not kept"
    )
    return f"Round {current.number} {outcome}. {current.reason}"


def _tell(mode: OutputMode, text: str) -> None:
    say(("  " if text.startswith(" ") else "") + one_line(text).strip(), error=mode.json_status)
