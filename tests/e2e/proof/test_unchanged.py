import pytest

from tests.e2e.proof.support import UNITTEST, calculator, ends_with, verdict
from tests.scratch import QUIET

CLAIMS = ends_with("BERNSTEIN:UNCHANGED add() is in calc.py.")


@pytest.mark.parametrize("queue", [{}, {"deterministic": True}, {"batch": 4}])
def test_a_checked_answer_closes_the_task_frees_its_dependents_and_is_not_paid_again(scratch, queue):
    calculator(scratch, merge_queue=queue)
    scratch.task("a", CLAIMS, title="Where is add()?")
    scratch.task("b", "touch b", after=["a"])
    scratch.task("c", "touch c")
    task = scratch.run().task("a")

    assert (task["status"], task["commit"], task["proof"]) == ("closed", None, ["review"])
    assert task["answer"] == "add() is in calc.py." and sorted(scratch.landed()) == ["b", "c"]
    assert task["answer"] in scratch.prompt("a.review") and task["answer"] in scratch.prompt("b")
    again = scratch.run().task("a")
    assert (again["skipped"], again["answer"], len(scratch.starts("a"))) == (True, task["answer"], 1)
    scratch.cli("verify", scratch.run().report["receipt"])


def test_a_later_task_may_depend_on_one_that_needed_no_change(scratch):
    calculator(scratch)
    scratch.task("a", CLAIMS)
    scratch.run()
    scratch.script("b", "touch b")
    scratch.cli("add-task", "Do b", "--id", "b", "--depends-on", "a")
    scratch.cli("run", *QUIET)
    assert scratch.landed() == ["b"]


def test_a_claim_that_the_reviewer_rejects_costs_an_attempt(scratch):
    calculator(scratch)
    scratch.task("a", f"if ((START == 1)); then {CLAIMS}; else touch a; fi")
    scratch.script(
        "a", f"if [[ -e a ]]; then {verdict('pass')}; else {verdict('fail', 'it is not')}; fi", "reviewer"
    )
    task = scratch.run().task("a")
    assert (task["attempts"], task["answer"], scratch.landed()) == (2, None, ["a"])


@pytest.mark.parametrize(
    ("signals", "reason"),
    [
        ([{"path_exists": "calc.py"}], None),
        ([{"test_passes": "grep -q add calc.py"}], None),
        ([{"test_passes": "grep -q divide calc.py"}], "signal"),
        ([{"test_passes": UNITTEST}], "add() is in calc.py."),
        ([], "add() is in calc.py."),
    ],
)
def test_with_no_reviewer_only_a_signal_of_its_own_can_check_the_claim(scratch, signals, reason):
    calculator(scratch, review={"mode": "off"}, max_retries=0)
    scratch.task("a", CLAIMS, completion_signals=signals)
    task = scratch.run(expect=3 if reason else 0).task("a")
    assert reason in task["reason"] if reason else task["status"] == "closed"
    assert scratch.landed() == []


def test_a_bare_claim_fails_with_the_agents_last_words(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", ends_with("It is all there already."))
    assert "It is all there already." in scratch.run(expect=3).task("a")["reason"]


def test_ticking_its_own_box_is_no_work(scratch):
    scratch.init({"tasks.md": "- [ ] T001 Add divide()\n"}, max_retries=0)
    scratch.script("T001", "sed -i 's/\\[ \\]/[x]/' tasks.md")
    assert scratch.cli("run", "tasks.md", *QUIET, expect=3).task("T001")["failure"] == "no_change"


def test_entries_that_all_make_the_claim_are_reviewed_once(scratch):
    calculator(scratch)
    scratch.task("a", CLAIMS, attempts=2)
    assert scratch.run().task("a")["proof"] == ["review"]
    assert (len(scratch.starts("a")), len(scratch.starts("a.review"))) == (2, 1)


def test_a_rejected_claim_is_forgotten_once_the_task_is_split(scratch):
    calculator(scratch)
    splits = ends_with("BERNSTEIN:SUBTASKS\nsteps: [{id: b, title: Part}]")
    scratch.task("a", f"if ((START == 1)); then {CLAIMS}; else {splits}; fi")
    scratch.script("a.b", "echo needle >b")
    scratch.script("a", f"if [[ -e b ]]; then {verdict('pass')}; else {verdict('fail')}; fi", "reviewer")
    task = scratch.run().task("a")
    assert task["answer"] is None and "+needle" in scratch.prompt("a", 4)
