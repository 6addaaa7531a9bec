"""`autofix`. A fix is an ordinary run, so approvals, budgets and the model policy hold for it."""

import json

import pytest

from tests.delivery.journey import configure, connect, prompt_of, refusing_pushes, starts

ONCE = ("autofix", "--once")


@pytest.fixture
def red_pull(scratch, forge, cli):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")
    cli("run", scratch.plan(), "--merge", "pr")
    (pull,) = forge.pulls()
    forge.set_status(forge.tip(pull.head), "failure", "It wants a greeting")
    return pull


def test_a_fix_is_pushed_only_once_it_is_approved(scratch, forge, red_pull):
    configure(scratch, approvals={"landings": True})
    red = forge.tip(red_pull.head)

    def answer(verb, attempt, expect):
        task, fixing = f"fix-1-{attempt}-{red[:6]}", scratch.launch(*ONCE)
        scratch.until(lambda: scratch.reached(task, "pending_approval"))
        assert forge.tip(red_pull.head) == red
        scratch.cli(verb, task)
        return fixing.finish(expect).out

    assert "CI fix 1 of 3: nothing was pushed" in answer("reject", 1, expect=3)
    forge.say(red_pull.number, "maintainer", "/bernstein fix")
    assert "CI fix 2 of 3: pushed" in answer("approve", 2, expect=0)
    assert scratch.landed(forge.tip(red_pull.head)) == ["a", f"fix-1-2-{red[:6]}"]


def test_a_fix_that_nobody_answers_keeps_its_attempt_and_its_work(scratch, forge, cli, red_pull):
    configure(scratch, approvals={"landings": True}, timeouts={"approval": 1})
    task = f"fix-1-1-{forge.tip(red_pull.head)[:6]}"

    assert f"bernstein approve {task}" in cli(*ONCE, expect=3).out
    ((_, text),) = forge.comments(red_pull.number)
    assert "held up" in text
    paid_for, records = starts(scratch), scratch.records()
    assert f"bernstein approve {task}" in cli(*ONCE, expect=3).out and scratch.records() == records

    scratch.cli("approve", task)
    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out
    assert starts(scratch) == paid_for


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [("daily_budget", "$0.01", 3), ("model_policy", {"denied_providers": ["anthropic"]}, 2)],
)
def test_a_fix_that_may_not_start_says_so_once_and_keeps_its_attempt(
    scratch, forge, cli, red_pull, name, value, code
):
    configure(scratch, **{name: value})
    other = forge.add(title="", body=red_pull.body, head="main", base="main")

    said = cli(*ONCE, expect=code).out
    ((note, text),) = forge.comments(red_pull.number)
    assert name in said and f"{forge.page_of(other)} has no CI result yet" in said
    assert "held up" in text and name in text.replace("\\", "")
    before = forge.effects(), len(scratch.records())
    cli(*ONCE, expect=code)
    assert (forge.effects(), len(scratch.records())) == before and starts(scratch) == 1

    configure(scratch, **{name: None})
    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out
    assert [it for it, _ in forge.comments(red_pull.number)] == [note]


def test_an_attempt_that_was_held_until_ci_ran_again_does_not_count(scratch, forge, cli, red_pull):
    configure(scratch, daily_budget="$0.01")
    cli(*ONCE, expect=3)
    forge.set_status(forge.tip(red_pull.head), "pending")
    assert "waits for CI" in cli(*ONCE).out

    configure(scratch, daily_budget=None)
    forge.set_status(forge.tip(red_pull.head), "failure")
    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out


def test_the_budget_flag_ends_a_fix_before_its_retry(scratch, forge, cli, red_pull):
    configure(scratch, max_retries=3)
    scratch.script("round", "echo BROKEN >a.txt")

    assert "nothing was pushed" in cli(*ONCE, "--budget", "0.01", expect=3).out
    assert starts(scratch) == 2 and "budget" in forge.comments(red_pull.number)[0][1]


def test_a_fix_that_could_not_be_pushed_says_so_and_is_not_paid_for_again(scratch, forge, cli, red_pull):
    with refusing_pushes(forge):
        assert "That branch is protected" in cli(*ONCE, expect=1).out
    assert "That branch is protected" in forge.comments(red_pull.number)[0][1]

    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out and starts(scratch) == 2


def test_a_fix_goes_on_top_of_what_others_pushed_and_takes_nothing_else_along(scratch, forge, cli):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")
    cli("run", scratch.plan(), "--merge", "pr")
    (pull,) = forge.pulls()
    forge.add(title="", body=pull.body, head="main", base="main", author="stranger")
    assert "There is no pull request 2" in cli("autofix", "2", expect=2).err
    forge.set_status(
        first := forge.tip(pull.head), "failure", f"It printed {forge.environment['GITHUB_TOKEN']}"
    )
    scratch.write({".sdd/backlog/open/mine.yaml": "title: My own task"})

    scratch.script("round", "echo BROKEN >a.txt")
    assert "nothing was pushed" in cli("autofix", "--once", expect=3).out
    assert "given up on this commit" in cli("autofix", "--once", expect=3).out and starts(scratch) == 2

    theirs = scratch.sh(f"git commit-tree -m Theirs -p {first} {first}^{{tree}}")
    scratch.script(
        "round", f"echo fixed >a.txt; git -C '{forge.remote}' fetch -q '{scratch.repo}' theirs:{pull.head}"
    )
    scratch.sh(f"git branch theirs {theirs}")
    forge.say(pull.number, "maintainer", "/bernstein fix")
    forge.lose_answer_to = "POST .*/comments"
    assert "may have taken effect" in cli("autofix", "--once", expect=1).out
    assert "CI fix 2 of 3: pushed" in cli("autofix", "--once").out

    tip = forge.tip(pull.head)
    assert scratch.sh(f"git rev-parse {tip}^; git show {tip}:a.txt").split() == [theirs, "fixed"]
    assert (
        starts(scratch) == 3 and len(forge.comments(pull.number)) == 2 and "mine" not in scratch.landed(tip)
    )
    assert scratch.sh("grep -h 'It printed' ../prompts/fix-* | sort -u") == "It printed [REDACTED]"


def test_a_script_gets_one_line_for_each_pull_request_and_nothing_of_the_run(forge, cli, red_pull):
    done = cli(*ONCE, "--json")

    [result] = map(json.loads, done.out.splitlines())
    assert "pushed" in result["text"] and result["exit_code"] == 0 and "landed" in done.err
    assert (result["pull"]["number"], result["pull"]["url"]) == (red_pull.number, forge.page_of(red_pull))


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_a_cancelled_job_is_not_green_and_costs_nothing(scratch, forge, cli, red_pull):
    forge.set_status(forge.tip(red_pull.head), "cancelled", "The run was canceled by @maintainer.")
    assert "no verdict on tests (cancel" in cli(*ONCE, expect=3).out and starts(scratch) == 1


@pytest.mark.parametrize("is_fine_grained", [False, True])
def test_only_what_passed_is_green_on_github(scratch, forge, cli, red_pull, is_fine_grained):
    forge.is_fine_grained, tip = is_fine_grained, forge.tip(red_pull.head)
    for conclusion in ("action_required", "stale", "something_new"):
        forge.set_status(tip, conclusion)
        assert f"tests ({conclusion})" in cli(*ONCE, expect=3).out
    forge.set_status(tip, "pending")
    assert "waits for CI" in cli(*ONCE).out
    forge.set_status(tip, "success")
    assert "is green" in cli(*ONCE).out
    forge.unstarted = "startup_failure"
    assert "Deploy (startup_failure)" in cli(*ONCE, expect=3).out and starts(scratch) == 1


def test_a_job_that_ran_out_of_time_is_mended(scratch, forge, cli, red_pull):
    reason = "The job has exceeded the maximum execution time of 10m0s"
    forge.set_status(forge.tip(red_pull.head), "cancelled", reason)
    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out and reason in prompt_of(scratch, "fix")


def test_a_fine_grained_token_reads_jobs_and_misses_no_other_check(scratch, forge, cli, red_pull):
    forge.is_fine_grained = True
    assert "CI fix 1 of 3: pushed" in cli(*ONCE).out and "It wants a greeting" in prompt_of(scratch, "fix")
    forge.set_status(forge.tip(red_pull.head), "success")
    forge.mergeable_state = "unstable"
    assert "a check outside Actions" in cli(*ONCE, expect=3).out
