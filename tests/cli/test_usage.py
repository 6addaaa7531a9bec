"""What holds for the command line as a whole."""

import click
import pytest

from bernstein.cli import bernstein
from tests.surface.describe import commands


@pytest.mark.parametrize(
    "args",
    [
        ["--json"],
        ["-y"],
        ["--json", "status"],
        ["recap", "--json", "--markdown"],
        ["logs", "--run", "latest", "--follow"],
        ["hold", "--release", "a", "--renew", "a"],
        ["hold", "--release", "a", "--ttl", "10m"],
        ["hold", "--release", "a", "why"],
    ],
)
def test_flags_that_would_be_ignored_or_start_a_run_by_accident_are_refused(scratch, cli, args):
    scratch.init(goal="Spend money")

    done = cli(*args, expect=2)

    assert "Usage:" in done.err and not done.out
    assert not (scratch.repo / ".sdd").exists()


def test_every_option_is_explained_and_every_short_flag_has_one_meaning():
    named = [it for top in bernstein.list_commands(None) for it in commands(top)]
    options = [(name, it) for name, command in named for it in command.params if isinstance(it, click.Option)]
    meanings = {}
    for _, option in options:
        for short in (flag for flag in option.opts if not flag.startswith("--")):
            meanings.setdefault(short, set()).add(next(flag for flag in option.opts if flag.startswith("--")))

    assert [(name, option.opts) for name, option in options if not (option.help or option.hidden)] == []
    assert {short: flags for short, flags in meanings.items() if len(flags) > 1} == {}
