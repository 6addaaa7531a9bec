"""The replay of merged commits, on a small history."""

import json
import subprocess
import sys
from pathlib import Path

from tests.gates.support import write

TEST = "import unittest, calc\nclass Case(unittest.TestCase):\n    def test_{0}(self):\n        assert calc.{0}\n"


def test_commits_and_their_hollowed_copies_are_counted(tmp_path):
    repo = tmp_path / "calc"
    git = ["git", "-C", repo, "-c", "user.name=A", "-c", "user.email=a@example.test"]
    history = [
        {"calc.py": "one = 1\n", "test_one.py": TEST.format("one")},
        {"calc.py": "one = 1\ntwo = 2\n", "test_two.py": TEST.format("two")},
        {"calc.py": "two = 2\n", "test_one.py": ""},
    ]
    for files in history:
        write(repo, files)
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Change"]):
            subprocess.run([*git, *step], check=True)
    settings = json.dumps({"quality_gates": {"test_command": f"{sys.executable} -B -m unittest"}})
    options = ["--hollow=1", f"--settings={settings}", f"--results={tmp_path / 'results'}"]
    command = [sys.executable, "-m", "benches.replay", repo, *options]
    table = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)

    assert "| calc | 2 | 0 | 1 | 1 | 2 | 1 | 0 |" in table
    assert "| tests only | 1 | 0 | 1 | 0 | 0 | 0 |" in table
    assert "| code only | 1 | 1 | 0 | 0 | 0 | 0 |" in table
