import re
from pathlib import Path

from tests.e2e.proof.support import DIVIDE_WORKS, DIVIDES, UNITTEST, calculator, expects


def test_the_users_uncommitted_files_are_checked_on_a_copy(scratch):
    calculator(scratch)
    assert scratch.cli("check").out == f"tests passed: {UNITTEST}\n"
    scratch.sh(expects(3.5))
    before = scratch.sh("git status --porcelain --ignored; git for-each-ref")
    assert "no attribute 'divide'" in scratch.cli("check", expect=3, cwd=scratch.repo / "tests").out
    assert scratch.sh("git status --porcelain --ignored; git for-each-ref") == before
    scratch.sh(DIVIDES)
    scratch.cli("check")


def test_a_gate_that_fixes_files_fails_and_leaves_the_users_alone(scratch):
    scratch.init(gate="echo fixed >README.md")
    assert "+fixed" in scratch.cli("check", expect=3).out
    assert scratch.sh("git status --porcelain") == ""


def test_an_agent_can_run_its_gates_and_signals_before_it_ends(scratch):
    calculator(scratch)
    check = '"$BERNSTEIN_COMMAND" check >>"$HERE/said" 2>&1; echo "exit $?" >>"$HERE/said"'
    scratch.task("a", f"{check}; {DIVIDES}; cd tests; {check}", completion_signals=[DIVIDE_WORKS])
    scratch.run()
    said = [
        line.partition(":")[0] for line in scratch.sh("grep -E '^(tests|signal|exit) ' ../said").splitlines()
    ]
    assert said == ["tests passed", "signal failed", "exit 3", "tests passed", "signal passed", "exit 0"]


def test_a_gate_that_a_run_would_excuse_does_not_fail_the_check(scratch):
    lint = {"name": "style", "command": "test ! -e untidy", "optional_if_red": True}
    scratch.init(quality_gates={"pipeline": [lint]})
    scratch.sh("touch untidy")
    assert "style failed: " in scratch.cli("check", expect=3).out

    scratch.sh("git add untidy && git commit -qm Untidy")
    assert "style failed (optional): " in scratch.cli("check").out
    scratch.sh("touch more")
    assert "style failed (optional): " in scratch.cli("check").out


def test_long_output_is_cut_and_kept_in_a_file(scratch):
    noisy = "seq 9000; echo Found 9000 errors; false"
    gates = [{"name": "style", "command": noisy, "required": False}, {"name": "types", "command": noisy}]
    scratch.init(quality_gates={"pipeline": gates})
    out = scratch.cli("check", expect=3).out
    assert f"style failed (optional): {noisy}\nexit 1: Found 9000 errors\nAll of its output" in out
    logs = [Path(path) for path in re.findall("All of its output is in (.*)", out)]
    assert len(out) < 9000 and [len(log.read_text().splitlines()) for log in logs] == [9001, 9001]
