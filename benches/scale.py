"""Large graphs and long histories."""

import random
import subprocess
import time
from collections.abc import Iterator
from statistics import fmean, quantiles

import anyio

from benches import virtual
from benches.rig import COMMAND, Figure, Lab, lab
from bernstein.config.load import load_config
from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.state import State
from bernstein.journal import chain, costs, layout
from bernstein.journal.disk import Folder
from bernstein.journal.log import Journal
from bernstein.plan.model import Plan, Task

TASKS_IN_A_RUN = 500
TASKS_IN_THE_LAST_RUN = 250


def scheduling(quick: bool) -> Iterator[Figure]:
    """In CPU time. The first decision, which ranks the whole graph, is part of the mean."""
    large, small = _decision_times(10_000), _decision_times(100)
    yield Figure(
        "Scheduling a 10,000-task graph, 16 agents",
        f"{fmean(large):.3f} ms a decision; 99% under {quantiles(large, n=100)[-1]:.2f} ms",
        "1 ms",
        fmean(large) < 1,
        f"100 tasks {fmean(small):.3f} ms",
    )


def history(quick: bool) -> Iterator[Figure]:
    events = 100_000 if quick else 1_000_000
    long, short = _after(events), _after(0)
    for command, goal in (("status", 1), ("resume", 3)):
        work, took = f"`{command}` after {events:,} journal events", long[command]
        yield Figure(work, f"{took:.2f} s", f"{goal} s", took < goal, f"after one run {short[command]:.2f} s")


def _random_plan(tasks: int, prefix: str = "t") -> Plan:
    luck = random.Random(tasks)
    steps = (
        Task(
            id=f"{prefix}{n}",
            title=f"Write module {n}",
            estimated_minutes=luck.randint(1, 30),
            depends_on=tuple(f"{prefix}{need}" for need in luck.sample(range(n), min(n, luck.randint(0, 3)))),
        )
        for n in range(tasks)
    )
    return Plan(name=prefix, tasks=tuple(steps))


def _decision_times(tasks: int) -> list[float]:
    plan, state = _random_plan(tasks), State()
    seconds = {task.id: 60.0 * (task.estimated_minutes or 0) for task in plan.tasks}
    times, before = [], time.thread_time()
    for _ in virtual.decisions(state, virtual.opening(plan, Settings(cli="generic", max_agents=16)), seconds):
        now = time.thread_time()
        times.append((now - before) * 1000)
        before = now
    assert state.run and state.run.state == "succeeded"
    return times


def _after(events: int) -> dict[str, float]:
    """`resume` is the whole command: it checks the chain, and runs and lands the one task that was left."""
    with lab(":") as here:
        anyio.run(_write_history, here, events)
        status = min(here.time(COMMAND, "status").seconds for _ in range(3))
        return {"status": status, "resume": here.time(COMMAND, "resume", "--non-interactive").seconds}


async def _write_history(here: Lab, events: int) -> None:
    """Runs whose tasks all differ, then one that was killed long after the last checkpoint."""
    disk = Folder(here.repo / layout.FOLDER)
    disk.create()
    journal = Journal(disk, chain.load_key(disk.path, here.env))
    settings = load_config(here.repo).settings
    base = subprocess.check_output(
        ["git", "rev-parse", "HEAD"], cwd=here.repo, env=here.env, text=True
    ).strip()

    async def record(plan: Plan) -> None:
        start, entries = virtual.opening(plan, settings, plan.name, base), []
        seconds = dict.fromkeys((task.id for task in plan.tasks), 0.001)
        for at, decided in virtual.decisions(journal.state, start, seconds, time.time() - 1):
            entries.append((at, plan.name, decided))
            if any(isinstance(event, ev.SessionOpened) and event.task == "last" for event in decided):
                break
        ended = [it for it in await journal.append(entries) if isinstance(it.event, ev.AgentEnded)]
        costs.append(disk, [costs.charge_for(it, journal.state.run) for it in ended])

    while journal.position.seq < events:
        await record(_random_plan(TASKS_IN_A_RUN, f"r{journal.position.seq}-"))
        if journal.position.seq >= events:
            journal.checkpoint(closing=True)
    tasks = _random_plan(TASKS_IN_THE_LAST_RUN).tasks
    last = Task(id="last", title="Finish", depends_on=tuple(task.id for task in tasks))
    await record(Plan(name="killed", tasks=(*tasks, last)))


_LISTS = {
    "spec-kit": "- [ ] T{n:04} [US1] Create the model {n} in src/models/m{n}.py\n",
    "Kiro": "- [ ] {n}. Create the model {n}\n  - Its fields\n  - Its checks\n  - _Requirements: 1.1_\n",
    "superpowers": "### Task {n}: Model\n\n- [ ] **Step 1: Test**\n\n```python\nassert m\n```\n\n"
    "- [ ] **Step 2: Commit**\n\n",
}


def lists(quick: bool) -> Iterator[Figure]:
    """The whole `plan validate` command. The best of three."""
    with lab(":") as here:

        def seconds(entry: str, tasks: int) -> float:
            (file := here.folder / "tasks.md").write_text(
                "".join(entry.format(n=n + 1) for n in range(tasks))
            )
            began = time.perf_counter()
            subprocess.run([COMMAND, "plan", "validate", str(file)], stdout=subprocess.DEVNULL, check=True)
            return time.perf_counter() - began

        for name, entry in _LISTS.items():
            one, took, more = (min(seconds(entry, tasks) for _ in range(3)) for tasks in (1, 2000, 8000))
            baseline = f"one task {one:.2f} s; 8,000 tasks {more:.2f} s"
            yield Figure(
                f"Validating a {name} list of 2,000 tasks", f"{took:.2f} s", "1 s", took < 1, baseline
            )
