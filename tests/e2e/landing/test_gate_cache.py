"""A gate runs only when its result could differ, and always then."""

import json

from tests.e2e.landing.support import statuses

SUITE = """import os, unittest
def note(name):
    with open(os.environ["HERE"] + "/ran", "a") as file:
        print(name, *sorted(it for it in os.listdir() if it.endswith(".txt")), file=file)
class Suite(unittest.TestCase):
    def test_first(self):
        note("first")
        Suite.is_dirty = os.path.exists("leak.txt")
    def test_second(self):
        note("second")
        self.assertFalse(os.path.exists("bad.txt") or getattr(Suite, "is_dirty", False))
"""


def runs(scratch):
    """Since the last time that it was asked."""
    return sorted(scratch.sh("touch ../ran; cat ../ran; : >../ran").splitlines())


def test_failed_tests_alone_confirm_a_failure_and_never_clear_one(scratch):
    gates = {"tests": True, "test_command": "python3 -m unittest"}
    scratch.init({"test_it.py": SUITE}, quality_gates=gates, max_retries=0, merge_queue={"window": 1})
    scratch.task("bad", "touch bad.txt")
    scratch.task("leak", "touch leak.txt")
    assert statuses(scratch.run(expect=3)) == {"bad": "failed", "leak": "failed"}
    ran = runs(scratch)
    assert [ran.count(f"{test} {name}.txt") for name in ("bad", "leak") for test in ("first", "second")] == [
        1,
        2,
        2,
        3,
    ]


def test_a_users_gate_runs_although_its_package_is_not_there(scratch):
    gate = {"name": "e2e", "command": "test -e packages/a/package.json", "package": "packages/a"}
    scratch.init(
        {"package.json": '{"workspaces": ["packages/*"]}', "packages/a/package.json": "{}"},
        quality_gates={"pipeline": [gate]},
        worktree_setup={"install": False},
        max_retries=0,
    )
    scratch.task("rename", "mv packages/a packages/api")
    assert "e2e failed" in scratch.run(expect=3).task("rename")["reason"]


def test_a_packages_gate_sees_what_set_up_generates_from_another_package(scratch):
    gate = {"name": "b", "command": "grep old packages/b/client", "package": "packages/b"}
    files = {f"packages/{it}/package.json": "{}" for it in "ab"} | {"packages/a/schema": "old"}
    scratch.init(
        files | {"package.json": '{"workspaces": ["packages/*"]}'},
        quality_gates={"pipeline": [gate]},
        worktree_setup={"install": False, "setup_command": "cd packages; cp */schema b/client"},
        max_retries=0,
    )
    scratch.task("a", "touch notes")
    scratch.task("schema", "echo new >packages/a/schema", after="a")
    assert "b failed" in scratch.run(expect=3).task("schema")["reason"]


def test_a_pass_is_kept_until_something_that_it_rests_on_changes(scratch):
    scratch.sh("mkdir ../common ../other ../tools; touch ../common/rule.sh ../tools/more.sh")
    scratch.sh("echo '. $HERE/tools/more.sh' >../tools/check.sh")
    command = f'echo api >>"$HERE/ran"; sh api/test.sh && sh {scratch.here}/tools/check.sh'
    scratch.init(
        {
            "api/test.sh": ". ../common/rule.sh; test ! -e api/bad\n",
            "api/README.md": "",
            ".gitignore": ".env\n",
            ".env": "",
        },
        quality_gates={"pipeline": [{"name": "api", "command": command, "inputs": ["api", "!**/*.md"]}]},
        worktree_setup={"copy_files": [".env"]},
        review={"mode": "off"},
        max_retries=0,
    )
    passes, numbers = scratch.repo / ".sdd/runtime/gate-passes", iter(range(100))

    def gate_runs(after=":", work="echo $RANDOM >>api/README.md", expect=0):
        scratch.sh(after)
        scratch.steps.clear()
        scratch.task(f"t{next(numbers)}", work)
        scratch.run(expect=expect)
        return len(runs(scratch))

    assert gate_runs() == 1
    assert gate_runs("touch ../other/file") == 0
    for changed in ("../common/rule.sh", "../tools/more.sh", "../bin/claude", ".env"):
        assert gate_runs(f"echo >>{changed}") == 1, changed
    assert gate_runs(work="touch .tool-versions") == 1
    scratch.env["MODE"] = "strict"
    assert gate_runs() == 1
    *_, began, _ = json.loads(passes.read_text().rpartition("\n")[2].partition(" ")[2])
    passes.write_bytes(
        passes.read_bytes().replace(str(began).encode(), str(began + 0.001).encode()) + b"\xff\0"
    )
    assert gate_runs() == 1
    # Twice with the change, and once without it, although that pass was kept.
    assert gate_runs(work="touch api/bad", expect=3) == 3
    scratch.cli("cleanup")
    assert not passes.exists()
