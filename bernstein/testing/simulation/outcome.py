"""All that one simulated run left behind, for the checkers and for whoever looks into a failure."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bernstein.core.events import ChangeQueued, Event, Record, TaskMoved
from bernstein.core.state import RunState
from bernstein.core.statuses import STUCK
from bernstein.journal import layout
from bernstein.journal.disk import read
from bernstein.journal.log import Follower, Reader
from bernstein.testing.simulation.jobs import FakeJobs, Process
from bernstein.testing.simulation.machine import KEY, FakeDisk
from bernstein.testing.simulation.repository import Commit, FakeRepository, FakeWorktrees
from bernstein.testing.simulation.scenario import Hazard, Scenario

_E = TypeVar("_E", bound=Event)


@dataclass
class SimulatedRun:
    scenario: Scenario
    disk: FakeDisk
    repository: FakeRepository
    worktrees: FakeWorktrees
    jobs: FakeJobs
    met: Counter[Hazard]
    """How often each hazard came about."""
    final: RunState | None = None
    """What the last orchestrator returned, from its memory. None if the run never ended."""
    errors: list[BaseException] = field(default_factory=list)
    """What ended an orchestrator, other than a kill."""
    left_running: list[str] = field(default_factory=list)
    """The processes that outlived an orchestrator that had not been killed."""
    leases: dict[str, str] = field(default_factory=dict)
    """The worktrees that were still held when the last orchestrator's actors had stopped."""
    seconds: float = 0.0
    """Virtual ones."""

    @property
    def journal(self) -> bytes:
        return read(self.disk, layout.LOG)

    @cached_property
    def decisions(self) -> list[list[Record]]:
        """The journal's records, grouped into each input and what followed from it."""
        return [records for records, _ in Reader(self.disk, KEY).decisions()]

    @cached_property
    def records(self) -> list[Record]:
        return [record for records in self.decisions for record in records]

    @property
    def actors_were_crashed(self) -> bool:
        return any(self.met[it] for it in (Hazard.ACTOR_CRASH, Hazard.PORT_ERROR, Hazard.GIT_ERROR))

    def events(self, kind: type[_E]) -> list[_E]:
        return [record.event for record in self.records if isinstance(record.event, kind)]

    @cached_property
    def ever_stuck(self) -> set[str]:
        """The tasks that were at some time blocked, failed or cancelled."""
        return {move.task for move in self.events(TaskMoved) if move.target in STUCK}

    @cached_property
    def spared_review(self) -> set[str]:
        """A person's work is reviewed only if every change is."""
        return set() if self.scenario.settings.review.in_force == "always" else self.by_hand

    @cached_property
    def by_hand(self) -> set[str]:
        """The tasks whose latest work in the merge queue was a person's."""
        latest = {it.task: it.work for it in self.events(ChangeQueued)}
        return {task for task, work in latest.items() if work and work.by}

    @cached_property
    def run(self) -> RunState:
        """As the journal has it."""
        return Follower(self.disk, KEY).latest_run

    @cached_property
    def landed(self) -> list[Commit]:
        """As git has it, oldest first."""
        return [commit for move in self.repository.moves for commit in move.commits]

    @cached_property
    def agents(self) -> list[Process]:
        """Those that work on a task."""
        return [it for it in self.all_agents if not (it.is_planner or it.is_goal_check)]

    @cached_property
    def all_agents(self) -> list[Process]:
        return [process for process in self.jobs.started if process.task]

    def goal_checks(self, goal: str) -> list[Process]:
        return [it for it in self.all_agents if it.is_goal_check and it.task == goal]
