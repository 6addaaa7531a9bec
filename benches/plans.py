"""How long a plan of 10,000 tasks takes to load. Run with `python -m benches.plans`."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bernstein.plan.load import load_plan

TASKS = 10_000
REPEATS = 3


def chain() -> Iterator[str]:
    yield "steps:"
    for n in range(TASKS):
        yield f"  - id: t{n}\n    title: Write module {n}\n    depends_on: [{f't{n - 1}' if n else ''}]"


def stages(width: int) -> Iterator[str]:
    yield "stages:"
    for n in range(TASKS):
        stage, place = divmod(n, width)
        if place == 0:
            yield f"  - name: s{stage}\n    depends_on: [{f's{stage - 1}' if stage else ''}]\n    steps:"
        yield f"      - title: Write module {n}\n        description: Add it, with tests.\n        role: qa"
        yield f"        scope: small\n        files: [src/m{n}.py]\n        completion_signals:"
        yield f"          - {{type: path_exists, path: src/m{n}.py}}"


def as_json() -> Iterator[str]:
    steps = [{"id": f"t{n}", "title": "Write it", "depends_on": [f"t{n - 1}"][:n]} for n in range(TASKS)]
    yield json.dumps({"steps": steps})


def task_list() -> Iterator[str]:
    for n in range(TASKS):
        yield f"- [ ] T{n} {'[P] ' if n % 10 else ''}Write module {n}"


def main() -> None:
    plans = {
        "chain.yaml": chain(),
        "chain.json": as_json(),
        "100-stages.yaml": stages(100),
        "10-stages.yaml": stages(1000),
        "tasks.md": task_list(),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in plans.items():
            path = Path(folder, name)
            path.write_text("\n".join(lines))
            best = min(seconds_to_load(path) for _ in range(REPEATS))
            print(f"load {TASKS:,} tasks, {name:<16} {best:.2f} s")


def seconds_to_load(path: Path) -> float:
    start = time.perf_counter()
    plan = load_plan(path)
    elapsed = time.perf_counter() - start
    assert len(plan.tasks) == TASKS
    return elapsed


if __name__ == "__main__":
    main()
