"""The figures of docs/internals/cluster.md. Run it on an idle machine; it takes about half an hour.

    tests/real/install.sh temporal && tests/real/sealed.sh .venv/bin/python benches/cluster.py

Temporal, the git remote, the workers and the coordinator all share this machine. It exits with 1 if a goal is missed.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from benches import virtual
from benches.rig import COMMAND, Figure, Lab, independent, lab
from bernstein.config.model import GateSpec, MergeQueueSettings, Settings
from bernstein.core.events import AgentEnded, Landed
from bernstein.core.state import State
from bernstein.plan.model import Plan, Task
from bernstein.testing.simulation import Scenario, check, simulate
from bernstein.testing.simulation.scenario import AGENT, TEST_COMMAND

TEMPORAL = Path(__file__).resolve().parents[1] / ".tools/temporal/bin/temporal"
_HOLD = """
import anyio
from bernstein.cli import main
from bernstein.extras.cluster.worker.attempt import JobAttempt

async def hold(attempt, commit):
    print("held", flush=True)
    await attempt._send(started=True, stdout="Working.\\n")
    await anyio.sleep_forever()

JobAttempt.run = hold
main()
"""
_HOLDER = (sys.executable, "-c", _HOLD)


def throughput(quick: bool) -> Iterator[Figure]:
    tasks, seconds = (8, 5) if quick else (16, 10)
    took = {}
    for workers in (1, 4):
        with cluster(f"sleep {seconds}", workers) as (here, _):
            took[workers] = here.run(independent(tasks), workers).seconds
    ratio = took[1] / took[4]
    yield Figure(
        f"{tasks} agents that sleep {seconds} s, on four workers of one slot",
        f"{took[4]:.1f} s, {ratio:.2f}x",
        "3.5x",
        ratio >= 3.5,
        f"one worker {took[1]:.1f} s",
    )


def dispatch(quick: bool) -> Iterator[Figure]:
    """From the journal's `agent.started` to the agent's first instruction, and on to `agent.ended`."""
    graph, agent = independent(5 if quick else 20), 'date +%s.%N >"$BERNSTEIN_TASK_ID.began"'

    def times(here: Lab) -> tuple[float, float]:
        here.run(graph, 1)
        began = {name: float((here.repo / f"{name}.began").read_text()) for name in graph}
        started, ended = (
            median(abs(record["at"] - began[record["data"]["task"]]) for record in here.records(kind))
            for kind in ("agent.started", "agent.ended")
        )
        return started, ended

    with lab(agent) as here:
        local = times(here)
    with cluster(agent, 1) as (here, _):
        out, back = times(here)
    yield Figure(
        f"Dispatch, median of {len(graph)}",
        f"{out:.2f} s",
        "1 s",
        out - local[0] < 1,
        f"no cluster {local[0]:.2f} s",
    )
    yield Figure("The work's way back", f"{back:.2f} s", "", True, f"no cluster {local[1]:.2f} s")


def crowd(quick: bool) -> Iterator[Figure]:
    """What each agent costs each part, while it prints a line a second."""
    agents, seconds = (10, 10) if quick else (30, 30)
    talker = 'for n in $(seq 600); do echo "$n"; sleep 1; done'
    with (
        cluster(talker, 1, agents) as (here, (server, worker)),
        here.running(independent(agents), agents) as run,
    ):
        _until(lambda: len(list(here.folder.glob("worker-0/.sdd/runtime/jobs/*/stdout"))) == agents)
        bridges = _bridges(run)
        parts = {"bridge": bridges} | {
            name: [psutil.Process(it.pid)]
            for name, it in (("orchestrator", run), ("worker", worker), ("Temporal", server))
        }
        before = {name: _cpu(processes) for name, processes in parts.items()}
        time.sleep(seconds)
        shares = {name: (_cpu(it) - before[name]) / seconds / agents for name, it in parts.items()}
    work = f"Each of {agents} agents that print a line a second"
    yield Figure(
        work, ", ".join(f"{name} {share:.2%}" for name, share in shares.items()) + " of a core", "", True, ""
    )


def memory(quick: bool) -> Iterator[Figure]:
    """The real command with an agent for each task. The worker only holds its jobs, and runs no agent."""
    jobs, most = 100 if quick else 1000, 0
    with (
        cluster("true", 1, jobs, _HOLDER, heartbeat_s=600) as (here, _),
        here.running(independent(jobs), jobs) as run,
    ):
        orchestrator, log = psutil.Process(run.pid), here.folder / "worker-0.log"

        def held() -> int:
            nonlocal most
            assert run.poll() is None, "the run has ended"
            most = max(most, _resident([orchestrator, *orchestrator.children(recursive=True)]))
            time.sleep(0.9)
            return len(list(here.repo.glob(".sdd/runtime/jobs/*/unfetched")))

        def is_taken_over() -> bool:
            bridges = _bridges(run)
            return held() == jobs and bool(bridges) and bridges[0].num_fds() > jobs

        try:
            began = time.monotonic()
            _until(lambda: held() == jobs)
            took, [bridge] = time.monotonic() - began, _bridges(run)
            before = [_cpu([it]) for it in (orchestrator, bridge)]
            time.sleep(10)
            shares = [(_cpu([it]) - was) / 10 for it, was in zip((orchestrator, bridge), before, strict=True)]
            sizes = [_resident([it]) >> 20 for it in (orchestrator, bridge)]
            bridge.kill()
            _until(lambda: bridge not in _bridges(run) and is_taken_over())
            for _ in range(20):
                held()
            starts = log.read_text().count("held")
        finally:
            for process in [orchestrator, *orchestrator.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
    yield Figure(
        f"{jobs:,} remote jobs at once: all the coordinator's processes, at their peak",
        f"{most >> 20} MB resident. Once all ran, after {took:.0f} s, the orchestrator had {sizes[0]} MB and "
        f"{shares[0]:.0%} of a core, and the bridge {sizes[1]} MB and {shares[1]:.0%}",
        "2 GB",
        most < 2e9,
        "",
    )
    yield Figure(
        "Their starts, after `kill -9` of the bridge", f"{starts:,}", f"{jobs:,}", starts == jobs, ""
    )


def scheduling(quick: bool) -> Iterator[Figure]:
    """The real core, on a virtual clock."""
    plan = Plan(
        name="wide", tasks=tuple(Task(id=f"t{n}", title=f"Task {n}") for n in range(2000 if quick else 5000))
    )
    seconds = {task.id: 600.0 + n % 600 for n, task in enumerate(plan.tasks)}
    each = {}
    for agents in (16, 1000):
        began, opening = time.thread_time(), virtual.opening(plan, Settings(cli="generic", max_agents=agents))
        for _ in virtual.decisions(State(), opening, seconds):
            pass
        each[agents] = (time.thread_time() - began) * 1000 / len(plan.tasks)
    work = f"Scheduling {len(plan.tasks):,} tasks on 1,000 agents"
    yield Figure(work, f"{each[1000]:.1f} ms of CPU a task", "", True, f"16 agents {each[16]:.1f} ms")


def simulated(quick: bool) -> Iterator[Figure]:
    """The production actors in the simulator, with an agent for each task. Its gates take 0.1 s, agents 0.4 s."""
    gates = (GateSpec(name="tests", command=TEST_COMMAND),)
    many = 200 if quick else 1000
    for agents, window in ((many // 10, 16), (many, 16), (many, 64)):
        plan = Plan(name="wide", tasks=tuple(Task(id=f"t{n}", title=f"Task {n}") for n in range(agents)))
        settings = Settings(
            cli=AGENT,
            max_agents=agents,
            adaptive_parallelism=False,
            merge_queue=MergeQueueSettings(window=window),
        )
        began = time.thread_time()
        outcome = simulate(Scenario(0, plan, settings, gates, frozenset()))
        cpu = time.thread_time() - began
        last = {type(it.event): it.at - outcome.records[0].at for it in outcome.records}
        yield Figure(
            f"{agents:,} simulated agents at once, window {window}",
            f"the last agent ends at {last[AgentEnded]:.1f} s and the last change lands at {last[Landed]:.1f} s; "
            f"{cpu / agents * 1000:.0f} ms of CPU a task, the fakes included",
            "every promise kept",
            len(outcome.landed) == agents and not check(outcome),
            "",
        )


@contextmanager
def cluster(
    agent: str, workers: int, slots: int = 1, command: Sequence[str] = (COMMAND,), **settings: object
) -> Iterator[tuple[Lab, list["subprocess.Popen[bytes]"]]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with (
        lab(agent, cluster={"address": address, "git_remote": "../depot.git"} | settings) as here,
        ExitStack() as stack,
    ):
        processes = []

        def start(name: str, ready: str, *argv: str) -> None:
            log = here.folder / f"{name}.log"
            with log.open("wb") as out:
                process = subprocess.Popen(argv, cwd=here.folder, env=here.env, stdout=out, stderr=out)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
            _until(lambda: ready in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()

        here.time("git", "init", "-q", "--bare", "../depot.git")
        flags = ["--headless", "--ip=127.0.0.1", f"--port={port}"]
        flags += ["--db-filename=temporal.db"] * (command is not _HOLDER)  # Its disk is not what is measured.
        flags += ["--dynamic-config-value=frontend.namespaceCount=4000"]
        start("temporal", "Server:", str(TEMPORAL), "server", "start-dev", *flags)
        for name in (f"worker-{number}" for number in range(workers)):
            flags = [
                f"--remote={address}",
                "--git-remote=./depot.git",
                f"--folder={name}",
                f"--slots={slots}",
            ]
            start(name, "is ready", *command, "worker", "--agent=generic", *flags)
        yield here, processes


def _bridges(run: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    found = []
    for process in psutil.Process(run.pid).children():
        with suppress(psutil.Error):
            found += [process] * ("bernstein.extras.cluster.bridge" in process.cmdline())
    return found


def _resident(processes: list[psutil.Process]) -> int:
    """Shared pages count once for each process."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _cpu(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def main() -> None:
    benchmarks = {it.__name__: it for it in (dispatch, throughput, crowd, memory, scheduling, simulated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these: {', '.join(benchmarks)}")
    parser.add_argument("--quick", action="store_true", help="smaller sizes")
    asked = parser.parse_args()
    if not set(asked.names) <= set(benchmarks) or not TEMPORAL.exists():
        parser.error(f"choose from {', '.join(benchmarks)}, after `tests/real/install.sh temporal`")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.\n")
    print(
        "| Benchmark | Work | Measured | Goal | Baseline in the same run |\n|---|---|---|---|---|", flush=True
    )
    missed = 0
    for name in asked.names or benchmarks:
        for it in benchmarks[name](asked.quick):
            missed += not it.met
            goal = it.goal if it.met else f"{it.goal}: **missed**"
            print(f"| `{name}` | {it.work} | {it.measured} | {goal} | {it.baseline} |", flush=True)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
