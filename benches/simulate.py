"""Simulates a range of seeds and checks each. Run with `python -m benches.simulate --seeds 10000`."""

import gc
import sys
import time
from collections import Counter

import click

from bernstein.journal import codec
from bernstein.testing.simulation import Hazard, Scenario, SimulatedRun, check, simulate
from bernstein.testing.simulation.machine import EPOCH

PROGRESS_EVERY = 250


@click.command()
@click.option("--first", default=0, show_default=True, help="The first seed.")
@click.option("--seeds", default=1000, show_default=True, type=click.IntRange(1), help="How many.")
@click.option(
    "--show", type=int, metavar="SEED", help="Run only this seed, and print its scenario and journal."
)
def main(first: int, seeds: int, show: int | None) -> None:
    chosen = range(first, first + seeds) if show is None else [show]
    met: Counter[Hazard] = Counter()
    totals: Counter[str] = Counter()
    failed = 0
    gc.freeze()  # Or the collector would spend its time walking the imported modules.
    gc.set_threshold(20_000)
    for done, seed in enumerate(chosen):
        if done and not done % PROGRESS_EVERY:
            print(f"{done:,} seeds done, {failed:,} failed", file=sys.stderr)
        outcome = simulate(Scenario.of(seed))
        if show is not None:
            describe(outcome)
        violations = check(outcome)
        failed += bool(violations)
        for violation in violations:
            print(f"seed {seed}: {violation.checker}: {violation.message}", flush=True)
        met += outcome.met
        totals.update(
            {
                "tasks": len(outcome.final.tasks) if outcome.final else 0,
                "landings": len(outcome.landed),
                "agents": len(outcome.agents),
                "records": len(outcome.records),
                "virtual seconds": round(outcome.seconds),
            }
        )
    print(", ".join(f"{count:,} {what}" for what, count in totals.items()))
    print(", ".join(f"{met[hazard]:,} {hazard}" for hazard in Hazard if met[hazard]))
    print(f"{failed:,} of {len(chosen):,} seeds failed, in {time.process_time():.0f} s of CPU")
    sys.exit(1 if failed else 0)


def describe(outcome: SimulatedRun) -> None:
    print(outcome.scenario.settings.model_dump_json(exclude_defaults=True))
    for task in outcome.scenario.plan.tasks:
        print(task.model_dump_json(exclude_defaults=True))
    for record in outcome.records:
        print(f"{record.at - EPOCH:8.3f} {record.type:<21} {codec.dumps(record.event).decode()[:200]}")


if __name__ == "__main__":
    main()
