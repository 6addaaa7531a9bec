"""`eval routing`, which needs no repository and no agent."""

from dataclasses import asdict
from math import isnan
from statistics import fmean

import click

from bernstein.cli.common import json_option
from bernstein.cli.text import counted, money, one_line, say, say_json, warn
from bernstein.extras.measure.evaluation.outcomes import read_outcomes
from bernstein.extras.measure.evaluation.routing import (
    ATTEMPTS,
    BanditPolicy,
    EpsilonGreedy,
    PolicyResult,
    best_cascade,
    cascade,
    models_of,
    replay,
    shuffled,
    with_misses,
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
@click.option(
    "--miss-rate",
    type=click.FloatRange(0, 1),
    default=0,
    metavar="R",
    help="The share of wrong answers that the checks let through, from 0 to 1.",
)
@json_option
def routing(file: str, seed: int, orders: int, miss_rate: float, as_json: bool) -> None:
    """Replay the router, from no knowledge, over the outcomes in FILE.

    FILE is CSV with the columns task,class,model,solved,cost_usd, and a row for each task and model.
    """
    if isnan(miss_rate):
        raise click.BadParameter("it must be a number from 0 to 1.", param_hint="'--miss-rate'")
    recorded, warnings = read_outcomes(file)
    warn(warnings)
    cases = with_misses(recorded, miss_rate, seed)
    router, greedy = replay(cases, BanditPolicy(seed)), replay(cases, EpsilonGreedy(seed))
    singles = {it: cascade(cases, [it]) for it in models_of(cases)}
    strongest = max(singles, key=lambda model: singles[model].solved)
    backed = replay(cases, BanditPolicy(seed), strongest)
    hindsight = cascade(cases, list(best_cascade(recorded).tries))
    others = [
        replay(shuffled(with_misses(recorded, miss_rate, it), it), BanditPolicy(it))
        for it in range(seed + 1, seed + 1 + orders)
    ]
    if as_json:
        baselines = {"models": singles, "epsilon_greedy": greedy, "best_cascade": hindsight}
        baselines["best_model_last"] = backed
        run = {"version": 1, "tasks": len(cases), **asdict(router), "seed": seed, "attempts": ATTEMPTS}
        say_json(run | {"miss_rate": miss_rate, "baselines": baselines, "orders": others})
        return

    dearest = max(it.cost_usd for it in singles.values())
    best = max(it.solved for it in singles.values())

    def share(cost: float) -> str:
        return f"{cost / dearest:.0%}" if dearest else "-"

    def row(name: str, result: PolicyResult) -> list[str]:
        return [
            one_line(name),
            str(result.solved),
            str(result.wrong),
            money(result.cost_usd),
            share(result.cost_usd),
        ]

    rows = [
        ["", "SOLVED", "WRONG", "COST", "OF DEAREST", "ROUTER'S TRIES"],
        [*row("router", router), str(sum(router.tries.values()))],
        [*row("router, with the best model last", backed), ""],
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
            + (
                f" On average {fmean(it.wrong for it in others):.1f} wrong answers landed."
                if miss_rate
                else ""
            )
        )
    if miss_rate:
        say(
            f"The checks miss {miss_rate * 100:g}% of wrong answers. Those land, and the router takes them for right."
        )
    else:
        say("The replay assumes checks that never err. --miss-rate shows what weaker ones let through.")
