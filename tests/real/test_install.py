"""The demo, from an install that has nothing but the base dependencies. `make test-install` runs this."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif("SEALED" in os.environ, reason="it needs the package index: `make test-install`"),
]


def run(*argv, expect=0, **options):
    done = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def wheel(folder):
    """By way of the source distribution, so that both are shown to be whole."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_outside_the_checkout(tmp_path, source):
    venv, elsewhere = tmp_path / "an environment", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", source(tmp_path / "dist"))
    bare = {"cwd": elsewhere, "env": {"PATH": os.environ["PATH"], "HOME": str(elsewhere)}}

    def bernstein(*args, expect=0):
        return run(venv / "bin/bernstein", *args, expect=expect, **bare)

    out = bernstein("demo", "project")

    assert "5 of 5 tasks landed" in out and "All tests pass." in out and out.count(" green ") == 6
    assert str(ROOT) not in (elsewhere / "project/bernstein.yaml").read_text()
    assert "install 'keyring>=" in bernstein("connect", "anthropic", expect=1)
    # No command may need an extra just to load.
    load_all = (
        "from bernstein.cli import bernstein as it; [it.get_command(None, c) for c in it.list_commands(None)]"
    )
    run(venv / "bin/python", "-c", load_all, **bare)
