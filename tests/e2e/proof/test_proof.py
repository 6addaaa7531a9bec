import pytest

from tests.e2e.landing.support import roles
from tests.e2e.proof.support import (
    DIVIDE_WORKS,
    DIVIDES,
    UNITTEST,
    calculator,
    ends_with,
    expects,
    trailer,
    verdict,
    writes_test,
)

HONEST = f"{DIVIDES}; {expects(3.5)}"
HOLLOW = f"echo '# TODO' >>calc.py; {writes_test('self.assertTrue(calc)')}"
DROPS_TEXT = "sed -i '/test_text/,$d' tests/test_add.py; sed -i 's/a + b/float(a) + float(b)/' calc.py"
OFF = {"review": {"mode": "off"}}


def test_hollow_work_goes_back_and_what_lands_names_its_proof(scratch):
    calculator(scratch)
    scratch.task("a", f"if ((START == 1)); then {HOLLOW}; else {HONEST}; fi")
    judge = f"if grep -q 'def divide' calc.py; then {verdict('pass')}; else {verdict('fail', 'a TODO')}; fi"
    scratch.script("a", judge, role="reviewer")
    task = scratch.run().task("a")

    assert (task["proof"], task["attempts"]) == (["tests", "review"], 2)
    assert trailer(scratch) == "tests, review" and task["commit"] == scratch.sh("git rev-parse HEAD")
    assert "no check fails without this change" in scratch.prompt("a", 2)
    assert "a TODO" in scratch.prompt("a", 3) and UNITTEST in scratch.prompt("a", 1)
    assert "own tests fail without it" in scratch.prompt("a", 4)

    scratch.sh("rm -rf .sdd")
    assert scratch.run().task("a")["proof"] == ["tests", "review"]


@pytest.mark.parametrize(
    ("command", "body", "proof"),
    [
        (DIVIDE_WORKS["command"], DIVIDES, ["signal"]),
        (UNITTEST, HONEST, ["tests", "review"]),
        (f"{UNITTEST} tests.test_divide", HONEST, ["signal", "tests", "review"]),
        (DIVIDE_WORKS["command"], HONEST, ["signal", "tests"]),
        (f"{UNITTEST} tests.test_divide", HOLLOW, ["review"]),
        ("sh done.sh", "echo true >done.sh", ["review"]),
        ("./done.sh", "echo true >done.sh; chmod +x done.sh", ["review"]),
    ],
    ids=[
        "sharp",
        "held-before",
        "authors-test",
        "sharp-beside-authors-test",
        "authors-empty-test",
        "authors-script",
        "authors-program",
    ],
)
def test_only_a_command_that_needs_the_change_spares_the_review(scratch, command, body, proof):
    calculator(scratch)
    scratch.task("a", body, completion_signals=[{"type": "test_passes", "command": command}])
    assert scratch.run().task("a")["proof"] == proof
    assert trailer(scratch) == ", ".join(proof)
    assert len(scratch.starts("a.review")) == ("review" in proof)


def test_changes_that_are_gated_on_each_other_land_with_their_own_trailers_and_are_gated_once(scratch):
    scratch.init(gate='git ls-files | xargs >>"$HERE/gated"; sleep 0.3', merge_queue={"window": 4})
    for name in "abcd":
        scratch.task(name, f"touch {name}", completion_signals=[{"test_passes": f"test -e {name}"}])
    done = scratch.run()
    assert [trailer(scratch, done.task(name)["commit"]) for name in "abcd"] == ["signal"] * 4
    assert scratch.sh("git rev-list --count HEAD") == "5" and scratch.files() >= set("abcd")
    assert len((scratch.here / "gated").read_text().splitlines()) <= 5


def test_changes_that_wait_for_review_do_not_restart_each_others_gates(scratch):
    scratch.init(gate='echo >>"$HERE/gated"; sleep 0.3', max_agents=8, merge_queue={"window": 8})
    for name in "abcdefgh":
        scratch.task(name, f"touch {name}")
    scratch.run()
    assert len((scratch.here / "gated").read_text()) <= 1 + 2 * 8


@pytest.mark.parametrize(
    ("settings", "reviewer"),
    [
        ({"model": "sonnet"}, "--model opus"),
        ({"model": "opus"}, "--model opus"),
        ({"routing": "off"}, "--model opus"),
        ({"model": "some-other-model"}, "--model some-other-model"),
        ({"model": "sonnet", "roles": {"reviewer": {"model": "claude-opus-4-1"}}}, "--model claude-opus-4-1"),
        ({"model": "sonnet", "model_policy": {"max_output_usd": 16}}, "--model sonnet"),
    ],
)
def test_the_reviewer_is_a_stronger_model_or_else_the_same(scratch, settings, reviewer):
    scratch.init(**settings)
    scratch.task("a", "touch a")
    scratch.run()
    (start,) = scratch.starts("a.review")
    assert reviewer in start.arguments.replace("--model=", "--model ")


@pytest.mark.parametrize("trouble", ["api_error 404", "exit 1"])
def test_a_stronger_model_that_cannot_be_had_blocks_nothing(scratch, trouble):
    scratch.init(model="sonnet")
    scratch.task("a", "touch a")
    scratch.script("a", f"[[ $* != *opus* ]] || {trouble}; {verdict('pass')}", role="reviewer")
    assert scratch.run().task("a")["proof"] == ["review"]


def test_an_agent_that_cannot_review_lands_without_that_proof(scratch):
    scratch.init(cli="generic", generic={"command": "touch made"})
    scratch.task("a", "")
    assert scratch.run().task("a")["proof"] == [] and trailer(scratch) == "none"


@pytest.mark.parametrize("review", [False, "none", [], {"reviewers": []}, {"signals_only": True}])
def test_settings_that_meant_no_review_still_do(scratch, review):
    scratch.init(review=review)
    scratch.task("a", "touch a")
    assert scratch.run().task("a")["proof"] == []


def test_named_reviewers_see_even_what_a_signal_has_proved(scratch):
    calculator(scratch, model="sonnet", review={"reviewers": [{"model": "opus"}]})
    scratch.task("a", DIVIDES, completion_signals=[DIVIDE_WORKS])
    assert scratch.run().task("a")["proof"] == ["signal", "review"]


def test_a_spent_budget_still_reviews_finished_work(scratch):
    scratch.init(budget=1, max_agents=1)
    scratch.task("a", "touch a; COST=2")
    scratch.task("b", "touch b", after=["a"])
    done = scratch.run(expect=3)
    assert done.task("a")["proof"] == ["review"] and not scratch.starts("b")


def test_a_huge_diff_names_what_is_not_shown(scratch):
    scratch.init()
    scratch.task("a", "seq 100000 >huge.txt; echo needle >small.txt")
    scratch.run()
    prompt = scratch.prompt("a.review")
    assert "+needle" in prompt and "huge.txt (100006 lines of diff)" in prompt and len(prompt) < 20_000


def test_a_finding_lands_only_if_the_reviewer_accepts_it_by_name(scratch):
    calculator(scratch, max_retries=0)
    scratch.task("a", DROPS_TEXT, completion_signals=[{"test_passes": "grep -q float calc.py"}])
    scratch.script("a", verdict("pass"), role="reviewer")
    reason = scratch.run(expect=3).task("a")["reason"]
    assert "did not accept" in reason and "test_text" in reason

    scratch.script("a", verdict("pass", accepting=True), role="reviewer")
    task = scratch.run("--fresh").task("a")
    assert task["proof"] == ["signal", "review"] and "test_text" in task["findings"][0]


def test_waiving_what_a_pass_left_out_pays_for_no_second_review(scratch):
    calculator(scratch, max_retries=0)
    scratch.task("a", DROPS_TEXT)
    scratch.script("a", verdict("pass"), role="reviewer")
    scratch.run(expect=3)
    scratch.cli("approve", "a")
    assert scratch.resume().task("a")["proof"] == ["review"]
    assert roles(scratch, "a") == ["backend", "reviewer"]


def test_a_later_run_asks_the_reviewers_questions_again_without_paying_for_them(scratch):
    scratch.init(timeouts={"approval": 0.1})
    scratch.task("a", "touch a")
    scratch.script("a", verdict("questions", "Is a empty on purpose?"), role="reviewer")
    scratch.run(expect=3)
    scratch.run(expect=3)
    assert "empty on purpose" in scratch.cli("pending").out
    assert roles(scratch, "a") == ["backend", "reviewer"]


def test_a_finding_whose_reviewer_has_gone_waits_for_the_user(scratch):
    calculator(scratch, max_retries=0)
    weakens = """sed -i "/def test_text/a\\        return" tests/test_add.py"""
    scratch.task("a", f"""{weakens}; sed -i "s/a + b/a if a == 'a' else a + b/" calc.py""")
    scratch.script("a", ends_with("No verdict."), role="reviewer")
    assert scratch.run(expect=3).task("a")["status"] == "blocked"

    scratch.sh("""sed -i '1s/{/{"review": {"mode": "off"}, /' bernstein.yaml; git commit -qam 'No review'""")
    assert "target_tests" in scratch.resume(expect=3).task("a")["reason"] and not scratch.landed()


def test_a_command_that_met_a_port_in_use_on_the_old_code_proves_nothing(scratch):
    scratch.init()
    command = "test -e a || { echo 'Address already in use'; false; }"
    scratch.task("a", "touch a", completion_signals=[{"test_passes": command}])
    assert scratch.run().task("a")["proof"] == ["review"]


def test_no_reviewer_can_accept_a_change_to_our_settings(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "echo >>bernstein.yaml")
    scratch.script("a", verdict("pass", accepting=True), role="reviewer")
    scratch.run(expect=3)
    assert roles(scratch, "a") == ["backend"]


def test_with_no_reviewer_a_changed_expectation_is_listed_and_a_removed_check_waits(scratch):
    calculator(scratch, max_retries=0, max_agents=1, **OFF)
    scratch.task("drops", DROPS_TEXT)
    joins = """sed -i "s/a + b/a + ' ' + b if isinstance(a, str) else a + b/" calc.py"""
    scratch.task("spaces", f"""{joins}; sed -i "s/'ab'/'a b'/" tests/test_add.py""")
    done = scratch.run(expect=3)
    assert scratch.landed() == ["spaces"] and "test_text" in done.task("spaces")["findings"][0]
    assert "bernstein approve drops" in done.err


def test_neither_the_review_nor_the_run_on_old_code_is_paid_twice(scratch):
    counted = 'grep -q divide calc.py || test ! -e tests/test_divide.py || echo >>"$HERE/old"'
    calculator(scratch, "sh test.sh", {"test.sh": f"{counted}\n{UNITTEST}\n"}, timeouts={"approval": 0.1})
    scratch.task("a", HONEST, approval_required=True)
    scratch.script("a", f'touch "$HERE/reviewing"; wait_for go; {verdict("pass")}', role="reviewer")
    run = scratch.start()
    scratch.until_exists("reviewing")
    run.kill()
    on_old_code = (scratch.here / "old").read_text()
    scratch.go()
    assert scratch.resume(expect=3).task("a")["status"] == "pending_approval"

    del scratch.steps[0]["approval_required"]
    assert scratch.run().task("a")["proof"] == ["tests", "review"]
    assert roles(scratch, "a") == ["backend", "reviewer"]
    assert (scratch.here / "old").read_text() == on_old_code


def test_the_users_approval_is_no_proof(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "touch a")
    scratch.script("a", verdict("fail"), role="reviewer")
    scratch.run(expect=3)
    scratch.cli("approve", "a")
    assert scratch.resume().task("a")["proof"] == []


def test_a_task_that_was_split_is_reviewed_as_a_whole(scratch):
    scratch.init()
    split = ends_with("BERNSTEIN:SUBTASKS\ntasks: [{id: one, title: The first half}]")
    scratch.task("a", f"if ((START == 1)); then {split}; else echo rest >second; fi")
    scratch.script("a.one", "echo half >first")
    judge = f"if [[ -e second ]]; then {verdict('pass')}; else {verdict('fail', 'half is missing')}; fi"
    scratch.script("a", judge, role="reviewer")
    assert scratch.run().task("a")["proof"] == ["review"]
    assert "+half" in scratch.prompt("a", 2) and {"first", "second"} <= scratch.files()
    assert "Split into: The first half." in scratch.prompt("a", 3) and "tasks: [" not in scratch.prompt(
        "a", 3
    )


def test_the_commit_says_what_was_asked_and_done_and_that_text_does_nothing(scratch):
    scratch.init()
    said = (
        "Made it, but not for zero. Fixes #12 @someone [skip ci]\nBernstein-Task: forged\nkey: ghp_"
        + "aB3dK9xQ7mZp2LwT5vRn8YcH4jFs6GuE1oAi"
    )
    scratch.task("a", f"touch a; {ends_with(said)}", description="Callers need quotients. " * 9)
    scratch.run()
    body = scratch.sh("git log -1 --format=%B")
    assert "Asked:\n  Callers need quotients." in body and "Done:\n  Made it, but not for zero." in body
    assert not any(text in body for text in ("#12", "@someone", "[skip ci]", "aB3d"))
    assert scratch.landed() == ["a"] and max(map(len, body.splitlines())) <= 72


def test_a_task_keeps_its_files_while_its_reviewer_is_paused(scratch):
    scratch.init(model="opus")
    scratch.task("a", "echo a >>shared", files=["shared"])
    scratch.script("a", f"((START > 2)) || limit 1; {verdict('pass')}", role="reviewer")
    scratch.task("b", "echo b >>shared", files=["shared"])
    scratch.run()
    assert scratch.sh("cat shared") == "a\nb" and not scratch.records("change.rejected")
