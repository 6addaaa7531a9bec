"""Every figure of docs/internals/performance.md, as a Markdown table. Run it on an idle machine.

It exits with 1 if a goal is missed. A full pass takes about twenty minutes.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from benches import actors, dashboard, footprint, graphs, overhead, pace, scale, server, ssh, workspaces
from benches.rig import Figure, independent, lab

Benchmark = Callable[[bool], Iterator[Figure]]

_IN_ORDER: list[Benchmark] = [
    *(graphs.graphs, graphs.order),
    *(
        overhead.fan,
        overhead.hop,
        overhead.large,
        overhead.proof,
        overhead.queue,
        overhead.throughput,
        overhead.growth,
    ),
    *(pace.ahead, pace.failures, pace.packages),
    *(footprint.crowd, footprint.flood, scale.scheduling, overhead.start, scale.history, actors.actors),
    *(server.server, dashboard.dashboard, workspaces.workspaces, scale.lists, ssh.ssh),
]
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _IN_ORDER}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {', '.join(BENCHMARKS)}")
    parser.add_argument("--quick", action="store_true", help="smaller sizes and fewer repeats")
    asked = parser.parse_args()
    if unknown := [name for name in asked.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")

    print(f"{_machine()}{' A quick pass.' * asked.quick} Agents are scripted.\n")
    print(
        "| Benchmark | Work | Measured | Goal | Baseline in the same run |\n|---|---|---|---|---|", flush=True
    )
    with lab(":") as warming:  # So that no figure includes compiling bytecode.
        warming.run(independent(1), 1)
    began, missed = time.monotonic(), 0
    for name in asked.names or BENCHMARKS:
        for it in BENCHMARKS[name](asked.quick):
            missed += not it.met
            goal = it.goal if it.met else f"{it.goal}: **missed**"
            print(f"| `{name}` | {it.work} | {it.measured} | {goal} | {it.baseline} |", flush=True)
    print(f"\nIt took {time.monotonic() - began:.0f} s.")
    sys.exit(1 if missed else 0)


def _machine() -> str:
    git = subprocess.check_output(["git", "version"], text=True).split()[2]
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}, git {git}."
    )


if __name__ == "__main__":
    main()
