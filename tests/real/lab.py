"""A scratch repository and HOME, with real agents set up to talk to the mock model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bernstein.adapters.contract import Launch
from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings
from bernstein.core.agent_reports import Usage
from tests.real.driver import Session, drive
from tests.real.mock_model.server import MockModel
from tests.real.setups import SETUPS

TOOLS = Path(__file__).parents[2] / ".tools"
BERNSTEIN = str(Path(sys.executable).with_name("bernstein"))
AT_THE_START = {"README.md", "bernstein.yaml"}


class Lab:
    def __init__(self, root: Path, model: MockModel, tools: tuple[str, ...] = ()) -> None:
        self.root, self.model = root, model
        self.home, self.repo, self.signals = root / "home", root / "repo", root / "signals"
        self.worktree = root / "work tree"
        pinned = [str(TOOLS / name / "bin") for name in (*tools, "node")]
        self.environment = {
            "PATH": os.pathsep.join([*pinned, "/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
        }
        if "openai-agents" in tools:
            self.environment["PYTHONPATH"] = str(TOOLS / "openai-agents/library")
        if os.environ.get("SEALED") == "by-proxy":  # the mock refuses to be a proxy, so such requests fail
            self.environment |= {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        self.signals.mkdir()
        self.write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n")
        self.write(self.repo / "README.md", "A project.\n")
        self.git("init", "-qb", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")
        self.git("worktree", "add", "-q", "--detach", str(self.worktree))

    def write(self, path: Path, content: object) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.repo, env=self.environment, text=True)

    def set_up(self, agent: str) -> dict[str, str]:
        """Returns the agent's model and endpoint. What a test has set already stays."""
        setup = SETUPS[agent]
        for name, value in setup.environment.items():
            self.environment.setdefault(name, value.format(url=self.model.url))
        for name, text in setup.file_texts(self.model.url).items():
            if not (self.home / name).exists():
                self.write(self.home / name, text)
        choice = {"model": setup.model, "base_url": setup.base_url}
        return {key: value.format(url=self.model.url) for key, value in choice.items() if value}

    def drive(
        self, agent: str, prompt: str, *, earlier=None, stop_when=None, generic=None, **launch
    ) -> Session:
        """Runs the agent alone, in `self.worktree`."""
        launch = {"worktree": self.worktree, **self.set_up(agent), **launch}
        scratch = Path(tempfile.mkdtemp(dir=self.root))
        launch = Launch(
            prompt, scratch=scratch, signal_dir=self.signals, environment=self.environment, **launch
        )
        return drive(Registry(Settings(generic=generic)).get(agent), launch, earlier or Usage(), stop_when)

    def start(self, *steps: dict[str, object], **settings: object) -> subprocess.Popen[str]:
        """Starts `bernstein run`. Each step names its `agent`, which gets a role of its own."""
        agents = list(dict.fromkeys(str(step["agent"]) for step in steps))
        roles = {f"role{n}": {"cli": agent, **self.set_up(agent)} for n, agent in enumerate(agents)}
        plan = [
            {key: value for key, value in step.items() if key != "agent"}
            | {"role": f"role{agents.index(str(step['agent']))}"}
            for step in steps
        ]
        self.write(self.root / "plan.yaml", {"name": "live", "stages": [{"name": "work", "steps": plan}]})
        self.configure(roles=roles, **settings)
        return self.bernstein("run", str(self.root / "plan.yaml"), "--json-status")

    def configure(self, **settings: object) -> None:
        self.write(self.repo / "bernstein.yaml", {"max_retries": 0, "pass_env": ["PYTHONPATH"]} | settings)
        self.git("add", "bernstein.yaml")
        self.git("commit", "--allow-empty", "-qm", "Configure")

    def command(self, *arguments: str) -> None:
        subprocess.run([BERNSTEIN, *arguments], cwd=self.repo, env=self.environment, check=True)

    def landed(self) -> set[str]:
        return set(self.git("ls-tree", "-r", "--name-only", "main").splitlines()) - AT_THE_START

    def ledger(self) -> list[dict]:
        return list(map(json.loads, (self.repo / ".sdd/metrics/cost.jsonl").read_text().splitlines()))

    def bernstein(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [BERNSTEIN, *arguments], cwd=self.repo, env=self.environment, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        )  # fmt: skip

    def run(self, *steps: dict[str, object], **settings: object) -> dict:
        return self.finish(self.start(*steps, **settings))

    def finish(self, process: subprocess.Popen[str]) -> dict:
        """Returns the run's final status."""
        with process:
            try:
                output = process.communicate()[0]
            finally:
                process.kill()
        return json.loads(output)


def for_agents(*names: str):
    """Runs a test once for each agent, marked with the program that the agent needs."""
    tools = {name: () if name == "openai" else (name.removeprefix("acp:"),) for name in names}
    return pytest.mark.parametrize(
        "agent", [pytest.param(n, marks=pytest.mark.real(*tools[n])) for n in names]
    )
