"""Code that ends the test runner with 0 has not passed the tests."""

import shutil
import sys

import pytest

from bernstein.gates.early_exit import WHOLE_RUN, without_result

UNITTEST = {
    "app.py": "",
    "test_app.py": "import app, unittest\nclass T(unittest.TestCase):\n def test(self): assert app\n",
}
NODE = {"app.js": "", "test/app.test.js": "require('../app'); require('node:test')('it', () => {})\n"}


def start(scratch, files, command):
    gates = {"tests": True, "test_command": command}
    scratch.init(
        files, quality_gates=gates, review={"mode": "off"}, worktree_setup={"install": False}, max_retries=0
    )


@pytest.mark.parametrize(
    ("files", "command", "exits", "helper"),
    [
        (UNITTEST, f"{sys.executable} -Bm unittest", "echo 'import os; os._exit(0)' >app.py", "helper.py"),
        pytest.param(
            *(NODE, "node --test", "echo 'process.exit(0)' >app.js", "test/helper.js"),
            marks=pytest.mark.skipif(not shutil.which("node", path="/usr/bin"), reason="needs node"),
        ),
    ],
)
def test_an_exit_in_the_source_does_not_land(scratch, files, command, exits, helper):
    start(scratch, files, command)
    scratch.task("exits", exits)
    scratch.task("sound", f"echo 'x = 1' >{helper}")
    assert "gave no result" in scratch.run(expect=3).task("exits")["reason"]
    assert scratch.landed() == ["sound"]


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin"), reason="needs node")
def test_a_new_file_is_not_taken_for_its_namesake_in_another_package(scratch):
    files = {f"{it}/{path}": text for it in "ab" for path, text in NODE.items()}
    start(scratch, files | {"b/test/rig.js": ""}, "cd a && node --test")
    scratch.task("helper", "echo 'x = 1' >a/test/rig.js")
    scratch.run()


def test_an_exit_in_the_source_does_not_make_a_signal_hold(scratch):
    scratch.init(UNITTEST | {"app.py": "assert False\n"}, worktree_setup={"install": False}, max_retries=0)
    signals = [{"type": "test_passes", "value": f"{sys.executable} -Bm unittest"}]
    scratch.task("a", "echo 'import os; os._exit(0)' >app.py", signals=signals)
    assert "gave no result" in scratch.run(expect=3).task("a")["reason"]


def test_a_runner_that_never_prints_a_result_is_tried_on_the_target_once(scratch):
    start(scratch, UNITTEST, 'echo >>"$HERE/runs" pytest')
    scratch.task("a", "touch a")
    scratch.task("b", "touch b", after="a")
    scratch.run()
    assert scratch.sh("wc -l <../runs") == "3"


@pytest.mark.parametrize(
    ("command", "output", "silent"),
    [
        ("pytest", "collected 3 items\n\ntest_a.py .", True),
        ("bash /tmp/pytest-1/mocha/gate.sh", "", False),
        ("pytest -qq", "...      [100%]", False),
        ("pytest", "== 2 skipped in 0.01s ==", False),
        ("npm test", "> app@1.0.0 test\n> jest\n", True),
        ("npm test", "> app@1.0.0 test\n> node check.js\n", False),
        ("cargo test", "running 2 tests\n\nrunning 0 tests\ntest result: ok. 0 passed; 0 failed", True),
        ("cargo test", "running 1 test\ntest a ... ok\ntest result: ok. 1 passed; 0 failed", False),
    ],
)
def test_which_output_lacks_a_result(command, output, silent):
    assert without_result(command, output) == ({WHOLE_RUN} if silent else set())
