import pytest

from tests.e2e.landing.support import roles
from tests.e2e.proof.support import DIVIDES, UNITTEST, calculator, ends_with, expects, verdict, writes_test

DISPUTES = f"{DIVIDES}; {expects(3.5)}; {ends_with('BERNSTEIN:DISPUTE 7 / 2 is not 4')}"
FLOORS = DIVIDES.replace("/", "//")


def written(scratch):
    return scratch.sh("cat tests/test_divide.py")


def test_the_testers_tests_bind_the_author_and_land_in_its_commit(scratch):
    calculator(scratch, tests_first=True)
    scratch.script("a", f"{expects(3.5)}; echo 'divide = None' >>calc.py", role="tester")
    cheats = f"{FLOORS}; {expects(3)}"
    scratch.task(
        "a", f"if ((START == 2)); then {cheats}; else sed -i s,//,/, calc.py; rm tests/test_divide.py; fi"
    )
    task = scratch.run().task("a")

    assert roles(scratch, "a") == ["tester", "backend", "backend"] and task["attempts"] == 2
    assert "3.5" in written(scratch) and "None" not in scratch.sh("cat calc.py")
    assert task["proof"] == ["tests_first", "tests", "review"] and scratch.landed() == ["a"]
    assert "Do not do the task" in scratch.prompt("a", 1) and "tests/test_divide.py" in scratch.prompt("a", 2)
    assert scratch.sh("git for-each-ref refs/bernstein/work") == ""


@pytest.mark.parametrize(
    ("tester", "tries"),
    [
        (writes_test("self.assertTrue(calc)"), 2),
        ("touch notes.txt", 2),
        (ends_with("BERNSTEIN:UNCHANGED"), 1),
    ],
    ids=["passing-tests", "no-tests", "nothing-to-test"],
)
def test_tests_that_do_not_fail_on_the_target_prove_nothing_and_are_dropped(scratch, tester, tries):
    calculator(scratch)
    scratch.script("a", tester, role="tester")
    scratch.task("a", DIVIDES, tests_first=True)
    done = scratch.run()
    assert roles(scratch, "a") == ["tester"] * tries + ["backend"]
    assert (done.task("a")["proof"], done.task("a")["attempts"]) == (["review"], 1)
    assert "without tests written first" in done.err
    assert scratch.sh("git diff --name-only HEAD^") == "calc.py"


def test_every_entry_of_a_tournament_gets_the_same_tests(scratch):
    calculator(scratch)
    scratch.script("a", expects(3.5), role="tester")
    right, wrong = (
        f"{DIVIDES}; echo '# longer' >>calc.py; {ends_with('Right.')}",
        f"sleep 0.5; {FLOORS}; {expects(3)}",
    )
    scratch.task("a", f'if mkdir "$HERE/first"; then {right}; else {wrong}; fi', tests_first=True, attempts=2)
    assert "tests_first" in scratch.run().task("a")["proof"]
    assert roles(scratch, "a").count("tester") == 1 and "3.5" in written(scratch)
    assert "Right." in scratch.sh("git log -1 --format=%b")


def test_a_dispute_that_the_reviewer_accepts_lands_without_that_proof(scratch):
    calculator(scratch, tests_first=True)
    scratch.script("a", expects(4), role="tester")
    scratch.task("a", DISPUTES)
    scratch.script("a", verdict("pass", accepting=True), role="reviewer")
    task = scratch.run().task("a")
    assert task["proof"] == ["tests", "review"] and "7 / 2 is not 4" in task["findings"][0]
    assert "2), 4)" in scratch.prompt("a", 3) and "3.5" in written(scratch)


def test_a_dispute_that_is_turned_down_gives_the_tests_back(scratch):
    calculator(scratch, tests_first=True)
    scratch.script("a", expects(3), role="tester")
    scratch.task("a", f"if ((START == 2)); then {DISPUTES}; else sed -i s,/,//, calc.py; fi")
    scratch.script("a", verdict("pass"), role="reviewer")
    assert "tests_first" in scratch.run().task("a")["proof"]
    assert "2), 3)" in written(scratch)


def test_with_no_reviewer_a_dispute_is_a_card(scratch):
    calculator(scratch, tests_first=True, review={"mode": "off"}, timeouts={"approval": 0.1})
    scratch.script("a", expects(4), role="tester")
    scratch.task("a", DISPUTES)
    assert scratch.run(expect=3).task("a")["status"] == "pending_approval"
    assert "7 / 2 is not 4" in scratch.cli("pending").out
    scratch.cli("approve", "a")
    assert scratch.resume().task("a")["attempts"] == 1 and "3.5" in written(scratch)


def test_a_tester_is_paid_once_across_a_kill_and_a_later_run(scratch):
    calculator(scratch, tests_first=True, max_retries=0)
    scratch.script("a", f'touch "$HERE/testing"; wait_for go; {expects(3.5)}', role="tester")
    scratch.task("a", "exit 1")
    run = scratch.start()
    scratch.until_exists("testing")
    run.kill()
    scratch.go()
    scratch.resume(expect=3)
    scratch.script("a", DIVIDES)
    assert "tests_first" in scratch.run().task("a")["proof"]
    assert roles(scratch, "a") == ["tester", "backend", "backend"]


def test_a_tester_is_not_paid_again_after_a_hard_stop_while_its_tests_are_tried(scratch):
    waits = 'test ! -e tests/test_divide.py || test -e "$HERE/go" || { touch "$HERE/trying"; sleep 600; }'
    calculator(scratch, "sh test.sh", {"test.sh": f"{waits}\n{UNITTEST}\n"}, tests_first=True)
    scratch.script("a", expects(3.5), role="tester")
    scratch.task("a", DIVIDES)
    run = scratch.start()
    scratch.until_exists("trying")
    scratch.cli("stop", "--force")
    run.finish(None)
    scratch.go()
    assert "tests_first" in scratch.resume().task("a")["proof"]
    assert roles(scratch, "a") == ["tester", "backend"]
