"""What a run waits for, and how often it runs its gates, when those take time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benches.rig import Figure, independent, lab

_NUMBER = "n=${BERNSTEIN_TASK_ID#t}"


def ahead(quick: bool) -> Iterator[Figure]:
    graph = {f"t{n}": [f"t{n - 1}"][:n] for n in range(6)}

    def seconds(plan_ahead: bool) -> float:
        with lab("sleep 1.5", gate="sleep 1.5", plan_ahead=plan_ahead) as here:
            return here.run(graph, 5).seconds

    took = seconds(True)
    baseline = "" if quick else f"without `plan_ahead` {seconds(False):.1f} s"
    work = "A chain of six 1.5 s tasks behind a 1.5 s gate"
    yield Figure(work, f"{took:.1f} s, {took / 10.5:.2f}x", "1.15x of 10.5 s", took <= 1.15 * 10.5, baseline)


def failures(quick: bool) -> Iterator[Figure]:
    agent = f'{_NUMBER}; sleep "0.$(printf %02d $((n * 2)))"; [ $((n % 4)) != 1 ] || touch "bad$n"'
    with tempfile.NamedTemporaryFile() as runs:
        gate = f"echo >>{runs.name}; sleep 2; ! ls bad* 2>/dev/null"
        with lab(agent, gate=gate, max_retries=0, merge_queue={"window": 8}) as here:
            took = here.run(independent(24), 24, exit_code=3).seconds
            assert len(here.records("change.landed")) == 18
        measured = f"{took:.1f} s, {took / 6:.1f}x; {len(runs.read())} gate runs"
    work = "24 changes, every fourth bad, a 2 s gate, window 8"
    yield Figure(work, measured, "2.7x of 6 s", took <= 2.7 * 6, "")


def packages(quick: bool) -> Iterator[Figure]:
    def count(with_inputs: bool) -> int:
        agent = f'{_NUMBER}; mkdir -p p$((n % 8)); cd p$((n % 8)); [ "$n" != 3 ] || touch bad'
        with tempfile.NamedTemporaryFile() as runs:
            gates = [
                {"name": f"p{n}", "command": f"echo >>{runs.name}; sleep 0.3; ! test -e p{n}/bad"}
                | ({"inputs": [f"p{n}/**"]} if with_inputs else {})
                for n in range(8)
            ]
            settings = {"lint": False, "type_check": False, "tests": False, "pipeline": gates}
            with lab(agent, max_retries=0, quality_gates=settings) as here:
                here.run(independent(16), 8, exit_code=3)
                assert len(here.records("change.landed")) == 15
            return len(Path(runs.name).read_text())

    runs = count(True)
    baseline = "" if quick else f"without `inputs` {count(False)}"
    yield Figure(
        "16 changes in eight packages, one of them bad", f"{runs} gate runs", "30", runs <= 30, baseline
    )
