"""Work whose card nobody answers is held, and waits for that card only once."""

import pytest

from tests.delivery.journey import configure, connect, set_planner, starts

ASKING = {"approvals": {"landings": True}, "timeouts": {"approval": 1}}


def approved_issue(forge, cli, title="Greet people"):
    number, url = forge.open_issue(title, "Say hello.")
    cli("from-ticket", url, "--pr")
    forge.say(number, "maintainer", "/bernstein approve")
    return number, ("from-ticket", url, "--pr")


def command_in(said):
    return said.split("`")[1].split()[1:]


@pytest.mark.parametrize(
    "settings",
    [{}, {"approvals": {"plan": True}}, {"approvals": {}, "permissions": {"private_data": True}}],
    ids=["landing", "plan", "start"],
)
def test_an_issue_keeps_its_approval_and_its_card(scratch, forge, cli, settings):
    connect(scratch, forge)
    number, advance = approved_issue(forge, cli)
    configure(scratch, **ASKING | settings)

    said = cli(*advance, expect=3).err
    assert "held up" in forge.comments(number)[-1][1] and not forge.pulls()
    before = forge.effects(), scratch.records()
    assert command_in(cli(*advance, expect=3).err) == command_in(said)
    assert (forge.effects(), scratch.records()) == before

    scratch.cli(*command_in(said))
    assert "Opened a draft" in cli(*advance).out and len(scratch.starts("greet")) == 1


def test_a_late_rejection_of_an_issue_s_work_stands(scratch, forge, cli):
    connect(scratch, forge, **ASKING)
    _, advance = approved_issue(forge, cli)
    cli(*advance, expect=3)
    scratch.cli("reject", "greet")
    assert "Nothing landed" in cli(*advance, expect=3).out
    assert "waits for a new" in cli(*advance, expect=3).out and not forge.pulls()


def test_two_that_wait_do_not_take_each_other_s_card_away(scratch, forge, cli):
    connect(scratch, forge, **ASKING)
    _, first = approved_issue(forge, cli)
    set_planner(scratch, {"name": "Other", "steps": [{"id": "other", "title": "Other"}]})
    _, second = approved_issue(forge, cli, "Something else")
    cli(*first, expect=3)

    runs = scratch.records("run.started")
    for advance in (second, first):
        assert "approve greet" in cli(*advance, expect=3).err
    assert scratch.records("run.started") == runs

    scratch.cli("approve", "greet")
    assert "approve other" in cli(*second, expect=3).err
    scratch.cli("approve", "other")
    for advance in (second, first):
        assert "Opened a draft" in cli(*advance).out
    assert len(scratch.starts("greet")) == len(scratch.starts("other")) == 1


def test_an_issue_waits_for_the_card_of_the_user_s_own_run(scratch, forge, cli):
    connect(scratch, forge, timeouts={"approval": 0.1})
    _, advance = approved_issue(forge, cli)
    scratch.task("mine", "echo >mine.txt", approval_required=True)
    cli("run", scratch.plan(), expect=3)

    assert "bernstein pending" in cli(*advance, expect=1).err
    cli("approve", "mine")
    assert "bernstein resume" in cli(*advance, expect=1).err
    cli("resume")
    assert "Opened a draft" in cli(*advance).out and scratch.landed() == ["mine"]


def test_each_story_goes_on_once_its_card_is_answered(scratch, forge, cli):
    connect(scratch, forge, max_agents=1)
    scratch.task("one", "echo >one.txt", story="US1")
    scratch.task("two", "echo >two.txt", story="US2")
    cli("run", scratch.plan())
    configure(scratch, **ASKING)

    for opened, name in enumerate(("one", "two")):
        assert f"bernstein approve {name}" in cli("pr", "--per", "story", expect=3).err
        before = scratch.records()
        assert f"bernstein approve {name}" in cli("pr", "--per", "story", expect=3).err
        assert scratch.records() == before and len(forge.pulls()) == opened
        scratch.cli("approve", name)

    cli("pr", "--per", "story")
    assert [scratch.landed(forge.tip(it.head)) for it in forge.pulls()] == [["one"], ["two"]]
    assert all("tests: passed on 1 commit" in it.body for it in forge.pulls()) and starts(scratch) == 2
