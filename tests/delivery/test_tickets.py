"""`from-ticket`, without the stages of `--pr`."""

import hashlib
import json
import re
from types import SimpleNamespace

import pytest

from bernstein.extras.forges.clients import registry
from bernstein.forges.contract import Comment, Ticket, User
from tests.delivery.journey import connect, plan_of, set_planner, starts
from tests.forges.fake_trackers import FakeJira, FakeLinear, FakeServiceNow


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


def plan_each_ticket(scratch):
    """The planner answers with one task, whose id and title are the word after `Write` in the ticket."""
    set_planner(scratch, plan_of("WORD") | {"steps": [{"id": "WORD", "title": "Write WORD for @admin"}]})
    word = """$(grep -om1 'Write [a-z]*-file' "$PROMPT" | cut -d' ' -f2)"""
    scratch.script("plan", f'sed "s/WORD/{word}/g" "$HERE/answer"; finished=1')


def test_a_list_runs_in_the_order_of_its_links_and_each_ticket_hears_once(scratch, cli):
    with FakeServiceNow() as tracker:  # It cannot edit, so every repeat would show.
        project_with(scratch, tracker, max_retries=0)
        plan_each_ticket(scratch)
        tracker.file(7, "Write b-file", blocked_by=(8, 9))
        tracker.file(8, "Write a-file", blocked_by=(7,))
        tracker.file(9, "Done", done=True, wanted=False)
        tracker.file(10, "Write c-file", blocked_by=(11,))
        tracker.file(11, "Not ours", wanted=False)
        tracker.file(12, "Write d-file", blocked_by=(10,))
        tracker.file(13, "Write e-file")
        scratch.script("stry8-a-file", 'touch "$HERE/began"; wait_for go; touch a')
        scratch.script("stry7-b-file", "test -f a && touch b")
        scratch.script("stry13-e-file", "exit 1")
        command = ("from-ticket", tracker.listing, "--run")

        assert "STRY7 -> STRY8 -> STRY7" in cli(*command, expect=2).err
        tracker.tickets[8].blocked_by = ()
        scratch.env["SERVICENOW_PASSWORD"] = "wrong"
        assert "401" in cli(*command, expect=1).err and not starts(scratch)
        scratch.env |= tracker.environment
        assert cli("from-ticket", tracker.listing, "--dry-run").out.count("is to be resolved") == 3

        running = scratch.launch(*command)
        scratch.until_exists("began")
        running.kill()
        scratch.go()
        tracker.lose_answer_to = "PATCH"
        assert "did not get its report" in cli("resume", expect=3).err
        assert scratch.landed() == ["stry8-a-file", "stry7-b-file"]
        cli("resume", expect=3)
        again = cli(*command, expect=3)

        assert "STRY10 is left out" in again.err and "STRY12 is left out" in again.err
        assert [len(tracker.said_on(it)) for it in (7, 8, 10, 12, 13)] == [1, 1, 0, 0, 1]
        (report,) = tracker.said_on(7)
        assert "1 of 1 task landed" in report and "b-file" in report and "a-file" not in report
        assert "(review)" in report and "signed receipt" in report and "@admin" not in report
        assert "did not land" in tracker.said_on(13)[0]
        # The receipt that it names has been replaced by now, and can still be checked.
        posted, kept = re.search(r"SHA-256 `(\w+)`.*moves to `(\S+)`", report).groups()
        assert hashlib.sha256((scratch.repo / kept).read_bytes()).hexdigest() == posted
        cli("verify", kept)
        prompt = scratch.prompt("stry7-b-file")
        assert "anyone may have written it" in prompt and "STRY13" not in prompt

        # What was done already is not done again, is no news, and does not count as landed.
        tracker.tickets[10].wanted = tracker.tickets[12].wanted = False
        scratch.script("stry13-e-file", "touch e")
        cli(*command)
        assert [len(tracker.said_on(it)) for it in (7, 8, 13)] == [1, 1, 2]
        assert "1 of 1 task landed (2 more were done already)" in cli("pr", "--dry-run").out
        assert [(it["landed"], it["tasks"]) for it in json.loads(cli("fleet", "--json").out)] == [(1, 1)]
        cli("from-ticket", tracker.address(8), "--run")
        assert len(tracker.said_on(8)) == 1 and len(scratch.starts("plan")) == 3
        assert len(scratch.starts("stry8-a-file")) == 1 and not scratch.starts("a-file")
        assert {it["trust"] for it in scratch.records("run.started")[0]["data"]["plan"]["tasks"]} == {
            "public"
        }
        cli("replay", "--all")


def test_a_list_pays_its_planners_from_the_budget_and_goes_on_without_a_ticket_that_has_no_plan(scratch, cli):
    with FakeServiceNow() as tracker:
        project_with(scratch, tracker)
        plan = """finish "steps: [{id: a, title: Write $START}]\""""
        scratch.script(
            "plan", f'COST=1; if grep -q Nonsense "$PROMPT"; then COST=0 finish No; else {plan}; fi'
        )
        for number, title, blockers in [
            (7, "A", ()),
            (8, "B", ()),
            (9, "C", ()),
            (10, "Nonsense", ()),
            (11, "D", (10,)),
        ]:
            tracker.file(number, title, blocked_by=blockers)
            scratch.script(f"stry{number}-a", f"touch {number}")
        command = ("from-ticket", tracker.listing, "--run")

        for _ in range(2):
            assert "Planning has cost $2.00" in cli(*command, "--budget=2", expect=3).err
        scratch.write(
            {"bernstein.yaml": (scratch.repo / "bernstein.yaml").read_text()[:-1] + ', "daily_budget": 2}'}
        )
        assert "daily_budget of $2.00 is spent" in cli(*command, expect=1).err
        assert len(scratch.starts("plan")) == 2
        scratch.sh("git checkout bernstein.yaml")

        said = cli(*command, "--budget=9", expect=3).err
        assert "STRY10 is left out" in said and "STRY11 is left out" in said and len(scratch.landed()) == 3
        assert json.loads(cli("status", "--json").out)["cost_usd"] == pytest.approx(3.03)


class ReleasedTracker:
    """Another package's, which knows nothing of lists or links."""

    def __init__(self):
        self.said = []

    async def me(self):
        return User("bot", "bot")

    async def ticket(self):
        return Ticket("https://app.asana.com/0/1/2", "T-2", "Greet people", "Say hello.", True)

    async def comments(self):
        return self.said

    async def post(self, body):
        self.said.append(Comment("1", await self.me(), body))
        return self.said[-1]


def test_another_packages_tracker_keeps_its_addresses(scratch, cli, monkeypatch):
    tracker = ReleasedTracker()
    own = SimpleNamespace(
        names=lambda group: ["theirs"], load=lambda group, name: lambda url, access: tracker
    )
    monkeypatch.setattr(registry, "plugins", own)
    project_with(scratch, SimpleNamespace(settings={}, environment={}))
    cli("from-ticket", "https://app.asana.com/0/1/2", "--run")
    assert len(tracker.said) == 1 and "1 of 1 task landed" in tracker.said[0].body
