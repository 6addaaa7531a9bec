"""Another package's extension, installed for real, with no edit to this project."""

import subprocess
import sys
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[2] / "examples/landing-log"


@pytest.fixture
def bernstein(scratch, tmp_path):
    """In a process of its own, since a process looks for extensions once."""
    environment = scratch.env | {"PYTHONPATH": str(tmp_path / "site")}

    def call(*args, expect=0):
        command = [sys.executable, "-m", "bernstein", *map(str, args)]
        done = subprocess.run(command, cwd=scratch.repo, env=environment, capture_output=True, text=True)
        assert done.returncode == expect, done.stderr
        return done.stdout + done.stderr

    return call


def add_package(site, source):
    (info := site / "stranger-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: stranger\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bernstein.extensions]\nstranger = stranger:extension\n")
    (site / "stranger.py").write_text(f"from bernstein.extension import *\n{source}")


def test_the_sample_adds_its_settings_command_and_observer(scratch, bernstein, tmp_path):
    pip = (
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        SAMPLE,
    )
    subprocess.run([sys.executable, "-m", *pip], check=True)
    scratch.init(landing_log={"file": ".sdd/mine.log"})
    scratch.task("api", "touch api")

    bernstein("run", scratch.plan(), "--non-interactive")

    line = f"{scratch.sh('git rev-parse HEAD')[:10]} api\n"
    assert (scratch.repo / ".sdd/mine.log").read_text() == line == bernstein("landings")
    assert "landings" in bernstein("--commands") and ".sdd/mine.log" in bernstein("config")
    scratch.write({"bernstein.yaml": "landing_log:\n  fille: x\n"})
    assert "bernstein.yaml:2" in bernstein("run", scratch.plan(), expect=2)


def test_no_run_starts_while_an_extension_is_broken_and_other_commands_work(scratch, bernstein, tmp_path):
    scratch.init()
    scratch.task("api", "touch api")
    scratch.run()
    add_package(tmp_path / "site", "import no_such_module")

    said = bernstein("run", scratch.plan(), "--fresh", expect=1)

    assert "'stranger'" in said and "no_such_module" in said and "Traceback" not in said
    assert len(scratch.starts("api")) == 1
    assert "api" in bernstein("status") and "recap" in bernstein("--help")


def test_an_extension_that_fails_at_a_runs_end_or_as_an_observer_fails_no_run(scratch, bernstein, tmp_path):
    scratch.init()
    scratch.task("api", "touch api")
    source = """
class Faulty(Extension):
    commands = (Command("run", "Run", "nowhere", "It cannot take a name of ours."),)
    async def observe(self, record): raise OSError("while observing")
    def observers(self, context): return {"faulty": self.observe}
    async def on_run_end(self, world, run): raise OSError("at the end")
extension = Faulty()
"""
    add_package(tmp_path / "site", source)

    said = bernstein("run", scratch.plan(), "--non-interactive")

    assert scratch.landed() == ["api"] and "at the end" in said
    assert list(scratch.repo.glob(".sdd/receipts/*"))
    [crashes] = scratch.repo.glob(".sdd/runs/*/crashes.log")
    assert "while observing" in crashes.read_text()
    crashes.unlink()
