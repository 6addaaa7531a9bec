import os
import signal
from unittest import mock

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein
from tests.forges.fake_github import FakeGitHub
from tests.forges.fake_gitlab import FakeGitLab
from tests.scratch import Finished


@pytest.fixture
def cli(scratch, monkeypatch):
    """As `scratch.cli`, but in this process, since a journey takes many commands."""

    scratch.env["SSL_CERT_DIR"] = scratch.env[
        "TMPDIR"
    ]  # Loading the usual certificates would be a fifth of the time.

    def invoke(*args, expect=0, cwd=None):
        monkeypatch.chdir(cwd or scratch.repo)
        with mock.patch.dict(os.environ, scratch.env, clear=True):
            result = CliRunner().invoke(bernstein, args, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return Finished(result.exit_code, result.stdout, result.stderr)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield invoke
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def forge(request, scratch):
    scratch.sh("git init -q --bare -b main ../remote.git")
    kind = {"github": FakeGitHub, "gitlab": FakeGitLab}[getattr(request, "param", "github")]
    with kind(scratch.here / "remote.git") as fake:
        yield fake
