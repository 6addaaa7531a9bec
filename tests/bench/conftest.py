import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein


@pytest.fixture
def invoke(scratch, monkeypatch):
    """The command in this process, which saves starting Python."""
    monkeypatch.chdir(scratch.repo)
    monkeypatch.setattr("os.environ", dict(scratch.env))
    monkeypatch.setattr("tempfile.tempdir", scratch.env["TMPDIR"])

    def call(*args, expect=0):
        result = CliRunner().invoke(bernstein, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    return call
