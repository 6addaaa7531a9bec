import json
import os
import tempfile

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein


@pytest.fixture
def evaluate(scratch, monkeypatch):
    """`bernstein eval`, in this process and with the scratch project's variables alone."""
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", scratch.env["TMPDIR"])
    monkeypatch.chdir(scratch.repo)

    def invoke(*arguments, expect=0):
        done = CliRunner().invoke(bernstein, ["eval", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return json.loads(done.stdout) if "--json" in arguments and done.stdout else done.output

    return invoke
