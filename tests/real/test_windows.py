"""Locks, jobs and the command on a Python for Windows, under Wine. `make test-windows` runs this."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WINDOWS = ROOT / ".tools/windows"

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        not (shutil.which("wine") and WINDOWS.exists()), reason="it needs `make test-windows`"
    ),
]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wine")
    paths = (ROOT, ROOT / "mailbox", ROOT / "actors", ROOT / "supervisors", WINDOWS / "packages")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(prefix),
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",  # Or Wine offers to download them.
        "WINEPATH": f"Z:{WINDOWS}/Library/bin",
        "PYTHONPATH": ";".join(f"Z:{it}" for it in paths),
    }

    def run(*args):
        argv = ["wine", WINDOWS / "python.exe", *args]
        done = subprocess.run(argv, env=environment, cwd=prefix, input="", capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    # Started now, or Wine's services would keep a test's pipes open.
    for argv in (["wineserver", "--persistent"], ["wine", "wineboot"]):
        subprocess.run(
            argv, env=environment, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    yield run
    subprocess.run(["wineserver", "--kill"], env=environment)  # Only that of this prefix.


@pytest.mark.parametrize(
    "check",
    [
        "a_lock_excludes_until_its_holder_dies",
        "a_job_outlives_its_starter_and_is_attached_again",
        "a_missing_program_ends_as_in_a_shell",
        "the_deadline_ends_the_whole_tree",
        "ending_a_job_ends_the_whole_tree",
        "a_job_that_exits_leaves_nothing",
        "a_short_command_gives_its_output",
    ],
)
def test_on_windows(python, tmp_path, check):
    code, output = python(f"Z:{ROOT}/tests/real/on_windows.py", check, f"Z:{tmp_path}".replace("/", "\\"))

    assert code == 0, output


@pytest.mark.parametrize("args", ["demo", "run plan.yaml", "-g goal", "status --help", "--commands"])
def test_a_command_points_to_wsl(python, args):
    code, output = python("-m", "bernstein", *args.split())

    assert code == 1 and "wsl --install" in output and "Traceback" not in output


@pytest.mark.parametrize(("flag", "expected"), [("--help", "from-ticket"), ("--version", "bernstein 0.")])
def test_help_and_version_work(python, flag, expected):
    code, output = python("-m", "bernstein", flag)

    assert code == 0 and expected in output, output
