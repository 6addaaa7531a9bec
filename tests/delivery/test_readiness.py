"""What is found out before any money is spent, and what is never published."""

import pytest

from bernstein.extras.forges.delivery.proposals import SHORTEST_ID
from tests.delivery.journey import connect, starts

PRIVATE = "echo mine >private.txt && git add -A && git commit -qm 'Not for sending'"
BOTH = pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)


@pytest.fixture(autouse=True)
def project(scratch, forge):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")


def published(scratch):
    return scratch.sh("git -C ../remote.git log --all --format=%s")


def ways_to_spend(scratch, forge):
    _, issue = forge.open_issue("Greet people", "Say hello.")
    return [
        ("run", scratch.plan(), "--merge", "pr"),
        ("run", "--goal", "Greet people", "--merge", "pr"),
        ("from-ticket", issue, "--run", "--merge", "pr"),
        ("from-ticket", issue, "--pr"),
    ]


def test_unpushed_commits_stop_a_run_before_its_planner_or_any_agent(scratch, forge, cli):
    scratch.sh(PRIVATE)
    for command in ways_to_spend(scratch, forge)[:3]:
        said = cli(*command, expect=1).err
        assert "1 commit that you have not pushed" in said and "Not for sending" in said
    assert not starts(scratch) and not forge.writes()

    scratch.sh("git switch -qc clean origin/main")
    cli("run", scratch.plan(), "--merge", "pr")
    assert "Do a" in published(scratch) and "Not for sending" not in published(scratch)


def test_what_was_pushed_is_not_private_though_its_branch_has_moved_on(scratch, forge, cli):
    scratch.sh(f"git switch -qc feature && {PRIVATE} && git push -q origin feature")
    scratch.sh("git clone -qb feature ../remote.git ../theirs")
    scratch.sh("git commit -qm Theirs --allow-empty && git push -q", cwd=scratch.here / "theirs")

    cli("run", scratch.plan(), "--merge", "pr")
    assert [pull.base for pull in forge.pulls()] == ["feature"]


def test_rebase_proposes_a_run_without_the_commits_below_it(scratch, forge, cli):
    scratch.sh(PRIVATE)
    cli("run", scratch.plan())

    assert "--rebase" in cli("pr", expect=1).err and not forge.pulls()
    cli("pr", "--rebase")
    (pull,) = forge.pulls()
    assert scratch.landed(forge.tip(pull.head)) == ["a"] and starts(scratch) == 1
    assert "Not for sending" not in published(scratch) and "private.txt" in scratch.files("main")
    assert "up to date" in cli("pr", "--rebase").out


def test_an_earlier_runs_work_on_the_default_branch_is_not_published(scratch, forge, cli):
    cli("run", scratch.plan())
    scratch.steps.clear()
    scratch.task("b", "echo b >b.txt")

    assert "Do a" in cli("run", scratch.plan(), "--merge", "pr", expect=1).err
    cli("run", scratch.plan())
    assert "Do a" in cli("pr", expect=1).err and "Do a" not in published(scratch)


def test_what_the_user_amends_into_our_commit_is_not_published(scratch, forge, cli):
    cli("run", scratch.plan(), "--target", "work")
    scratch.sh(
        "git switch -q work && echo mine >private.txt && git add -A && git commit -q --amend --no-edit"
    )

    assert "not pushed" in cli("pr", expect=1).err and "Do a" not in published(scratch)


def test_a_commit_on_an_issues_branch_is_neither_pushed_nor_named_in_a_comment(scratch, forge, cli):
    number, issue = forge.open_issue("Greet people", "Say hello.")
    cli("from-ticket", issue, "--pr")
    forge.later()
    forge.say(number, "maintainer", "/bernstein approve")
    plan = forge.comments(number)[0][1].rpartition("plan=")[2]
    scratch.sh(f"git switch -qc bernstein/issue-{number}-{plan[:SHORTEST_ID]} && {PRIVATE}")

    assert "Not for sending" in cli("from-ticket", issue, "--pr", expect=1).err
    assert "held up" in str(forge.comments(number)) and "sending" not in str(forge.comments(number))
    assert starts(scratch) == 1 and "Not for sending" not in published(scratch)


def test_a_remote_that_only_reads_is_found_first(scratch, forge, cli):
    scratch.sh("git config remote.origin.receivepack 'echo Write access is not granted >&2; false'")
    for command in ways_to_spend(scratch, forge):
        assert "Write access is not granted" in cli(*command, expect=1).err
    assert not starts(scratch)


@BOTH
def test_a_protected_branch_and_a_narrow_token_are_found_first(scratch, forge, cli):
    command = ("run", scratch.plan(), "--merge", "pr")
    forge.protected = "bernstein/"
    assert "forge.branch_prefix" in cli(*command, expect=1).err
    forge.protected, forge.scopes = None, "read_api"
    assert "Give it the scope" in cli(*command, expect=1).err and not starts(scratch)
    forge.scopes = None
    cli(*command)

    (pull,) = forge.pulls()
    forge.protected = "bernstein/"
    forge.set_status(forge.tip(pull.head), "failure")
    assert "keeps this login from pushing" in cli("autofix", "--once", expect=1).out and starts(scratch) == 1
    forge.protected = None
    assert "CI fix 1 of 3: pushed" in cli("autofix", "--once").out


def test_a_rule_that_this_login_may_bypass_is_no_obstacle(scratch, forge, cli):
    forge.protected, forge.bypass = "bernstein/", "always"
    assert "Opened" in cli("run", scratch.plan(), "--merge", "pr").out


def test_a_branch_that_could_only_be_force_pushed_is_found_first(scratch, forge, cli):
    cli("run", scratch.plan(), "--merge", "pr")
    (pull,) = forge.pulls()
    scratch.sh(f"git branch -qD {pull.head}")

    advice = f"git fetch origin {pull.head}:{pull.head}"
    assert advice in cli("run", scratch.plan(), "--merge", "pr", expect=1).err
    scratch.sh(advice)
    assert "up to date" in cli("run", scratch.plan(), "--merge", "pr").out and starts(scratch) == 1
