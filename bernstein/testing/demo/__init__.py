"""The small project that `bernstein demo` works on."""

import os
import shlex
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from bernstein.git.command import Git
from bernstein.process import command
from bernstein.testing.scripted_agent import Script, write_agent

_HERE = Path(__file__).parent
_TESTS = (sys.executable, "-m", "unittest")
# The user's own settings must not matter: they may name nobody, or ask for a signature.
_GIT_SETTINGS = {
    "user.name": "Bernstein demo",
    "user.email": "demo@example.invalid",
    "commit.gpgSign": "false",
}


@dataclass(frozen=True)
class Retested:
    """A commit, and whether a fresh copy of it passed its tests."""

    commit: str
    subject: str
    passed: bool


async def create(folder: Path, environment: Mapping[str, str], agent: str | None = None) -> None:
    """Makes the repository, with its plan in plan.yaml. Without an agent, the scripted one does the work."""
    git = Git(folder, environment)
    await git.run("init", "--template=", "--initial-branch=main")
    settings = {
        **({"cli": agent} if agent else _scripted(folder / ".git/demo")),
        "max_agents": 3,
        "adaptive_parallelism": False,
        "quality_gates": {"lint": False, "type_check": False, "test_command": shlex.join(_TESTS)},
    }
    files = yaml.safe_load((_HERE / "project.yaml").read_bytes())
    files["bernstein.yaml"] = yaml.safe_dump(settings, sort_keys=False, width=1000)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    for key, value in _GIT_SETTINGS.items():
        await git.run("config", key, value)
    await git.run("add", "--force", ".")
    await git.run("commit", "--message=Start textstats")


def _scripted(folder: Path) -> dict[str, object]:
    scripts = (Script(**it) for it in yaml.safe_load((_HERE / "script.yaml").read_bytes()))
    return {
        "cli": "generic",
        "model": "scripted",
        "generic": {"command": write_agent(folder, scripts).command},
        "review": {"mode": "auto", "reviewers": [{"model": "reviewer"}]},
    }


async def retest_history(folder: Path, environment: Mapping[str, str]) -> list[Retested]:
    """Runs the tests on a fresh copy of each commit, oldest first, with no help from the orchestrator."""
    git, results = Git(folder, environment), []
    for line in (await git.output("log", "--reverse", "--format=%H %s", "main")).splitlines():
        commit, _, subject = line.partition(" ")
        with tempfile.TemporaryDirectory() as copy:
            index = {"GIT_INDEX_FILE": os.path.join(copy, ".index")}
            await git.run("read-tree", commit, env=index)
            await git.run("checkout-index", "--all", f"--prefix={copy}/", env=index)
            done = await command.run(list(_TESTS), cwd=Path(copy), env=environment, timeout=120)
        results.append(Retested(commit, subject, done.code == 0))
    return results
