"""The small values that events and state are made of."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import orjson

from bernstein.config.model import AgentChoice
from bernstein.core import bandit
from bernstein.core.agent_reports import Usage
from bernstein.core.verdicts import Finding, Proof
from bernstein.plan.model import Trust

OUTSIDE = "outside"
"""As a task's `cli`: no agent of ours takes it, and it waits for an outside worker's claim."""
PLANS_GOAL = "goal"
"""The id of the goal that a run's own plan was made for."""
ReviewAgents = dict[str, tuple[str, ...] | None]
"""Each of a run's agents, with the usual models that may review, weakest first. None if it cannot review."""
CardKind = Literal["plan", "task", "tool", "landing", "review", "findings"]


class Route(AgentChoice):
    """The agent that a session runs."""

    cli: str

    @property
    def provider(self) -> str:
        """What shares a login, a usage limit and an outage."""
        return f"{self.cli} at {self.base_url}" if self.base_url else self.cli

    @property
    def model_at_provider(self) -> str:
        """What shares a limit on one model."""
        return f"{self.cli}/{self.model or 'default'}" + self.provider.removeprefix(self.cli)

    @property
    def arm(self) -> str:
        """The name under which the router remembers it."""
        return f"{self}:{self.effort}" if self.effort else str(self)

    def __str__(self) -> str:
        return f"{self.cli}/{self.model}" if self.model else self.cli


@dataclass(frozen=True)
class ModelOption:
    """A route that the router may choose where no model is pinned."""

    route: Route
    removed: str | None = None
    """Why the model policy rules it out."""


@dataclass(frozen=True)
class RoutingChoice:
    """How the router chose among several."""

    mode: str
    seed: int
    situation: bandit.Situation
    reason: str
    bandit: bandit.ArmChoice
    """What the bandit chose, or would have."""


@dataclass(frozen=True)
class PromptInput:
    """Something that went into a prompt."""

    kind: str
    name: str
    trust: Trust


@dataclass(frozen=True)
class Work:
    """An attempt's changes, as one commit on top of the one that it started from."""

    commit: str
    base: str
    ref: str | None = None
    lines: int = 0
    """Changed lines, counted only for tournaments."""
    message: str = ""
    """The agent's own, for the commit that lands."""
    conflicts: tuple[str, ...] = ()
    """Files that a resolver had not finished with when it was interrupted."""
    unchanged: bool = False
    """Its author says that nothing needs changing. The commit is then the base, and nothing lands."""
    holds_tests: bool = False
    """It has the tester's tests, as they were written."""
    dispute: str = ""
    """Its author's reason for having changed them."""
    untried: bool = False
    """Its tester had finished, and the run was stopped before they had been tried on the target."""
    by: str = ""
    """The person who submitted it. No agent then reviews it."""


class FailureKind(StrEnum):
    """Why a task did not land. The first group costs an attempt; the second does not."""

    NO_CHANGE = "no_change"
    SIGNAL = "signal_unmet"
    GATE = "gate_failed"
    FINDING = "check_failed"
    UNRESOLVED = "conflict_unresolved"
    REVIEW = "review_failed"
    AGENT_ERROR = "agent_error"
    CONTEXT_FULL = "context_full"
    TIMEOUT = "timeout"
    STALLED = "stalled"
    LOOPING = "looping"
    OUT_OF_SCOPE = "out_of_scope"
    RUNAWAY = "runaway"

    CONFLICT = "conflict"
    SENT_BACK = "sent_back"
    WORK_LOST = "work_lost"
    TARGET_RED = "target_red"
    GATE_BROKEN = "gate_could_not_run"
    NO_VERDICT = "no_review_verdict"
    SETUP = "setup"
    QUESTION = "question"
    REFUSED = "refused"
    BUDGET = "budget"
    NOT_APPROVED = "not_approved"
    SUSPENDED = "suspended"
    DEPENDENCY = "dependency"

    HIDDEN_TESTS = "hidden_tests_failed"
    """Only in an evaluation: it landed, and then failed the tests that its agents never saw."""


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    output: str = ""
    """What the next attempt is shown."""
    findings: tuple[Finding, ...] = ()
    files: tuple[str, ...] = ()
    """In a conflict, the files on which the two sides differ."""
    partners: tuple[str, ...] = ()
    """In a conflict, the landed tasks on the other side."""
    gate: str | None = None
    """The first that objected."""


@dataclass(frozen=True)
class SavedConversation:
    """What is needed to go on where an agent left off."""

    provider: str
    id: str
    usage: Usage
    worktree: str | None = None
    tasks: tuple[str, ...] = ()
    """The earlier tasks that it served."""


class Purpose(StrEnum):
    WORK = "work"
    RESOLVE = "resolve"
    REVIEW = "review"
    TEST = "test"


@dataclass(frozen=True)
class SessionRequest:
    """An agent session that a task waits for."""

    purpose: Purpose = Purpose.WORK
    charged: bool = True
    """Whether it counts as a new attempt."""
    work: Work | None = None
    """Earlier work to go on from, or to review."""
    failure: Failure | None = None
    conversation: SavedConversation | None = None
    route: Route | None = None
    """The one that it began with, and keeps if it can."""


@dataclass(frozen=True)
class Verdict:
    """What a reviewer said."""

    decision: Literal["pass", "fail", "questions"]
    text: str
    accepts: tuple[str, ...] = ()
    """The fingerprints of the findings that it accepts."""


@dataclass(frozen=True)
class Evidence:
    """What has been shown of one piece of work. It is kept, so that none of it is paid for twice."""

    proof: tuple[Proof, ...] = ()
    decisive: bool = False
    """Its signal owes nothing to a test or script that its author wrote, so it needs no second opinion."""
    examined: bool = False
    """Its signals and tests have been tried without it."""
    findings: tuple[Finding, ...] = ()
    """Those that did not block it."""
    accepted: tuple[str, ...] = ()
    reviews: int = 0
    """How many reviewers it has got past."""
    verdict: Verdict | None = None
    """The latest."""


@dataclass(frozen=True)
class ByHand:
    """A person has taken a task over, or has said that it is done."""

    task: str
    by: str
    done: bool = False
    note: str = ""


@dataclass(frozen=True)
class PriorWork:
    """What a task brings into a run."""

    landed: str | None = None
    """The commit that it already has on the target."""
    work: Work | None = None
    finished: bool = False
    """The work goes straight to the merge queue, with no agent."""
    failure: Failure | None = None
    refs: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    undoes: str | None = None
    """The key of the landing that this work reverts."""
    trust: Trust = "operator"
    """The lowest that went into it."""
    parent: str | None = None
    """The task that an earlier run split to make this one."""
    offers: tuple[Work, ...] = ()
    """A tournament's finished entries that have yet to be tried."""
    notes: tuple[str, ...] = ()
    """What the user has told its agents."""
    evidence: Evidence = Evidence()
    account: str = ""
    """Its author's closing words."""
    tests: Work | None = None
    unchanged: bool = False
    """An earlier run found that it needs no change."""
    by_hand: ByHand | None = None
    was_ahead: bool = False
    """The work was begun on its dependencies' unlanded work."""
    exact: bool = False
    """This very work lands or fails: no agent is started to mend it, and `waived` holds for no other."""

    @property
    def is_closed(self) -> bool:
        return bool(self.landed or self.unchanged or (self.by_hand and self.by_hand.done))


def slug(name: str) -> str:
    """A name that is safe in a path, a ref and a command line, and that differs when the names do."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "task"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class Card:
    kind: CardKind
    run: str
    task: str
    """Empty for a plan."""
    action: str
    reason: str
    """As the agent or the plan states it. It is a claim, not evidence."""
    blast_radius: str
    way_back: str
    subject: str
    """Exactly what is approved: the commit of the work, or the hash of the plan, task or tool call."""
    asked_at: float
    expires_at: float | None
    """When the run stops waiting. Only a tool call is then denied. None for a task that has failed already."""
    session: str | None = None
    call: str | None = None

    @property
    def digest(self) -> str:
        return fingerprint({name: value for name, value in vars(self).items() if value is not None})

    @property
    def id(self) -> str:
        return self.digest[:8]


def fingerprint(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
