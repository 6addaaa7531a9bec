import os

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.scratch import Finished


@pytest.fixture
def cli(scratch, monkeypatch):
    """The command, in this process, with the scratch project's folder and environment."""
    (tools := scratch.here / "tools").mkdir()
    for program in ("git", "sh", "bash"):
        (tools / program).symlink_to(scratch.sh(f"type -P {program}"))

    def invoke(*args, expect=0, stdin=None, **variables):
        # Only these few programs, so that the machine's own agents and linters make no difference.
        wanted = scratch.env | {"PATH": f"{scratch.here}/bin:{tools}"} | variables
        with monkeypatch.context() as patch:
            patch.chdir(scratch.repo)
            environment = dict.fromkeys(os.environ) | wanted
            done = CliRunner().invoke(bernstein, args, stdin, environment, catch_exceptions=False, color=True)
        assert done.exit_code == expect, done.output
        return Finished(done.exit_code, done.stdout, done.stderr)

    return invoke
