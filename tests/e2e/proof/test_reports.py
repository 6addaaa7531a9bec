import json

from tests.e2e.proof.support import DIVIDES, calculator, ends_with, expects, trailer, verdict


def test_every_account_of_a_run_has_the_proof_and_the_unproven_come_first(scratch):
    calculator(scratch, review="off")
    scratch.task("proven", f"{DIVIDES}; {expects(3.5)}")
    scratch.task("bare", "touch bare")
    scratch.task(
        "asks",
        ends_with("BERNSTEIN:UNCHANGED It is in calc.py."),
        completion_signals=[{"path_exists": "calc.py"}],
    )
    done = scratch.run()

    for text in (scratch.cli("status").out, scratch.cli("recap").out, scratch.cli("recap", "--markdown").out):
        assert (
            text.index("bare") < text.index("proven ") and "unproven" in text and "It is in calc.py." in text
        )
    assert (
        "bernstein diff bare" in done.err
        and "asks: needs no change" in done.err
        and "own_tests (" not in done.err
    )
    receipt = json.loads(scratch.cli("verify", done.report["receipt"], "--json").out)["receipt"]
    assert {it["id"]: it["proof"] for it in receipt["tasks"]} == {"proven": ["tests"], "bare": [], "asks": []}
    assert "changed nothing" in scratch.cli("diff", "asks", expect=1).err


def test_the_findings_of_one_file_share_a_line(scratch):
    calculator(scratch, command="true")
    scratch.task("a", "rm tests/test_add.py")
    scratch.script("a", verdict("pass", accepting=True), role="reviewer")
    done = scratch.run()
    assert len(done.task("a")["findings"]) == 2
    assert done.err.count("with a finding: tests/test_add.py") == 1 and "(and 1 more there)" in done.err


def test_the_estimate_counts_attempts_and_reviews_apart(scratch):
    scratch.init()
    scratch.task("a", "touch a; COST=2")
    scratch.script("a", f"COST=1; {verdict('pass')}", role="reviewer")
    assert "$0.75" in scratch.cli("run", scratch.plan(), "--dry-run").out
    scratch.run()
    assert "$3.00" in scratch.cli("run", scratch.plan(), "--dry-run", "--fresh").out


def test_work_that_landed_on_another_branch_keeps_its_proof_and_is_not_reviewed_again(scratch):
    calculator(scratch)
    scratch.task("a", f"{DIVIDES}; {expects(3.5)}; {ends_with('It divides.')}")
    scratch.run("--target", "aside")
    scratch.run()
    assert (trailer(scratch), len(scratch.starts("a.review"))) == ("tests, review", 1)
    assert "It divides." in scratch.sh("git log -1 --format=%b")
