"""One project with a history, and the command run in this process, which is much cheaper."""

import contextlib
import os
import shutil
from unittest import mock

from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.scratch import Finished, Scratch

TOKEN = "ghp_" + "Zq8Lm3Xv7Tb1Kc9Rw5Hn2Jd6Fs4Gy0PaUe8Q"


def command(scratch, *args, expect=0, cwd=None, **variables):
    with (
        contextlib.chdir(cwd or scratch.repo),
        mock.patch.dict(os.environ, scratch.env | variables, clear=True),
    ):
        result = CliRunner().invoke(bernstein, [str(it) for it in args], catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return Finished(result.exit_code, result.stdout, result.stderr)


def make_history(scratch):
    """`outside` is public text. `reader` is shown its file, `after` depends on it, and `own` is apart."""
    key = scratch.env["ANTHROPIC_API_KEY"]
    scratch.init(gate=f"echo GATE-SAID {TOKEN}; [[ ! -e bad ]]", max_agents=1, max_retries=0)
    scratch.task("own", "printf 'one\\ntwo\\n' > own.txt", description=f"Use {key} and {TOKEN}.")
    scratch.task("outside", "echo rumour > outside.txt", trust="public")
    scratch.task("after", "echo derived > after.txt", after=["outside"])
    scratch.task("=bad", f"echo {key} > bad")
    scratch.run(expect=3)
    scratch.steps.pop()
    scratch.task("reader", "echo informed > reader.txt", context_files=["outside.txt"])
    scratch.run()


def copy_of(original, folder):
    scratch = Scratch(folder)
    for name in ("repo", "scripts"):
        shutil.copytree(original.here / name, folder / name, symlinks=True, dirs_exist_ok=True)
    return scratch


def runs(scratch):
    return [record["run"] for record in scratch.records("run.started")]
