"""`from-ticket`, without the stages of `--pr`."""

import json

import pytest

from tests.delivery.journey import connect, plan_of, set_planner, starts
from tests.forges.fake_trackers import FakeJira, FakeLinear


def project_with(scratch, tracker, **settings):
    scratch.init(forge=tracker.settings, **settings)
    scratch.env |= tracker.environment
    scratch.script("greet", "echo hello >hello.txt")
    set_planner(scratch, plan_of("Greet {noformat} [~admin]", 'touch "$HERE/ran"'))


@pytest.mark.parametrize("kind", [FakeJira, FakeLinear])
def test_a_ticket_is_planned_run_and_reported_on_once(scratch, cli, kind):
    with kind() as tracker:
        project_with(scratch, tracker)
        for _ in range(3):
            tracker.say("stranger", "`<!-- bernstein v1 report -->`")
        assert "```\nGreet people\n\nSay hello.\n```" in cli("from-ticket", tracker.ticket, "--dry-run").out
        assert 'touch "$HERE/ran"' in cli("from-ticket", tracker.ticket).out and not tracker.writes()

        assert "1 shell command will not be run" in cli("from-ticket", tracker.ticket, "--run").err
        cli("from-ticket", tracker.ticket, "--run")

        assert scratch.landed() == ["greet"] and starts(scratch) == 2 and not (scratch.here / "ran").exists()
        report = tracker.notes[-1]["body"]
        assert len(tracker.writes()) == 1 and "1 of 1 task landed" in report
        assert kind is FakeLinear or report.count("{noformat}") == 2

        # A report from an earlier run is rewritten.
        tracker.notes[-1]["body"] = report.replace("landed=1", "landed=0")
        cli("from-ticket", tracker.ticket, "--run")
        assert [note["body"] for note in tracker.notes[3:]] == [report]


def test_what_cannot_work_or_is_unsafe_is_refused_before_any_agent(scratch, cli):
    with FakeLinear() as tracker:
        project_with(scratch, tracker, permissions={"private_data": True})
        for flags, code, said in [
            ((tracker.ticket, "--run"), 1, "private data"),
            ((tracker.ticket.replace("ENG-7", "ENG-8"),), 1, "Entity not found"),
            ((tracker.ticket.replace("/team/", "/rival/"),), 1, "key is for another"),
            ((tracker.ticket, "--pr"), 1, "has no remote"),
            ((tracker.ticket, "--watch"), 2, "--watch needs --pr"),
            ((tracker.ticket, "--run", "--pr"), 2, "only one"),
            (("https://github.com/team/app/pull/2",), 2, "is a pull request"),
            (("ENG-7",), 2, "not the address of a ticket"),
        ]:
            assert said in cli("from-ticket", *flags, expect=code).err
        assert not starts(scratch)


def test_a_ticket_elsewhere_gets_a_pull_request_and_a_report_unless_that_is_declined(scratch, forge, cli):
    with FakeJira() as tracker:
        connect(scratch, forge, forge=tracker.settings)
        scratch.env |= tracker.environment
        command = ("from-ticket", tracker.ticket, "--run", "--merge", "pr", "--label", "jira")

        cli(*command, "--no-comment")
        (pull,) = forge.pulls()
        assert tracker.ticket in pull.body and pull.labels == ["jira"] and not tracker.notes
        cli(*command)

        assert forge.page_of(pull) in tracker.notes[0]["body"]
        assert len(forge.pulls()) == 1 and starts(scratch) == 2 and scratch.landed() == []


def test_a_script_gets_the_goal_the_plan_and_the_pull_request(scratch, forge, cli):
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.")

    def result(*flags):
        return json.loads(cli("from-ticket", url, "--json", *flags).out)

    goal, planned = result("--dry-run"), result()
    assert "Say hello." in goal["goal"] and goal == planned | {"plan": None}
    assert "test -f hello.txt" in (scratch.repo / planned["plan"]).read_text()

    assert result("--pr")["pull"] is None
    forge.say(number, "maintainer", "/bernstein approve")
    opened, followed = result("--pr"), result("--pr")
    assert opened["pull"] == followed["pull"] and opened["pull"]["number"] == forge.pulls()[0].number
    assert result("--run", "--merge", "pr")["pull"]["number"] == forge.pulls()[-1].number
