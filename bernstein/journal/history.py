"""What a run's records say and its state does not keep: when each thing happened, and what went into it.

Receipts, lineage, timelines, the server and the dashboard all read this one fold. It takes plain JSON, since every
run ends by making its receipt, and since a receipt has to show a record as it was stored.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from bernstein.core import events as ev
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import Card
from bernstein.core.verdicts import GateResult
from bernstein.journal.entries import Line
from bernstein.plan.model import Task, Trust

Json = dict[str, Any]


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass
class SessionHistory:
    """Receipts have exactly these fields."""

    id: str
    purpose: str
    agent: str | None = None
    model: str | None = None
    line: int | None = None
    """Where the journal says that its agent started, if it did."""
    prompt: str | None = None
    inputs: list[Json] = field(default_factory=list)
    looked_up: list[Json] = field(default_factory=list)
    """Inputs that it asked us for as it worked."""
    cost_usd: float | None = None
    work: str | None = None
    verdict: str | None = None


@dataclass
class ApprovalHistory:
    """Receipts have exactly these fields."""

    card: str
    """The card's hash."""
    kind: str
    task: str
    action: str
    subject: str
    outcome: str = "pending"
    by: str = ""
    note: str = ""
    at: str | None = None


@dataclass
class SessionTimes:
    task: str
    opened: float
    started: float | None = None
    ended: float | None = None
    seconds: float | None = None
    """For which its agent ran."""
    route: Json | None = None
    failure: str | None = None


@dataclass
class QueueVisit:
    """One stay of a change in the merge queue, where it may be gated several times."""

    entered: float
    left: float | None = None
    verdicts: list[tuple[float, Line]] = field(default_factory=list)


@dataclass
class HoldTimes:
    created_at: float
    ttl: float
    renewed_at: float | None = None


@dataclass
class TaskHistory:
    """What one run's records say of one task."""

    run: str
    task: str
    added: Line
    stored: Json
    """Its spec, as it was added."""
    depends_on: tuple[str, ...]
    """Its subtasks included."""
    carried: Json
    parent: str | None
    labels: Json
    version: int = 1
    """It goes up with each move and each edit."""
    reached: dict[str, float] = field(default_factory=dict)
    """When it last came to each status."""
    next_purpose: str = "work"
    sessions: dict[str, SessionHistory] = field(default_factory=dict)
    holder: str | None = None
    """The session or outside worker that had it last."""
    lease_seconds: float = 0
    workers: list[str] = field(default_factory=list)
    """Outside workers that handed work in."""
    progress: list[Line] = field(default_factory=list)
    approvals: list[ApprovalHistory] = field(default_factory=list)
    visits: list[QueueVisit] = field(default_factory=list)
    verdict: Line | None = None
    """The gates' latest."""
    commit: str | None = None
    tree: str | None = None
    gates: list[Json] = field(default_factory=list)
    """Of the commit that landed, or else of the last that was gated."""
    line: int | None = None
    """Where the journal says that it landed."""

    @property
    def title(self) -> str:
        return str(self.stored["title"])

    @property
    def trust(self) -> Trust:
        trust: Trust = self.stored.get("trust", Task.model_fields["trust"].default)
        return trust

    def spec(self) -> Task:
        return Task.model_validate(self.stored, context=self.added.ids)

    def latest_gates(self) -> list[GateResult]:
        match self.verdict and self.verdict.record().event:
            case ev.Verified(gates=gates):
                return list(gates)
            case ev.Rejected(failure=failure, gates=gates):
                # The journal keeps the failing gates' output once, with the failure.
                kept: Json = {"output": failure.output, "findings": failure.findings}
                return [replace(it, **kept) if it.gate == failure.gate else it for it in gates]
        return []

    def gate_results(self) -> dict[str, str]:
        results: dict[str, str] = {}
        for gate in self.gates:
            name = gate["gate"]
            while name in results:
                name += "+"
            results[name] = gate["status"] + ("" if gate["required"] else " (optional)")
        return results


class RunHistory:
    """Give it a run's lines in order, from `run.started` on."""

    def __init__(self) -> None:
        self.id = self.name = self.target = ""
        self.state: Literal["running", "succeeded", "failed", "stopped"] = "running"
        self.has_plan = False
        """Otherwise it took its tasks as they came."""
        self.most_agents = 0
        self.started_at = self.now = 0.0
        """`now` is the newest record's time. It never goes back, even if the clock was set back."""
        self.ended_at: float | None = None
        self.breaks: list[tuple[float, float]] = []
        """From the last record before each resume to that resume."""
        self.counts: Counter[str] = Counter()
        """Of records, by type."""
        self.tasks: dict[str, TaskHistory] = {}
        self.by_commit: dict[str, TaskHistory] = {}
        """Who made each landed commit, and each commit of saved work."""
        self.landings: list[tuple[str, float, str]] = []
        """Each task, time and commit."""
        self.session_times: dict[str, SessionTimes] = {}
        self.spending: list[tuple[float, float]] = []
        """When, and how much more."""
        self.approvals: dict[str, ApprovalHistory] = {}
        self.holds: dict[str, HoldTimes] = {}
        self.bulletin: list[tuple[float, ev.Posted]] = []
        self._spent: dict[str, float] = {}
        self._workers: dict[str, str] = {}
        self._verified: dict[str, Json] = {}

    @classmethod
    def of(cls, lines: Iterable[Line]) -> Self:
        history = cls()
        for line in lines:
            history.take(line)
        return history

    def take(self, line: Line) -> None:
        self.counts[line.type] += 1
        if line.type == ev.RunResumed.type:
            self.breaks.append((self.ended_at or self.now, max(self.now, line.at)))
        self.now = max(self.now, line.at)
        if "usage" in line.data:
            self._take_usage(line)
        if line.type.startswith("approval."):
            self._take_approval(line)
        elif (task := self.tasks.get(line.data.get("task", ""))) is None:
            self._take_run(line)
        elif "session" in line.data:
            self._take_session(task, line)
        else:
            self._take_task(task, line)

    def _take_run(self, line: Line) -> None:
        data = line.data
        match line.type:
            case ev.RunStarted.type:
                self.id, self.name, self.target = line.run, data["plan"]["name"], data["target"]
                self.has_plan = bool(data["plan"]["tasks"])
                self.started_at, self.most_agents = line.at, data["settings"]["max_agents"]
                for spec in (*data["plan"]["tasks"], *data.get("backlog", ())):
                    self._add(line, spec, data.get("carried", {}).get(spec["id"], {}))
            case ev.RunResumed.type:
                self.state, self.ended_at = "running", None
                self.most_agents = max(self.most_agents, data["settings"]["max_agents"])
            case ev.RunEnded.type:
                self.state, self.ended_at = data["state"], line.at
            case ev.TaskAdded.type:
                self._add(line, data["spec"], data.get("carried", {}))
            case ev.HoldTaken.type if earlier := self.holds.get(data["hold"]):
                earlier.ttl, earlier.renewed_at = data["ttl"], line.at
            case ev.HoldTaken.type:
                self.holds[data["hold"]] = HoldTimes(line.at, data["ttl"])
            case ev.HoldReleased.type:
                self.holds.pop(data["hold"], None)
            case ev.Posted.type:
                self.bulletin.append((line.at, ev.Posted(**data)))

    def _add(self, line: Line, spec: Json, carried: Json) -> None:
        name, needs = spec["id"], line.ids.unpack(spec.get("depends_on", ()))
        parent, labels = line.data.get("parent"), line.data.get("labels", {})
        self.tasks[name] = TaskHistory(line.run, name, line, spec, needs, carried, parent, labels)
        if parent:
            self.tasks[parent].depends_on += (name,)

    def _take_task(self, task: TaskHistory, line: Line) -> None:
        data = line.data
        match line.type:
            case ev.TaskMoved.type:
                task.version, task.reached[data["target"]] = task.version + 1, line.at
                if data["source"] == TaskStatus.DONE:
                    self._leave_queue(task)
            case ev.TaskEdited.type:
                task.version += 1
            case ev.SessionRequested.type:
                task.next_purpose = data["turn"]["purpose"]
            case ev.Progressed.type:
                task.progress.append(line)
            case ev.Claimed.type:
                task.holder, task.lease_seconds = data["worker"], data["ttl"]
                self._workers[data["claim"]] = data["worker"]
            case ev.ClaimEnded.type if data.get("work"):
                task.workers.append(self._workers.get(data["claim"], ""))
                self.by_commit[data["work"]["commit"]] = task
            case ev.ChangeQueued.type:
                self._leave_queue(task)
                task.visits.append(QueueVisit(self.now))
            case ev.Verified.type | ev.Rejected.type:
                if not task.visits or task.visits[-1].left is not None:
                    task.visits.append(QueueVisit(self.now))
                task.visits[-1].verdicts.append((self.now, line))
                task.verdict, task.gates = line, data.get("gates", [])
                if line.type == ev.Verified.type:
                    self._verified[data["commit"]] = data
            case ev.Landed.type:
                # A landing that was found in git after a crash and a rebase is not the commit that was gated.
                verified = self._verified.pop(data["commit"], {})
                task.commit, task.line = data["commit"], line.seq
                task.tree, task.gates = verified.get("tree"), verified.get("gates", [])
                self.by_commit[data["commit"]] = task
                self.landings.append((task.task, self.now, data["commit"]))

    def _leave_queue(self, task: TaskHistory) -> None:
        if task.visits and task.visits[-1].left is None:
            task.visits[-1].left = self.now

    def _take_session(self, task: TaskHistory, line: Line) -> None:
        data, name = line.data, line.data["session"]
        if name not in task.sessions:
            task.sessions[name], task.holder = SessionHistory(name, task.next_purpose), name
            self.session_times[name] = SessionTimes(task.task, self.now)
        session, times = task.sessions[name], self.session_times[name]
        match line.type:
            case ev.Routed.type:
                session.agent, session.model = data["route"]["cli"], data["route"].get("model")
                times.route = data["route"]
            case ev.AgentStarted.type:
                session.line = session.line or line.seq
                session.prompt = session.prompt or data.get("prompt") or None
                session.inputs = session.inputs or data.get("inputs", [])
                times.started = times.started or self.now
            case ev.InputsAdded.type:
                session.looked_up += data["inputs"]
            case ev.AgentEnded.type:
                session.model, session.cost_usd = data["model"] or session.model, data["usage"]["cost_usd"]
                session.verdict = data["verdict"] and data["verdict"]["decision"]
                if work := data["work"]:
                    session.work, self.by_commit[work["commit"]] = work["commit"], task
                cause = data["failure"]["kind"] if data["failure"] else data["trouble"]
                times.failure = cause or ("interrupted" if data["interrupted"] else None)
                times.ended, times.seconds = self.now, data["seconds"]
            case ev.SessionMoved.type if data["target"] == SessionStatus.ENDED and times.ended is None:
                times.ended, times.failure = self.now, "interrupted"

    def _take_usage(self, line: Line) -> None:
        """An agent reports what it has used so far. Any other record has the whole of one call."""
        if cost := line.data["usage"].get("cost_usd"):
            before = 0.0
            if line.type in (ev.UsageReported.type, ev.AgentEnded.type):
                before, self._spent[line.data["session"]] = self._spent.get(line.data["session"], 0), cost
            self.spending.append((line.at, max(0, cost - before)))

    def _take_approval(self, line: Line) -> None:
        data = line.data
        if line.type == ev.ApprovalRequested.type:
            card = Card(**data["card"])
            approval = ApprovalHistory(card.digest, card.kind, data["task"], card.action, card.subject)
            self.approvals[card.digest] = approval
            if task := self.tasks.get(data["task"]):
                task.approvals.append(approval)
        elif known := self.approvals.get(data["card"]):
            known.at = timestamp(line.at)
            if line.type == ev.Answered.type:
                known.by, known.note = data["by"], data["note"]
                known.outcome = "approved" if data["approved"] else "rejected"
            else:
                known.outcome = data["outcome"]


def histories(lines: Iterable[Line]) -> dict[str, RunHistory]:
    """Of every run, by id, the oldest first."""
    runs: dict[str, RunHistory] = {}
    for line in lines:
        if line.type == ev.RunStarted.type:
            runs[line.run] = RunHistory()
        if line.run in runs:
            runs[line.run].take(line)
    return runs
