"""The main scenarios on the code paths for macOS. tests/macos.py has the faults."""

import json
import shlex
import shutil
import sys

import psutil
import pytest

from bernstein.process.identity import Identity

PYTHON = shlex.quote(sys.executable)


@pytest.fixture(autouse=True)
def on_a_mac(scratch):
    long = scratch.here / "var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T"
    long.mkdir(parents=True)
    scratch.env |= {"SIMULATE_MACOS": "1", "TMPDIR": str(long)}


def waiting(name):
    return f'touch "$HERE/{name}.began"; wait_for go; echo {name} >{name}.txt'


def test_tasks_land_in_parallel_while_the_clock_is_corrected(scratch):
    socket = "import os, socket; socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/' + 'x' * 36)"
    scratch.init(gate=f'{PYTHON} -IS -c "{socket}" && rm "$TMPDIR"/xx*')
    scratch.task("a", waiting("a"))
    scratch.task("b", waiting("b") + '; echo "$DYLD_LIBRARY_PATH" >"$HERE/libraries"')
    scratch.env["DYLD_LIBRARY_PATH"] = "/opt/it's here/lib"

    running = scratch.start()
    scratch.until_exists("a.began", "b.began")
    scratch.go("clock-moved")
    scratch.go()
    done = running.finish()

    assert sorted(scratch.landed()) == ["a", "b"]
    assert [task["attempts"] for task in done.report["tasks"]] == [1, 1] and "flaky" not in done.err
    assert (scratch.here / "libraries").read_text() == "/opt/it's here/lib\n"
    assert (scratch.here / "full-syncs").exists()


def test_a_failed_gate_leads_to_a_retry_and_no_stray_is_left(scratch):
    scratch.init(gate="! grep -qs BROKEN a.txt")
    # The first shows its environment. The second, as one of Apple's own programs, shows only its output file.
    shutil.copy(shutil.which("sleep"), scratch.here / "bin/nap")
    strays = '(setsid nap 600 >/dev/null 2>&1 & echo $! >>"$HERE/strays"; setsid sleep 600 & echo $! >>"$HERE/strays")'
    scratch.task("a", f"{strays}; ((START > 1)) && echo fine >a.txt || echo BROKEN >a.txt")

    assert scratch.run().task("a")["attempts"] == 2 and scratch.landed() == ["a"]
    pids = [int(it) for it in (scratch.here / "strays").read_text().split()]
    assert len(pids) == 4 and not any(map(Identity.of, pids))


def test_agents_are_adopted_after_kill_9_also_from_an_adjusted_start_time(scratch):
    scratch.init()
    for name in "ab":
        scratch.task(name, waiting(name))
    running = scratch.start()
    scratch.until_exists("a.began", "b.began")
    running.kill()
    file = scratch.repo / ".sdd/runtime/jobs/b.1/job.json"
    record = json.loads(file.read_text())
    file.write_text(json.dumps(record | {"started": repr(psutil.Process(record["pid"]).create_time() + 1)}))
    scratch.go("clock-moved")

    resumed = scratch.start()
    scratch.until(lambda: (scratch.here / "logs/1.err").read_text().count("adopted its agent") == 2)
    scratch.go()
    resumed.finish()
    assert sorted(scratch.landed()) == ["a", "b"] and [len(scratch.starts(it)) for it in "ab"] == [1, 1]


def test_stop_ends_an_agent_with_its_children_and_keeps_its_work(scratch):
    scratch.init()
    first = (
        'echo half >half.txt; env -i setsid sleep 600 >/dev/null 2>&1 & echo $! >"$HERE/child"; '
        + waiting("a")
    )
    scratch.task("a", f"if ((START == 1)); then {first}; else echo a >a.txt; fi")
    running = scratch.start()
    scratch.until_exists("a.began")
    scratch.go("clock-moved")

    scratch.cli("stop", "--hard")
    running.finish(130)
    assert not Identity.of(scratch.starts("a")[0].pid) and not Identity.of(
        int((scratch.here / "child").read_text())
    )
    scratch.resume()
    assert scratch.files() >= {"half.txt", "a.txt"}


def test_ids_that_a_mac_would_take_for_one_are_refused(scratch):
    scratch.init()
    scratch.task("Fix", "touch a")
    scratch.write({".sdd/backlog/open/one.yaml": "id: FIX\ntitle: Fix it\n"})
    assert "'Fix' and 'FIX' differ only in case" in scratch.run(expect=2).err.replace('"', "'")
    scratch.task("fix", "touch b")
    assert "differ only in case" in scratch.cli("plan", "validate", scratch.plan(), expect=2).err
    assert not scratch.starts("Fix")


@pytest.mark.parametrize("command", ["run", "init", "demo"])
def test_an_old_git_is_named_as_the_cause(scratch, command):
    scratch.init()
    scratch.task("a", "touch a")
    scratch.sh("git rm -q bernstein.yaml && git commit -qm Bare")
    old = scratch.here / "bin/git"
    old.write_text(
        '#!/bin/sh\ncase "$*" in version) echo git version 2.34.1; exit ;;\n'
        "*--batch-command*|*--write-tree*) echo usage: git >&2; exit 129 ;; esac\n"
        f'exec {shutil.which("git")} "$@"\n'
    )
    old.chmod(0o755)

    said = scratch.cli(command, *[scratch.plan()] * (command == "run"), expect=1).err
    assert "needs git 2.38 or later" in said and "2.34.1" in said and "usage" not in said
