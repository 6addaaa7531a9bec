"""The tutorial's commands, typed in order, print what it shows."""

import re
import shlex
import shutil
import sys
from collections import Counter

from tests.manual.pages import ROOT, examples

PAGE = "docs/tutorial.md"
PROJECT = ROOT / "examples/tutorial"
# Times, runs, commits, durations and process ids.
VARIES = re.compile(r"\d\d:\d\d:\d\d|\d{8}-\d{6}-\w{4}|\b[0-9a-f]{8}\b|\b(\d+m)?[\d.]+s\b|pid \d+")


def steady(text):
    return Counter(VARIES.sub("#", line) for line in text.splitlines() if line.strip() not in ("", "..."))


def test_the_files_that_it_shows_are_the_projects():
    names = ("bernstein.yaml", "plan.yaml", "night.yaml")
    assert examples(PAGE, "yaml") == [(PROJECT / name).read_text() for name in names]


def test_its_commands_print_what_it_shows(scratch):
    typed = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(examples(PAGE, "console")))
    assert [it for it, _ in typed[:2]] == ["cp -R examples/tutorial ~/textstats", "cd ~/textstats"]
    shutil.copytree(PROJECT, scratch.repo, dirs_exist_ok=True)
    (scratch.here / "bin/python3").symlink_to(sys.executable)
    # The slow agent works until it has been adopted, and not for a minute.
    agent, adopted = scratch.repo / "agent.sh", shlex.quote(str(scratch.here / "go"))
    agent.write_text(agent.read_text().replace("sleep 60", f"until [ -e {adopted} ]; do sleep 0.05; done"))

    def started(**wanted):
        events = (it["data"] for it in scratch.records("agent.started"))
        return any(it["task"] == "longest" and wanted.items() <= it.items() for it in events)

    code = None
    for command, shown in typed[2:]:
        if command.startswith("bernstein "):
            running = scratch.launch(*shlex.split(command)[1:])
            if "adopted its agent" in shown:
                scratch.until(lambda: started(adopted=True))
                scratch.go()
            done = running.finish(expect=3 if ": blocked: " in shown else 0)
            code, printed = done.code, done.out + done.err
        elif command.startswith("kill "):
            scratch.until(started)
            printed = scratch.sh(command)
            scratch.until(lambda: scratch.cli("status", "--json").report["state"] != "running")
        else:
            printed = scratch.sh(f"(exit {code or 0}); {command}")

        assert not steady(shown) - steady(printed), f"$ {command}\n{printed}"
        assert "...\n" in shown or steady(shown) == steady(printed), f"$ {command}\n{printed}"
