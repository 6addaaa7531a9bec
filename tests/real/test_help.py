"""For agents that cannot be given a mock model: every flag that we pass is in the real `--help`."""

import re
import subprocess

from bernstein.adapters.catalog import CATALOG
from tests.real.lab import for_agents


@for_agents(*(name for name, adapter in CATALOG.items() if adapter.verified == "help"))
def test_the_flags_are_in_the_help(lab, agent):
    binary, *words = CATALOG[agent].command_line.split()
    done = subprocess.run(
        [binary, "--help"], env=lab.environment | {"COLUMNS": "200"}, cwd=lab.worktree, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
    flags = {word.partition("=")[0] for word in words if word.startswith("-")}
    assert flags <= set(re.findall(r"--?\w[\w-]*", done.stdout))
