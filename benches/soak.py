"""Kills real orchestrators at random while they run real processes and git. Run with `python -m benches.soak`.

Each round is one plan in a new repository. The same `run` command is given, and killed, until one ends by itself.
"""

import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from subprocess import TimeoutExpired

import click

from tests.scratch import Running, Scratch

TASKS = 30
GATE = 'sleep 0.1; git rev-parse "HEAD^{tree}" >>"$HERE/passed"'
PATIENCE = 600


@click.command()
@click.option("--kills", default=200, show_default=True, type=click.IntRange(1))
@click.option(
    "--seed",
    default=0,
    show_default=True,
    help="Fixes the plans and the pauses, but not the machine's timing.",
)
def main(kills: int, seed: int) -> None:
    random, began = Random(seed), time.monotonic()
    totals: Counter[str] = Counter()
    while totals["kills"] < kills:
        scratch = Scratch(Path(tempfile.mkdtemp(prefix="bernstein-soak-")).resolve())
        try:
            write_project(scratch, random)
            totals["kills"] += run_through_kills(scratch, random, kills - totals["kills"])
            problems = list(problems_in(scratch))
        finally:
            scratch.kill_everything()
        if problems:
            sys.exit("\n".join([*problems, f"The evidence is in {scratch.here}."]))
        totals["tasks landed"] += len(scratch.landed())
        totals["resumes"] += len(scratch.records("run.resumed"))
        adopted = (it["data"]["session"] for it in scratch.records("agent.started") if it["data"]["adopted"])
        totals["agents adopted"] += len(set(adopted))
        shutil.rmtree(scratch.here)
        print(", ".join(f"{count} {what}" for what, count in totals.items()), flush=True)
    print(
        f"No task lost, landed twice or started twice, and no process left, in {time.monotonic() - began:.0f} s."
    )


def write_project(scratch: Scratch, random: Random) -> None:
    scratch.env |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    scratch.init(gate=GATE, max_agents=4, max_retries=0, merge_queue={"window": 4})
    for number in range(TASKS):
        after = [f"t{earlier}" for earlier in range(number) if random.random() < 1 / number]
        scratch.task(f"t{number}", f"sleep {random.uniform(0, 3):.2f}; echo {number} >t{number}.txt", after)


def run_through_kills(scratch: Scratch, random: Random, most: int) -> int:
    for kills in range(most):
        running = scratch.start()
        wait_for_the_moment(scratch, running, random)
        running.kill()
        if running.process.returncode != -signal.SIGKILL:
            running.finish()
            return kills
    running = scratch.start()
    running.process.wait(PATIENCE)
    running.finish()
    return most


def wait_for_the_moment(scratch: Scratch, running: Running, random: Random) -> None:
    """Mostly just after a random record, since start-up and waiting would otherwise take nearly every kill."""
    seconds = random.uniform(0, 2)
    if random.random() < 0.85:
        log, deadline = scratch.repo / ".sdd/audit.log", time.monotonic() + PATIENCE
        for _ in range(random.randint(1, 16)):
            size = size_of(log)
            while size_of(log) == size and running.process.poll() is None:
                assert time.monotonic() < deadline, f"The run in {scratch.here} is stuck."
                time.sleep(0.002)
        seconds = random.expovariate(1 / 0.03)
    with suppress(TimeoutExpired):
        running.process.wait(seconds)


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def problems_in(scratch: Scratch) -> Iterator[str]:
    yield from (f"Process {it.pid} is left: {it.cmdline()}" for it in scratch.processes())
    landed, files = scratch.landed(), scratch.files()
    for step in scratch.steps:
        name = step["id"]
        if landed.count(name) != 1 or f"{name}.txt" not in files:
            yield f"{name} landed {landed.count(name)} times."
        elif early := set(step["depends_on"]) - set(landed[: landed.index(name)]):
            yield f"{name} landed before {', '.join(early)}."
        if len(scratch.starts(name)) != 1:
            yield f"{name} was started {len(scratch.starts(name))} times."
    passed = (scratch.here / "passed").read_text().split()
    trees = scratch.sh("git log --min-parents=1 --format=%T").split()
    yield from (f"Tree {tree} landed ungated." for tree in trees if tree not in passed)
    if left := scratch.sh("git status --porcelain; git worktree list | tail -n +2"):
        yield f"The repository is not as it was:\n{left}"
    yield from (f"An actor crashed: see {log}." for log in scratch.repo.glob(".sdd/runs/*/crashes.log"))
    scratch.sh("git fsck --no-dangling")
    scratch.cli("audit", "verify")


if __name__ == "__main__":
    main()
