"""What the whole command adds to the time that the work itself takes."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from benches.rig import COMMAND, Cost, Figure, independent, lab, make_seconds


def fan(quick: bool) -> Iterator[Figure]:
    graph = independent(10)

    def seconds(agents: int) -> float:
        with lab("sleep 2") as here:
            return here.run(graph, agents).seconds

    took = median(seconds(5) for _ in range(1 if quick else 3))
    baseline = f"`make -j5` {make_seconds(graph, dict.fromkeys(graph, 2), 5):.2f} s"
    baseline += "" if quick else f"; one agent {seconds(1):.1f} s"
    yield Figure(
        "Ten 2 s tasks, five agents", f"{took:.2f} s, {took / 4:.2f}x", "1.25x of 4 s", took <= 5, baseline
    )


def hop(quick: bool) -> Iterator[Figure]:
    """From one agent's start to its dependent's: save, gate, land, check out, start."""
    graph = {f"t{n}": [f"t{n - 1}"][:n] for n in range(10 if quick else 30)}
    baseline = f"`make` {make_seconds(graph, dict.fromkeys(graph, 0), 1) / len(graph) * 1000:.1f} ms"
    for files, goal, where in ((0, 100, ""), (5000, 300, ", 5,000 files")):
        with lab(":", gate="true", files=files) as here:
            here.run(graph, 5)
            starts = [record["at"] for record in here.records("agent.started")]
            by_hand = "git worktree add -q ../w && cd ../w && : >x && git add -A && git commit -qm x"
            plain = here.time("sh", "-c", f"{by_hand} && cd ../repo && git merge -q w").seconds
        took = median(later - earlier for earlier, later in pairwise(starts)) * 1000
        beside = f"{baseline}; git's worktree, commit and merge {plain * 1000:.0f} ms"
        yield Figure(
            f"Dependency hop, trivial gate{where}", f"{took:.0f} ms", f"{goal} ms", took <= goal, beside
        )


def large(quick: bool) -> Iterator[Figure]:
    """The first two hops are left out, since they make the workspaces."""
    graph = {f"t{n}": [f"t{n - 1}"][:n] for n in range(10 if quick else 30)}
    took = []
    for files in (5000, 50_000):
        with lab(":", gate="true", files=files) as here:
            here.run(graph, 5)
            starts = [record["at"] for record in here.records("agent.started")][2:]
        took.append(median(later - earlier for earlier, later in pairwise(starts)) * 1000)
    small, big = took
    measured, beside = f"{big:.0f} ms, {big / small:.1f}x", f"5,000 files {small:.0f} ms"
    yield Figure("Dependency hop, 50,000 files", measured, "2x of 5,000 files", big <= 2 * small, beside)


def proof(quick: bool) -> Iterator[Figure]:
    """Each task adds a module. With a test of it, that test is also run on the old code."""
    graph = {f"t{n}": [f"t{n - 1}"][:n] for n in range(4 if quick else 8)}
    module = 'echo "VALUE = 1" >"m_$BERNSTEIN_TASK_ID.py"'
    test = (
        "printf 'import unittest, m_%s as m\\nclass It(unittest.TestCase):\\n def test(self): assert m.VALUE\\n' "
        '"$BERNSTEIN_TASK_ID" >"test_$BERNSTEIN_TASK_ID.py"'
    )

    def seconds(agent: str, expected: str) -> float:
        with lab(agent, gate=f"sleep 2 && {sys.executable} -B -m unittest") as here:
            Path(here.repo, "test_start.py").write_text(
                "import unittest\nclass It(unittest.TestCase):\n def test(self): assert 1\n"
            )
            here.time("sh", "-c", "git add -A && git commit -qm tests")
            here.run(graph, 5)
            here.time("sh", "-c", f"git log -1 | grep -q 'Bernstein-Proof: {expected}'")
            starts = [record["at"] for record in here.records("agent.started")]
        return median(later - earlier for earlier, later in pairwise(starts))

    without, took = seconds(module, "none"), seconds(f"{module}; {test}", "tests")
    yield Figure(
        "Dependency hop behind a 2 s suite, proved by the change's own tests",
        f"{took:.2f} s, {took / without:.2f}x",
        "1.2x",
        took <= 1.2 * without,
        f"with no test to try {without:.2f} s",
    )


def queue(quick: bool) -> Iterator[Figure]:
    graph = independent(16)

    def seconds() -> float:
        with lab(":", gate="sleep 2", merge_queue={"window": 8}) as here:
            return here.run(graph, 16).seconds

    took = median(seconds() for _ in range(1 if quick else 3))
    baseline = f"`make -j8` {make_seconds(graph, dict.fromkeys(graph, 2), 8):.2f} s"
    work = "16 changes behind a 2 s gate, window 8"
    yield Figure(work, f"{took:.2f} s, {took / 4:.2f}x", "1.4x of 4 s", took <= 5.6, baseline)


def throughput(quick: bool) -> Iterator[Figure]:
    graph = independent(100 if quick else 400)
    rate = len(graph) / _instant(len(graph), 16).seconds
    made = len(graph) / make_seconds(graph, dict.fromkeys(graph, 0), 16)
    baseline = f"one agent {100 / _instant(100, 1).seconds:.0f}; `make -j16` {made:,.0f}"
    yield Figure(
        f"{len(graph)} instant tasks, 16 agents", f"{rate:.0f} landings a second", "25", rate >= 25, baseline
    )


def growth(quick: bool) -> Iterator[Figure]:
    few, many = (40, 400) if quick else (400, 4000)
    small, large = _instant(few, 16), _instant(many, 16)
    ratio = (large.seconds / many) / (small.seconds / few)
    yield Figure(
        f"Time per task at {many:,} tasks, each adding a file",
        f"{large.seconds / many * 1000:.0f} ms ({large.cpu / many * 1000:.0f} ms of CPU), {ratio:.2f}x",
        f"1.5x of that at {few}",
        ratio <= 1.5,
        f"at {few}, {small.seconds / few * 1000:.0f} ms ({small.cpu / few * 1000:.0f} ms of CPU)",
    )


def start(quick: bool) -> Iterator[Figure]:
    with lab(":") as here:
        rounds = [
            (here.time(COMMAND, "--help").seconds, here.time(sys.executable, "-c", "import click").seconds)
            for _ in range(15)
        ]
    ours, bare = map(min, zip(*rounds, strict=True))
    measured = f"{ours * 1000:.0f} ms, {ours / bare:.1f}x"
    yield Figure("`--help`", measured, "2x", ours <= 2 * bare, f"`import click` {bare * 1000:.0f} ms")


def _instant(tasks: int, agents: int) -> Cost:
    with lab(":") as here:
        return here.run(independent(tasks), agents)
