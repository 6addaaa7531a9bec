"""What a seed stands for: a plan, its settings, and the hazards that the run will meet.

Each seed meets only some hazards. With all of them at once, few runs would get far enough to be interesting.
"""

from dataclasses import dataclass
from enum import StrEnum, auto
from random import Random
from typing import Any

from bernstein.config import model as config
from bernstein.config.permissions import ApprovalSettings, Permissions
from bernstein.core.values import ModelOption, ReviewAgents, Route
from bernstein.plan.model import Plan, Signal, Task

TARGET = "main"
SHARED_FILES = ("shared/a.txt", "shared/b.txt")
AGENT, SPARE_AGENT = "simulated", "spare"
MODELS = ("small", "medium", "large")
TEST_COMMAND = "test-everything"
PARTS = {"test-even": "src/t[024]*", "test-odd": "src/t[135]*"}
"""Gates that read only some files, by their commands."""


class Hazard(StrEnum):
    ACTOR_CRASH = auto()
    PORT_ERROR = auto()
    """A call to git, the disk or a process raises in the middle of a handler."""
    KILL = auto()
    REBOOT = auto()
    FULL_DISK = auto()
    STOP = auto()
    LOAD = auto()
    SLOW_GATE = auto()
    PROVIDER_LIMIT = auto()
    MODEL_LIMIT = auto()
    """One model is out of quota. If the router has others, it may be for longer than a run would wait."""
    LINGERING_AGENT = auto()
    CONFLICT = auto()
    SUBTASKS = auto()
    USER_COMMIT = auto()
    DELETED_WORKTREE = auto()
    OUTSIDE_WORKER = auto()
    ALTERED_TESTS = auto()
    """An author guts or deletes its tester's tests, and says nothing."""
    SLEEP = auto()
    """The wall clock runs on while everything stands still."""
    CLOCK_CHANGE = auto()

    FAILING_AGENT = auto()
    HANGING_AGENT = auto()
    BAD_WORK = auto()
    HOLLOW_WORK = auto()
    """A placeholder, a test that checks nothing, or a false claim that nothing needs changing."""
    FINDING = auto()
    """An author deletes an old test or changes what it expects, and a reviewer may not accept that."""
    DISPUTE = auto()
    LOST_LOGIN = auto()
    UNKNOWN_MODEL = auto()
    GIT_ERROR = auto()
    REFUSAL = auto()
    """The user rejects a card, or leaves it unanswered."""
    FLAKY_GATE = auto()
    BROKEN_GATE = auto()
    RED_TARGET = auto()
    DIRTY_CHECKOUT = auto()
    USER_REQUEST = auto()
    TAKEOVER = auto()
    """The user works on a task by hand."""


HARMLESS = frozenset(list(Hazard)[: list(Hazard).index(Hazard.FAILING_AGENT)])
"""None of these may keep a task from landing, or cost it an attempt."""


@dataclass(frozen=True)
class Scenario:
    seed: int
    plan: Plan
    settings: config.Settings
    gates: tuple[config.GateSpec, ...]
    hazards: frozenset[Hazard]
    can_review: bool = True
    """False for agents that speak plain text."""
    already_done: frozenset[str] = frozenset()
    """The tasks that need no change."""
    sent_goals: int = 0
    """How many goals the user sends to the live run."""

    @staticmethod
    def of(seed: int) -> "Scenario":
        random = Random(f"scenario {seed}")
        only_harmless = random.random() < 0.35
        share = random.choice([0.2, 0.35, 0.5])
        hazards: frozenset[Hazard] = frozenset(
            it
            for it in Hazard
            if it is not Hazard.TAKEOVER and random.random() < share and (it in HARMLESS or not only_harmless)
        )
        tasks = tuple(_task(random, number) for number in range(random.randint(1, 6)))
        gates = [config.GateSpec(name="tests", command=TEST_COMMAND, exclusive=random.random() < 0.1)]
        if random.random() < 0.2:
            gates.append(config.GateSpec(name="lint", command="lint", required=random.random() < 0.5))
        plan = Plan(name=f"Seed {seed}", tasks=tasks, check_goal=random.random() < 0.25)
        settings, done = _settings(random), frozenset(it.id for it in tasks if random.random() < 0.12)
        can_review = settings.review.in_force == "always" or random.random() < 0.8
        sent_goals = random.randint(1, 3) if random.random() < 0.25 else 0
        kinds = {it: random.choice(["only_checks", "needs_a_person", "", ""]) for it in sorted(done)}
        tasks = tuple(it.model_copy(update={kinds[it.id]: True}) if kinds.get(it.id) else it for it in tasks)
        plan = plan.model_copy(update={"tasks": tasks})
        # Drawn last, so that the seeds which once found a bug keep their meaning.
        hazards |= {Hazard.TAKEOVER} if random.random() < share and not only_harmless else set()
        settings = settings.model_copy(update={"plan_ahead": random.random() < 0.5})
        if random.random() < 0.3:
            gates += [config.GateSpec(name=it, command=it, inputs=(PARTS[it],)) for it in PARTS]
            if random.random() < 0.5:
                gates[0] = gates[0].model_copy(update={"inputs": ("src", "tests", "shared", "mine.txt")})
        return Scenario(seed, plan, settings, tuple(gates), hazards, can_review, done, sent_goals)

    @property
    def candidates(self) -> tuple[ModelOption, ...]:
        """What the router chooses from, where no model is pinned."""
        return tuple(ModelOption(Route(cli=AGENT, model=model)) for model in MODELS)

    @property
    def review_agents(self) -> ReviewAgents:
        return {AGENT: MODELS, SPARE_AGENT: ()} if self.can_review else {AGENT: None, SPARE_AGENT: None}

    @property
    def has_reviewer(self) -> bool:
        return self.can_review and self.settings.review.in_force != "off"

    @property
    def has_budget(self) -> bool:
        it = self.settings
        return any((it.budget, it.hard_budget, it.daily_budget, it.task_budget))


def own_file(task: str) -> str:
    return f"src/{task}.txt"


def own_command(task: str) -> str:
    """It passes once the task is truly done."""
    return f"works {task}"


def _task(random: Random, number: int) -> Task:
    name = f"t{number}"
    signals = {
        Signal(type="path_exists", value=own_file(name)): 0.15,
        Signal(type="test_passes", value="smoke"): 0.15,
        Signal(type="test_passes", value=own_command(name)): 0.3,
    }
    return Task(
        id=name,
        title=f"Do {name}",
        depends_on=tuple(f"t{earlier}" for earlier in range(number) if random.random() < 0.2),
        priority=random.randint(1, 3),
        files=(own_file(name), random.choice(SHARED_FILES)) if random.random() < 0.25 else (),
        signals=tuple(signal for signal, chance in signals.items() if random.random() < chance),
        complexity=random.choice(["low", "medium"]),
        scope=random.choice(["small", "medium"]),
        tests_first=random.random() < 0.15 or None,
        attempts=random.randint(2, 3) if random.random() < 0.1 else 1,
        alone=random.random() < 0.04,
        approval_required=random.random() < 0.05,
        trust="public" if random.random() < 0.15 else "operator",
    )


def _settings(random: Random) -> config.Settings:
    def sometimes(chance: float = 0.15) -> bool:
        return random.random() < chance

    reviewers = (
        config.AgentChoice(cli=AGENT, model="critic"),
        config.AgentChoice(cli=SPARE_AGENT, model="judge"),
    )
    named = reviewers[: random.choice([1, 1, 2])] if sometimes() else ()
    hook: Any = {"on": ["change.landed"], "command": "hook"}
    return config.Settings(
        cli=AGENT,
        model="writer" if sometimes(0.5) else None,
        routing=config.Routing(mode=random.choice(["auto", "auto", "auto", "bandit", "static", "shadow"])),
        tasks_per_agent=random.choice([1, 1, 3]),
        fallback=(config.AgentChoice(cli=SPARE_AGENT),) if sometimes(0.3) else (),
        max_agents=random.randint(1, 5),
        max_retries=random.randint(0, 2),
        budget=random.choice([0.3, 1.0, 3.0]) if sometimes(0.1) else None,
        hard_budget=random.choice([0.3, 1.0]) if sometimes(0.07) else None,
        daily_budget=1.0 if sometimes(0.03) else None,
        task_budget=random.choice([0.1, 0.3]) if sometimes(0.07) else None,
        approvals=ApprovalSettings(
            plan=sometimes(0.1),
            landings=sometimes(0.1),
            landing_paths=SHARED_FILES[:1] if sometimes(0.1) else (),
        ),
        permissions=Permissions(private_data=sometimes(0.2)),
        adaptive_parallelism=sometimes(0.6),
        max_goal_checks=random.randint(1, 3),
        timeouts=config.Timeouts(small=4, medium=4, idle=2, grace=0.5, approval=3, provider=60),
        quality_gates=config.QualityGates(timeout_s=3, cache_enabled=not sometimes()),
        review=config.Review(
            mode=random.choice([None, None, "auto", "always", "off", "off"]), reviewers=named
        ),
        merge_queue=config.MergeQueueSettings(
            window=random.choice([None, None, 1, 2, 8]),
            batch=random.choice([1, 1, 1, 2, 4]),
            deterministic=sometimes(0.2),
        ),
        worktree_setup=config.WorktreeSetup(setup_command="set-up" if sometimes() else None),
        hooks=(hook,) if sometimes() else (),
    )
