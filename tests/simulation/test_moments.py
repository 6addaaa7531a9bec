"""Faults at one exact moment, which a seed would only meet by luck."""

from dataclasses import replace

import trio

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.plan.model import Plan, Task
from bernstein.testing.simulation import Scenario, check, simulate
from bernstein.testing.simulation.jobs import FakeJob
from bernstein.testing.simulation.machine import InjectedFault
from bernstein.testing.simulation.repository import FakeRepository


def calm(**settings):
    plan = Plan(name="Calm", tasks=(Task(id="t0", title="Do t0"),))
    settings = Settings(cli="simulated", model="writer", **settings)
    return replace(Scenario.of(0), plan=plan, settings=settings, hazards=frozenset(), sent_goals=0)


def test_a_sleep_before_the_actors_have_started_counts_against_no_card(monkeypatch):
    uncommitted = FakeRepository.uncommitted

    async def sleeps_first(self, **options):
        self._machine.clock_offset = 50_000
        return await uncommitted(self, **options)

    monkeypatch.setattr(FakeRepository, "uncommitted", sleeps_first)
    outcome = simulate(calm(approvals={"plan": True}))
    assert [it.state for it in outcome.events(ev.RunEnded)] == ["succeeded"]


def test_a_command_that_could_not_be_ended_is_ended_before_its_workspace_is_used_again(monkeypatch):
    wait, end, stuck = FakeJob.wait, FakeJob.end, []

    async def first_wait_fails(self):
        if not stuck and self._process.worktree == "agent-1":
            stuck.append(self)
            raise InjectedFault
        await wait(self)

    async def first_end_fails(self):
        if len(stuck) == 1 and self._process is stuck[0]._process:
            stuck.append(None)
            raise InjectedFault
        await end(self)

    async def slow(self, process):
        await trio.sleep(2)
        return 0

    monkeypatch.setattr(FakeJob, "wait", first_wait_fails)
    monkeypatch.setattr(FakeJob, "end", first_end_fails)
    monkeypatch.setattr("bernstein.testing.simulation.agents.Commands.run", slow)
    outcome = simulate(calm(worktree_setup={"setup_command": "set-up"}))
    assert len(stuck) == 2 and outcome.final.state == "succeeded"
    assert "keeps_work_apart" not in {it.checker for it in check(outcome)}
