"""Approvals, crashes and races between an issue and a green pull request."""

import re

from tests.delivery.journey import connect, plan_of, set_planner, starts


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
