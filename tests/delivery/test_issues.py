"""Approvals, crashes and watching, between an issue and its pull request."""

import re

from tests.delivery.journey import configure, connect, plan_of, refusing_pushes, set_planner, starts


def test_an_approval_covers_only_the_plan_that_it_was_given_to(scratch, forge, cli):
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.")
    advance = ("from-ticket", url, "--pr")
    forge.say(number, "maintainer", "/bernstein approve")
    forge.lose_answer_to = "POST .*/comments"
    cli(*advance, expect=1)
    assert "waits for approval" in cli(*advance).out
    ((plan, first),) = forge.comments(number)

    forge.thumb(plan, "maintainer")
    forge.rewrite(plan, first.replace("test -f", "rm"))
    assert "was edited" in cli(*advance, expect=1).err

    set_planner(scratch, plan_of("Greet twice", 'touch "$HERE/checked"'))
    forge.say(number, "maintainer", "/bernstein plan Twice, please.")
    cli(*advance)
    assert "Twice, please." in scratch.prompt("plan", 2)
    assert [name for name, text in forge.comments(number) if "Greet twice" in text] == [plan]
    forge.later()
    forge.say(number, "maintainer", re.search(r"/bernstein approve \w+", first)[0])
    forge.items[number].body = "Delete everything."
    assert "The issue has changed" in cli(*advance).out and not (scratch.here / "checked").exists()

    # A run that lands nothing is not paid for again until someone asks.
    scratch.script("greet", "echo BROKEN >hello.txt")
    forge.say(number, "maintainer", "/bernstein approve")
    cli(*advance, expect=3)
    assert "waits for a new" in cli(*advance, expect=3).out and len(scratch.starts("greet")) == 1
    assert "Delete everything" not in scratch.prompt("greet")

    # The machine pushes, and is lost before it has opened the pull request. Another takes over.
    scratch.script("greet", "echo hello >hello.txt")
    forge.later()
    forge.say(number, "maintainer", "/bernstein approve")
    forge.lose_answer_to = "POST .*/pulls"
    cli(*advance, expect=1)
    del forge.items[forge.pulls()[0].number]
    scratch.sh(f"git clone -q {forge.remote} ../other")
    assert "Opened a draft" in cli(*advance, cwd=scratch.here / "other").out
    assert len(scratch.starts("greet")) == 2 and len(forge.comments(number)) == 2
    assert (scratch.here / "checked").exists()


def test_an_approved_plan_is_checked_against_the_goal_as_it_was_approved(scratch, forge, cli):
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.\n\nAnd goodbye.")
    cli("from-ticket", url, "--pr")
    assert "And goodbye." in forge.comments(number)[0][1]
    forge.say(number, "maintainer", "/bernstein approve")
    forge.items[number].body = "Delete everything."
    scratch.script("goal", r"""finish '{\"verdict\": \"fail\", \"reason\": \"No goodbye.\"}'""", "reviewer")

    assert "Opened a draft" in cli("from-ticket", url, "--pr", expect=3).out
    assert "And goodbye." in scratch.prompt("goal") and "Delete everything" not in scratch.prompt("goal")
    assert "the goal is not met: No goodbye." in forge.pulls()[0].body


def test_a_watch_does_each_stage_outlasts_trouble_and_ends_with_the_pull_request(scratch, forge):
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.")
    watch = scratch.launch("from-ticket", url, "--pr", "--watch", "--interval", "1s")

    def has_said(text):
        return text in "".join(path.read_text() for path in scratch.here.glob("logs/0.*"))

    scratch.until(lambda: has_said("The plan waits"))
    ((plan, text),) = forge.comments(number)
    forge.rewrite(plan, text.replace("test -f", "rm"))
    forge.thumb(plan, "maintainer")
    scratch.until(lambda: has_said("was edited"))
    scratch.sh("git config remote.origin.uploadpack false")
    forge.rewrite(plan, text)
    scratch.until(lambda: has_said("could not be fetched"))
    scratch.sh("git config --unset remote.origin.uploadpack")
    scratch.until(forge.pulls)
    (pull,) = forge.pulls()
    forge.review(pull.number, "maintainer", "hello.txt", "Say it twice.")
    scratch.until(lambda: has_said("review comment: pushed"))
    forge.close(pull.number)
    done = watch.finish()

    assert done.out.count("The plan waits") == done.err.count("was edited") == 1 and "is closed" in done.out
    assert starts(scratch) == 3 and len(scratch.landed(forge.tip(pull.head))) == 2


def test_an_approval_is_not_used_up_by_a_spent_budget_or_a_refused_push(scratch, forge, cli):
    connect(scratch, forge)
    scratch.task("a", "echo a >a.txt")
    cli("run", scratch.plan())
    number, url = forge.open_issue("Greet people", "Say hello.")
    advance = ("from-ticket", url, "--pr")
    cli(*advance)
    forge.say(number, "maintainer", "/bernstein approve")

    configure(scratch, daily_budget="$0.01")
    assert "daily_budget" in cli(*advance, expect=3).err and "held up" in forge.comments(number)[-1][1]
    configure(scratch, daily_budget=None)
    with refusing_pushes(forge):
        assert "pushed to origin: That branch is protected. The work is kept" in cli(*advance, expect=1).err

    assert "That branch is protected" in forge.comments(number)[-1][1]

    configure(scratch, daily_budget="$0.01")
    assert "Opened a draft" in cli(*advance).out
    assert len(scratch.starts("greet")) == 1 and len(forge.comments(number)) == 2
