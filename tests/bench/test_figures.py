"""Timelines and their figures, from records whose times are known exactly."""

import random
from itertools import pairwise

import pytest

from benches import virtual
from benches.graphs import PUBLISHED, plan_of, virtual_makespan
from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.decide import decide
from bernstein.core.state import State
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.extras.measure.bench.advice import advice_for
from bernstein.extras.measure.bench.figures import figures_of
from bernstein.extras.measure.bench.sketch import sketch
from bernstein.extras.measure.bench.tables import run_summary
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.journal import codec, entries
from bernstein.journal.history import RunHistory
from bernstein.journal.id_table import IdTable
from bernstein.plan.model import Plan, Task


def history_of(records):
    return RunHistory.of(entries.parse(codec.encode(record), IdTable())[0] for record in records)


class Story:
    """Tells the real core what happened and when, and keeps what it records."""

    def __init__(self, *tasks, agents=2):
        self.state, self.records = State(), []
        settings = Settings(cli="generic", max_agents=agents)
        self.tell(0, virtual.opening(Plan(name="story", tasks=tasks), settings))

    def tell(self, at, fact):
        events = decide(self.state, fact, 1000 + at)
        self.records += [ev.Record(len(self.records), 1000 + at, "virtual", event) for event in events]

    def start(self, at, task):
        session = self.state.run.live_sessions(task)[0]
        self.tell(at, ev.Routed(task, session.id, session.options[0]))
        self.tell(at, ev.AgentStarted(task, session.id, 1, "agent-1"))

    def end(self, at, task, seconds, **outcome):
        session = self.state.run.live_sessions(task)[0].id
        self.tell(at, ev.AgentEnded(task, session, seconds=seconds, **(outcome or {"work": Work("c", "b")})))

    def land(self, at, task, gated, results=()):
        times = tuple(1000 + time for time in gated)
        self.tell(
            at, ev.Verified(task, self.state.run.tasks[task].queue_number, "c", "t", results, gated=times)
        )
        self.tell(at, ev.Landed(task, "c"))

    def reject(self, at, task, kind):
        self.tell(at, ev.Rejected(task, self.state.run.tasks[task].queue_number, Failure(kind, "no")))

    @property
    def timeline(self):
        return timeline_of(history_of(self.records))


def task(name, *after):
    return Task(id=name, title=name, depends_on=after)


def test_every_second_beyond_the_bound_is_put_down_to_its_cause():
    story = Story(task("a"), task("b", "a"), task("aside"))
    story.start(1, "a")
    story.start(1, "aside")
    story.end(4, "aside", 3)
    story.land(5, "aside", gated=(4, 5))
    story.end(13, "a", 10)
    story.land(20, "a", gated=(14, 18))
    story.start(21, "b")
    story.end(51, "b", 30, failure=Failure(FailureKind.TIMEOUT, "slow"))
    story.start(52, "b")
    story.end(57, "b", 5)
    story.reject(58, "b", FailureKind.CONFLICT)
    story.start(59, "b")
    story.end(66, "b", 7)
    story.land(67, "b", gated=(66, 67))

    figures = figures_of(story.timeline)
    assert (figures.makespan, figures.work, figures.critical_path, figures.bound) == (67, 18, 15, 15)
    lost = {cause: seconds for cause, seconds in figures.overhead.items() if seconds}
    assert lost == {"rework": 37, "prepare": 4, "save": 2, "queue": 2, "gates": 5, "land": 2}
    assert (figures.failures, figures.conflicts, figures.utilisation) == (1, 1, 55 / 134)

    scripted = figures_of(story.timeline, {"a": 9, "b": 4, "aside": 3})
    assert (scripted.bound, scripted.overhead["start"], sum(scripted.overhead.values())) == (13, 2, 54)
    assert sketch(story.timeline, 80) == [
        "agent 1    -###                -~~~~~~~~~~~~~~~~~~~~~~~~~~~~~x-##### -~~~~~~~",
        "agent 2    -##########--",
        "gates 1        =         ====                                       x        =",
        "landings        ^              ^                                             ^",
        "           0                                                            67.00s",
    ]


def test_gates_that_a_kill_cut_short_are_gates_and_the_time_until_the_resume_is_no_queueing():
    story = Story(task("a"), task("b"))
    story.start(0, "a")
    story.start(0, "b")
    story.end(10, "a", 10)
    story.end(30, "b", 30)

    def seconds(kind):
        return sum(span.seconds for span in story.timeline.spans if span.kind == kind)

    assert (seconds("gates"), seconds("queue")) == (20, 0)
    run = story.state.run
    story.tell(100, ev.RunResumed(run.settings, run.overrides, run.gates, run.branch))
    story.land(125, "a", gated=(100, 125))
    story.land(130, "b", gated=(125, 130))
    assert (seconds("gates"), seconds("queue")) == (50, 25)
    lost = {cause: seconds for cause, seconds in figures_of(story.timeline).overhead.items() if seconds}
    assert "idle" in lost and "queue" in lost and sum(lost.values()) == pytest.approx(100)
    assert min(lost.values()) > 0


def test_delays_count_only_as_far_as_they_outlast_the_work_that_sets_the_bound():
    story = Story(task("long"), task("short"))
    story.start(0, "long")
    story.start(0, "short")
    story.end(1, "short", 1)
    story.end(20, "long", 20)
    story.land(20, "long", gated=(20, 20))
    story.land(25, "short", gated=(1, 25))
    assert {cause: it for cause, it in figures_of(story.timeline).overhead.items() if it} == {"gates": 5}


def test_advice_names_what_set_the_length_of_the_run_and_the_most_that_it_could_save():
    story = Story(task("a"), task("b", "a"))
    story.start(0, "a")
    story.end(10, "a", 10)
    story.land(40, "a", gated=(10, 40), results=(GateResult("tests", GateStatus.PASSED, seconds=30),))
    story.start(40, "b")
    story.end(50, "b", 10)
    story.land(70, "b", gated=(50, 70), results=(GateResult("lint", GateStatus.PASSED, seconds=20),))
    first, second = advice_for(story.timeline, figures_of(story.timeline))
    assert first.startswith("30.00s: tasks waited") and "plan_ahead" in first
    assert second.startswith("30.00s: the gate tests was the slowest")

    story = Story(task("a"), task("b"), agents=1)
    for at, name in ((0, "a"), (10, "b")):
        story.start(at, name)
        story.end(at + 10, name, 10)
        story.land(at + 10, name, gated=(at + 10, at + 10))
    (only,) = advice_for(story.timeline, figures_of(story.timeline))
    assert only.startswith("10.00s") and "--max-agents 2" in only


def test_subtasks_lie_between_their_parent_and_its_dependents():
    story = Story(task("big"), task("after", "big"))
    story.start(0, "big")
    story.end(2, "big", 2, subtasks=(task("part"),))
    story.start(2, "big.part")
    story.end(5, "big.part", 3)
    story.land(5, "big.part", gated=(5, 5))
    story.land(5, "big", gated=(5, 5))
    story.start(5, "after")
    story.end(9, "after", 4)
    figures = figures_of(story.timeline)
    assert (story.timeline.state, figures.bound, figures.efficiency) == ("running", 9, 1)


def test_work_that_never_landed_is_owned_up_to():
    story = Story(task("a"))
    story.start(0, "a")
    story.end(2, "a", 2, failure=Failure(FailureKind.REFUSED, "no"))
    timeline = timeline_of(history_of(story.records), now=9999)
    assert timeline.seconds == 2
    assert run_summary(timeline, figures_of(timeline)).endswith("includes 1 task that did not land.")


@pytest.mark.parametrize("seed", range(10))
def test_any_part_of_any_run_adds_up_and_no_lane_holds_two_things(seed):
    luck = random.Random(seed)
    tasks = [task(f"t{n}", *(f"t{need}" for need in range(n) if luck.random() < 0.15)) for n in range(15)]
    seconds, agents = {it.id: luck.uniform(1, 9) for it in tasks}, luck.randint(1, 5)
    start = virtual.opening(Plan(name="random", tasks=tasks), Settings(cli="generic", max_agents=agents))
    decided = virtual.decisions(State(), start, seconds)
    records = [ev.Record(0, at, "virtual", event) for at, events in decided for event in events]
    for count in (1, luck.randrange(1, len(records)), len(records)):
        timeline = timeline_of(history_of(records[:count]))
        figures = figures_of(timeline)
        assert figures.bound <= figures.makespan + 1e-4 and min(figures.overhead.values()) >= 0
        assert sum(figures.overhead.values()) == pytest.approx(figures.makespan - figures.bound, abs=1e-4)
        assert sum(lane.startswith("agent") for lane in timeline.lanes()) <= agents
        for lane in timeline.lanes():
            spans = [span for span in timeline.spans if span.lane == lane]
            assert all(earlier.end <= later.start for earlier, later in pairwise(spans))
    assert timeline.work() == pytest.approx(seconds, abs=1e-4)


@pytest.mark.parametrize("graph", PUBLISHED)
def test_the_scheduler_finds_the_best_schedule_of_each_published_graph(graph):
    assert sum(it.estimated_minutes for it in plan_of(graph).tasks) == PUBLISHED[graph][0]
    assert tuple(virtual_makespan(graph, agents) for agents in (1, 3, 5)) == PUBLISHED[graph]
