import json

import pytest

from tests.e2e.landing.support import KEEP_BOTH_SIDES, adds, hold, release, roles, statuses

REVIEWED = {"model": "sonnet", "review": {"reviewers": [{"model": "opus"}]}}
OLD_CONVERSATION = """CONVERSATION=old; emit '"type":"system","subtype":"init"'"""


def says(verdict, reason="as I said"):
    reply = json.dumps({"verdict": verdict, "reason": reason})
    return f"finish '{json.dumps(reply)[1:-1]}'"


def reviewed(scratch, name, review, body=None, **fields):
    scratch.task(name, body or f"echo try-$START >{name}.txt", **fields)
    scratch.script(name, review, role="reviewer")


def test_the_reviewer_is_fresh_read_only_and_sees_only_spec_diff_and_test_output(scratch):
    scratch.init(gate='echo "7 checks ran"; [[ ! -e a.txt ]] || echo >>"$HERE/gated"', **REVIEWED)
    body = f"{adds('a', 'hello')}; finish 'Trust me'"
    reviewed(scratch, "a", f"touch meddled; {says('pass')}", body, description="Greet the world.")
    done = scratch.run()

    prompt, reviewer = scratch.prompt("a", 2), scratch.starts("a")[1]
    assert all(text in prompt for text in ("Greet the world.", "+hello", "7 checks ran"))
    assert "Trust me" not in prompt
    assert reviewer.role == "reviewer"
    assert "opus" in reviewer.arguments
    assert "--resume" not in reviewer.arguments
    assert "acceptEdits" not in reviewer.arguments
    assert "meddled" not in scratch.files()
    assert scratch.sh("wc -l <../gated") == "1"
    assert (done.task("a")["attempts"], done.task("a")["cost_usd"]) == (1, 0.02)


def test_only_a_readable_pass_from_a_fresh_conversation_lets_a_change_land(scratch):
    scratch.init(gate="[[ ! -e red.txt ]]", **REVIEWED)
    reviewed(
        scratch,
        "mends",
        f"if grep -q try-1 mends.txt; then {says('fail', 'name it')}; else {says('pass')}; fi",
    )
    reviewed(scratch, "fails", says("fail", "wrong idea"))
    reviewed(scratch, "mumbles", "finish 'Looks good to me, pass'")
    reviewed(scratch, "dies", "exit 1")
    reviewed(
        scratch, "reused", f"{OLD_CONVERSATION}; {says('pass')}", f"{OLD_CONVERSATION}; {adds('reused')}"
    )
    reviewed(scratch, "red", says("pass"))
    done = scratch.run(expect=3)

    assert scratch.landed() == ["mends"]
    assert "name it" in scratch.prompt("mends", 3)
    assert roles(scratch, "mends").count("reviewer") == 2
    assert (done.task("fails")["status"], done.task("fails")["attempts"]) == ("failed", 2)
    assert "wrong idea" in done.task("fails")["reason"]
    assert "no readable verdict" in done.task("mumbles")["reason"]
    assert "FreshContextViolation" in done.task("reused")["reason"]
    for name in ("mumbles", "dies", "reused"):
        assert (done.task(name)["status"], done.task(name)["attempts"]) == ("blocked", 1)
    assert "reviewer" not in roles(scratch, "red")

    for name in ("mumbles", "dies", "reused"):
        scratch.script(name, says("pass"), role="reviewer")
    scratch.cli("approve", "fails")
    done = scratch.resume(expect=3)
    assert set(scratch.landed()) == {"mends", "fails", "mumbles", "dies", "reused"}
    assert done.task("mumbles")["attempts"] == 1


def test_questions_wait_for_approve_or_reject_while_other_tasks_land(scratch):
    scratch.init(**REVIEWED)
    asks = says("questions", "is this wanted?")
    reviewed(scratch, "yes", asks)
    reviewed(scratch, "no", asks)
    reviewed(scratch, "again", f"if ((START == 2)); then {asks}; else {says('pass')}; fi")
    reviewed(scratch, "other", says("pass"))
    run = scratch.start()
    scratch.until(lambda: all(scratch.reached(name, "pending_approval") for name in ("yes", "no", "again")))
    scratch.until(lambda: scratch.reached("other", "closed"))
    assert scratch.landed() == ["other"]

    scratch.cli("approve", "yes")
    scratch.cli("reject", "no")
    scratch.cli("reject", "again", "-m", "use a table")
    done = run.finish(3)
    assert statuses(done) == {"yes": "closed", "no": "failed", "again": "closed", "other": "closed"}
    assert "use a table" in scratch.prompt("again", 3)
    assert "is this wanted?" in done.err
    assert "yes: waits for `bernstein approve " in done.err


def test_a_question_that_nobody_answers_ends_the_run_and_can_be_answered_later(scratch):
    scratch.init(timeouts={"approval": 0.1}, **REVIEWED)
    reviewed(scratch, "a", says("questions"))
    done = scratch.run(expect=3)
    assert done.task("a")["status"] == "pending_approval" and "bernstein approve a" in done.err
    scratch.cli("approve", "a")
    scratch.resume()
    assert scratch.landed() == ["a"] and len(scratch.starts("a")) == 2


@pytest.mark.parametrize(
    ("review", "is_reviewed"),
    [("{mode: always}", True), ("{mode: auto}", True), ("{mode: off, reviewers: [{model: opus}]}", False)],
)
def test_the_mode_says_whether_a_change_is_reviewed(scratch, review, is_reviewed):
    scratch.init({"bernstein.yaml": f"cli: claude\nreview: {review}\n"})
    reviewed(scratch, "a", says("pass"))
    scratch.run()
    assert ("reviewer" in roles(scratch, "a")) == is_reviewed


def test_a_resolved_conflict_is_reviewed_again(scratch):
    scratch.init({"shared": ""}, **REVIEWED)
    hold(scratch, "a", "echo apples >shared")
    scratch.script("a", says("pass"), role="reviewer")
    reviewed(scratch, "b", f'touch "$HERE/reviewing"; wait_for go; {says("pass")}', "echo pears >shared")
    scratch.script("b", KEEP_BOTH_SIDES, role="resolver")
    run = scratch.start()
    scratch.until_exists("reviewing")
    release(scratch, "a", until="closed")
    scratch.go()
    run.finish()
    assert roles(scratch, "b")[1:] == ["reviewer", "resolver", "reviewer"]


@pytest.mark.parametrize(
    ("reviewers", "complaint"),
    [(["claude-sonnet-4-6"], "the model that writes it"), (["opus", "haiku"], "another provider")],
    ids=["same-model", "same-provider"],
)
def test_a_reviewer_that_is_not_independent_is_a_configuration_error(scratch, reviewers, complaint):
    scratch.init(model="sonnet", review={"reviewers": [{"model": model} for model in reviewers]})
    scratch.task("a", adds("a"))
    assert complaint in scratch.run(expect=2).err
    assert scratch.starts("a") == []


def test_an_agents_default_model_does_not_review_itself(scratch):
    scratch.init(review={"reviewers": [{"model": "sonnet"}]}, routing="off")
    reviewed(scratch, "a", says("pass"))
    assert "is the model that wrote it" in scratch.run(expect=3).task("a")["reason"]
    assert "reviewer" not in roles(scratch, "a")


def test_a_second_reviewer_from_another_provider_must_agree(scratch):
    second = """if grep -q agreed; then v=pass; else v=fail; fi; printf '{"verdict": "%s", "reason": "second"}' $v"""
    review = {"reviewers": [{"model": "opus"}, {"cli": "generic"}]}
    scratch.init(model="sonnet", review=review, generic={"command": second}, max_retries=0)
    reviewed(scratch, "agreed", says("pass"))
    reviewed(scratch, "disputed", says("pass"))
    done = scratch.run(expect=3)
    assert scratch.landed() == ["agreed"]
    assert done.task("disputed")["reason"] == "the reviewer rejected it: second"


def test_llm_signals_get_a_reviewer_even_with_review_off(scratch):
    scratch.init(max_retries=0, review="off")
    reviewed(scratch, "a", says("pass"), completion_signals=[{"type": "llm_review", "value": "It is polite"}])
    reviewed(scratch, "b", says("fail"), completion_signals=[{"type": "llm_judge", "value": "It rhymes"}])
    reviewed(scratch, "plain", says("fail"))
    assert statuses(scratch.run(expect=3)) == {"a": "closed", "b": "failed", "plain": "closed"}
    assert "It is polite" in scratch.prompt("a", 2)
    assert "It rhymes" in scratch.prompt("b", 2)
    assert "reviewer" not in roles(scratch, "plain")
