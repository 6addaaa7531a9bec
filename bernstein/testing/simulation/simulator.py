"""One seed's run: an orchestrator is started, and started again, until the run has ended."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio
import trio.testing
from trio._core import _run as trio_scheduler

from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.state import RunState
from bernstein.extension import installed
from bernstein.journal import layout
from bernstein.journal.log import Journal
from bernstein.process.load import Load
from bernstein.runtime.credentials import Credentials
from bernstein.runtime.ports import World
from bernstein.runtime.run import Run, recover
from bernstein.testing.simulation.agents import Agents, Commands
from bernstein.testing.simulation.jobs import FakeJobs, Process
from bernstein.testing.simulation.machine import KEY, FakeDisk, Faults, Machine
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.person import Person
from bernstein.testing.simulation.repository import FakeRepository, FakeWorktrees
from bernstein.testing.simulation.scenario import TARGET, Hazard, Scenario
from bernstein.testing.simulation.user import Client, User, work_outside

RUN = "simulated"
MOST_STARTS = 15
LONGEST_RUN = 600
LONGEST_SILENCE = 45
"""Of the journal. It is shorter than the actors' own timeouts, so that none of those can hide a lost message."""


def simulate(scenario: Scenario) -> SimulatedRun:
    """The same scenario on the same code always gives the same outcome, byte for byte."""
    with _seeded_scheduling(scenario.seed):
        return trio.run(_simulate, scenario, clock=trio.testing.MockClock(autojump_threshold=0))


@contextmanager
def _seeded_scheduling(seed: int) -> Iterator[None]:
    """Trio has no public switch for this. These are the two names that its Hypothesis plugin uses."""
    names = vars(trio_scheduler)
    before = names["_ALLOW_DETERMINISTIC_SCHEDULING"], trio_scheduler._r.getstate()
    names["_ALLOW_DETERMINISTIC_SCHEDULING"] = True
    trio_scheduler._r.seed(seed)
    try:
        yield
    finally:
        names["_ALLOW_DETERMINISTIC_SCHEDULING"] = before[0]
        trio_scheduler._r.setstate(before[1])


async def _simulate(scenario: Scenario) -> SimulatedRun:
    async with trio.open_nursery() as nursery:
        outcome = await _Simulation(scenario, nursery).run()
        nursery.cancel_scope.cancel()
    return outcome


class _Simulation:
    def __init__(self, scenario: Scenario, nursery: trio.Nursery) -> None:
        self._scenario, self._nursery = scenario, nursery
        self._machine = machine = Machine(scenario)
        disk, repository = FakeDisk(machine), FakeRepository(machine)
        worktrees = FakeWorktrees(machine, repository, scenario.settings.worktree_setup.setup_command)
        jobs = FakeJobs(machine, nursery, self._program)
        self._outcome = SimulatedRun(scenario, disk, repository, worktrees, jobs, machine.met)
        self._agents, self._commands = Agents(machine, worktrees), Commands(machine, repository, worktrees)
        self._client = Client(machine, disk)
        self._user = User(machine, repository, self._client)
        self._faults = Faults(machine, self._kill, self._cut_power)
        machine.on_step = self._faults.step
        self._world = World(
            repository=repository,
            workspaces=worktrees,
            jobs=jobs,
            disk=disk,
            key=KEY,
            settings=scenario.settings,
            environment={},
            gate_environment={},
            credentials=Credentials(scenario.settings, {}),
            adapter=self._agents.adapter,
            vet=lambda task: None,
            redact=lambda text: text,
            now=machine.now,
            monotonic=trio.current_time,
            random=machine.random.random,
            load=lambda: Load(9, 0.02) if machine.meets(Hazard.LOAD, 0.6) else Load(0.2, 0.8),
            cores=2,
            extensions=[installed().extensions[name] for name in ("knowledge", "notifications")],
        )
        self._run: Run | None = None
        self._life = trio.CancelScope()
        self._power_is_cut = self._gave_up = False

    async def run(self) -> SimulatedRun:
        outcome, random = self._outcome, self._machine.random
        self._nursery.start_soon(self._user.meddle)
        self._nursery.start_soon(self._user.answer_cards)
        self._nursery.start_soon(work_outside, self._machine, outcome.repository, self._client)
        self._nursery.start_soon(
            Person(self._machine, outcome.repository, outcome.worktrees, self._client).work
        )
        if self._scenario.sent_goals:
            self._nursery.start_soon(self._user.send_goals)
        self._nursery.start_soon(self._watchdog)
        for _ in range(MOST_STARTS):
            final = await self._live()
            # A user may also resume a run that failed, in the hope that its cause has passed.
            if final and final.state != "stopped" and (final.state == "succeeded" or random.random() < 0.7):
                outcome.final = final
            if outcome.final or self._gave_up:
                break
            if self._power_is_cut:
                outcome.disk.lose_power()
            await trio.sleep(random.choice([0, 0.1, 1, 10]))
            self._machine.killed = self._machine.disk_full = self._power_is_cut = False
        outcome.seconds = trio.current_time()
        return outcome

    async def _live(self) -> RunState | None:
        """One orchestrator, from its start to its end."""
        final, outcome = None, self._outcome
        self._run = self._faults.root = None
        try:
            with trio.CancelScope() as self._life:
                self._run = await self._open()
                self._faults.root = self._run.context.root
                final = await self._run.execute()
        except Exception as error:
            if not self._machine.killed:
                outcome.errors.append(error)
        if self._machine.killed:
            return None
        if self._run:
            outcome.leases = self._run.context.leases
            outcome.left_running += [it.name for it in outcome.jobs.started if not it.exited.is_set()]
        return final

    async def _open(self) -> Run:
        scenario, world = self._scenario, self._world
        if world.disk.size(layout.LOG):
            await self._user.between_runs(self._outcome.jobs, self._outcome.worktrees)
        journal = Journal(world.disk, world.key)
        await recover(world, journal)
        settings, gates, candidates = scenario.settings, scenario.gates, scenario.candidates
        agents = scenario.review_agents
        opening: ev.InputEvent
        if run := journal.state.run:
            opening = ev.RunResumed(
                settings, Overrides(), gates, run.branch, candidates=candidates, review_agents=agents
            )
        else:
            base = await world.repository.tip(TARGET)
            opening = ev.RunStarted(
                RUN,
                scenario.plan,
                settings,
                Overrides(),
                gates,
                TARGET,
                base,
                candidates=candidates,
                review_agents=agents,
            )
        return await Run.open(world, journal, opening)

    async def _program(self, process: Process) -> int:
        return await (self._agents if process.task else self._commands).run(process)

    def _kill(self) -> None:
        self._machine.killed = True
        self._life.cancel()
        if self._run:
            self._run.abort()

    def _cut_power(self) -> None:
        self._kill()
        self._power_is_cut = True
        self._outcome.jobs.lose_power()

    async def _watchdog(self) -> None:
        size = -1
        while size != (size := self._outcome.disk.size(layout.LOG)) and trio.current_time() < LONGEST_RUN:
            await trio.sleep(LONGEST_SILENCE)
        self._gave_up = True
        self._kill()
