"""What the benchmarks share: a scratch repository, the real command, and `make` as a baseline."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Graph = Mapping[str, Sequence[str]]
"""Each task with those that it waits for."""

COMMAND = str(Path(sys.executable).with_name("bernstein"))


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    goal: str
    met: bool
    baseline: str


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    """Of the command and every process that it waited for."""


class Lab:
    def __init__(self, folder: Path) -> None:
        self.folder, self.repo = folder, folder / "repo"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8"}

    def write_plan(self, graph: Graph) -> str:
        steps = [{"id": name, "title": f"Do {name}", "depends_on": after} for name, after in graph.items()]
        (self.folder / "plan.json").write_text(json.dumps({"name": "bench", "steps": steps}))
        return str(self.folder / "plan.json")

    def time(self, *argv: str, exit_code: int = 0) -> Cost:
        before, began = os.times(), time.perf_counter()
        done = subprocess.run(argv, cwd=self.repo, env=self.env, capture_output=True, text=True)
        seconds = time.perf_counter() - began
        if done.returncode != exit_code:
            raise RuntimeError(
                f"{argv} exited with {done.returncode}: {done.stdout[-500:]}{done.stderr[-500:]}"
            )
        return Cost(seconds, sum(os.times()[2:4]) - sum(before[2:4]))

    def run(self, graph: Graph, agents: int, exit_code: int = 0) -> Cost:
        """By default, it fails unless every task lands."""
        return self.time(*self._run_command(graph, agents), exit_code=exit_code)

    @contextmanager
    def running(self, graph: Graph, agents: int) -> Iterator["subprocess.Popen[bytes]"]:
        argv = self._run_command(graph, agents)
        with subprocess.Popen(argv, cwd=self.repo, env=self.env, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    def records(self, kind: str) -> list[dict]:
        lines = (self.repo / ".sdd/audit.log").read_bytes().split(b"\n")[:-1]
        return [record for record in map(json.loads, lines) if record["type"] == kind]

    def _run_command(self, graph: Graph, agents: int) -> list[str]:
        return [COMMAND, "run", self.write_plan(graph), "--non-interactive", f"--max-agents={agents}"]


@contextmanager
def lab(agent: str, gate: str | None = None, files: int = 0, **settings: object) -> Iterator[Lab]:
    """`agent` is a shell command. After it, each agent adds a file of its own."""
    with tempfile.TemporaryDirectory(prefix="bernstein-benches-") as name:
        made = Lab(Path(name).resolve())
        gates = {"lint": False, "type_check": False, "tests": bool(gate)}
        config = {
            "cli": "generic",
            "generic": {"command": f'{agent}; echo "$BERNSTEIN_TASK_ID" >"$BERNSTEIN_TASK_ID"'},
            "adaptive_parallelism": False,
            "quality_gates": gates | ({"test_command": gate} if gate else {}),
        }
        contents = {f"src/{n // 50}/{n}.txt": f"Line of file {n}.\n" * 50 for n in range(files)}
        contents |= {"README.md": "A project.\n", "bernstein.yaml": json.dumps(config | settings)}
        for path, text in contents.items():
            (made.repo / path).parent.mkdir(parents=True, exist_ok=True)
            (made.repo / path).write_text(text)
        (made.folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.test\n")
        made.time("sh", "-c", "git init -qb main && git add -A && git commit -qm start")
        yield made


def independent(count: int) -> Graph:
    return {f"t{n}": () for n in range(count)}


def make_seconds(graph: Graph, seconds: Mapping[str, float], jobs: int) -> float:
    """The same graph and sleeps under `make -j`, which has no worktrees, gates or journal."""
    rules = [f"all: {' '.join(graph)}"]
    for name, after in graph.items():
        rules += [f"{name}: {' '.join(after)}", f"\t@sleep {seconds[name]}" if seconds[name] else "\t@true"]
    with tempfile.TemporaryDirectory(prefix="bernstein-benches-") as folder:
        Path(folder, "Makefile").write_text("\n".join(rules) + "\n")
        began = time.perf_counter()
        # Without the environment, so that it takes no flags from a `make bench` above it.
        subprocess.run(
            [shutil.which("make") or "make", f"-j{jobs}"], cwd=folder, env={"PATH": os.defpath}, check=True
        )
        return time.perf_counter() - began
