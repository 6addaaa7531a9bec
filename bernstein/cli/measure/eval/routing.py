"""`eval routing`, which needs no repository and no agent."""

from dataclasses import asdict
from statistics import fmean

import click

from bernstein.cli.common import json_option
from bernstein.cli.text import counted, money, one_line, say, say_json, warn
from bernstein.evaluation.outcomes import read_outcomes
from bernstein.evaluation.routing import (
    ATTEMPTS,
    EpsilonGreedy,
    Result,
    Router,
    best_cascade,
    cascade,
    models_of,
    replay,
    shuffled,
)


@click.command(short_help="Replay the router over recorded outcomes.")
@click.argument("file")
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="N", help="For the router's random draws."
)
@click.option(
    "--orders",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Also replay the tasks in N shuffled orders, each with its own seed.",
)
@json_option
def routing(file: str, seed: int, orders: int, as_json: bool) -> None:
    """Replay the router, from no knowledge, over the outcomes in FILE.

    FILE is CSV with the columns task,class,model,solved,cost_usd, and a row for each task and model.
    """
    cases, warnings = read_outcomes(file)
    warn(warnings)
    router, greedy = replay(cases, Router(seed)), replay(cases, EpsilonGreedy(seed))
    singles, hindsight = {it: cascade(cases, [it]) for it in models_of(cases)}, best_cascade(cases)
    others = [replay(shuffled(cases, it), Router(it)) for it in range(seed + 1, seed + 1 + orders)]
    if as_json:
        baselines = {"models": singles, "epsilon_greedy": greedy, "best_cascade": hindsight}
        run = {"version": 1, "tasks": len(cases), **asdict(router), "seed": seed, "attempts": ATTEMPTS}
        say_json(run | {"baselines": baselines, "orders": others})
        return

    dearest = max(it.cost_usd for it in singles.values())
    best = max(it.solved for it in singles.values())

    def share(cost: float) -> str:
        return f"{cost / dearest:.0%}" if dearest else "-"

    def row(name: str, result: Result) -> list[str]:
        return [one_line(name), str(result.solved), money(result.cost_usd), share(result.cost_usd)]

    rows = [
        ["", "SOLVED", "COST", "OF DEAREST", "ROUTER'S TRIES"],
        [*row("router", router), str(sum(router.tries.values()))],
        [*row("epsilon-greedy", greedy), ""],
        [*row("best cascade in hindsight", hindsight), ""],
        *(
            [*row(f"only {model}", result), str(router.tries[model])]
            for model, result in sorted(singles.items(), key=lambda it: -it[1].solved)
        ),
    ]
    say(
        f"{counted(len(cases), 'task')}, {counted(len(singles), 'model')}, up to {ATTEMPTS} tries a task, seed {seed}.\n"
    )
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        say("  ".join([name.ljust(first), *map(str.rjust, cells, rest)]).rstrip())
    say(f"\nThe cascade is the cheapest that matches the best model: {one_line(', '.join(hindsight.tries))}.")
    if router.repeats_usd:
        say(
            "Where no untried model was worth its price, the task ended. A run would have a cheaper one try again, "
            f"for up to {money(router.repeats_usd)} more ({share(router.cost_usd + router.repeats_usd)} in all)."
        )
    if others:
        solved, costs = [it.solved for it in others], [it.cost_usd for it in others]
        say(
            f"In {counted(orders, 'other order')} the router solved {fmean(solved):.1f} on average "
            f"({min(solved)} to {max(solved)}) for {money(fmean(costs))}, {share(fmean(costs))} of the dearest "
            f"({share(min(costs))} to {share(max(costs))}). "
            f"It matched the best model in {sum(it >= best for it in solved)} of them."
        )
    say("The replay assumes gates that never err.")
