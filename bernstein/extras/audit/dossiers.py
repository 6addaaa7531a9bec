"""All that the journal says about each task of each run, gathered for receipts and lineage."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from bernstein.core.values import Card
from bernstein.journal.entries import Line
from bernstein.plan.model import Task, Trust

Json = dict[str, Any]


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass
class Session:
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
class Approval:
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
class Dossier:
    run: str
    task: str
    title: str
    trust: Trust
    depends_on: tuple[str, ...]
    carried: Json
    parent: str | None
    sessions: dict[str, Session] = field(default_factory=dict)
    workers: list[str] = field(default_factory=list)
    """Outside workers that handed work in."""
    approvals: list[Approval] = field(default_factory=list)
    commit: str | None = None
    tree: str | None = None
    gates: list[Json] = field(default_factory=list)
    """Of the commit that landed, or else of the last that was gated."""
    line: int | None = None
    """Where the journal says that it landed."""

    def gate_results(self) -> dict[str, str]:
        results: dict[str, str] = {}
        for gate in self.gates:
            name = gate["gate"]
            while name in results:
                name += "+"
            results[name] = gate["status"] + ("" if gate["required"] else " (optional)")
        return results


class Dossiers:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.tasks: dict[tuple[str, str], Dossier] = {}
        self.by_commit: dict[str, Dossier] = {}
        """Who made each landed commit, and each commit of saved work."""
        self.approvals: dict[str, Approval] = {}
        self._plan_approvals: dict[str, list[Approval]] = {}
        self._purposes: dict[str, str] = {}
        self._workers: dict[str, str] = {}
        self._verified: dict[str, Json] = {}
        for line in lines:
            self._note(line)

    def approvals_of(self, dossier: Dossier) -> list[Approval]:
        return [*self._plan_approvals.get(dossier.run, ()), *dossier.approvals]

    def _note(self, line: Line) -> None:
        data = line.data
        if line.type == "run.started":
            for spec in (*data["plan"]["tasks"], *data.get("backlog", ())):
                self._add(line, spec, data.get("carried", {}).get(spec["id"], {}), None)
        elif line.type == "task.added":
            self._add(line, data["spec"], data.get("carried", {}), data.get("parent"))
        elif line.type.startswith("approval."):
            self._note_approval(line)
        elif dossier := self.tasks.get((line.run, data.get("task", ""))):
            if "session" in data:
                self._note_session(dossier, line)
            else:
                self._note_task(dossier, line)

    def _add(self, line: Line, spec: Json, carried: Json, parent: str | None) -> None:
        run, needs = line.run, line.ids.unpack(spec.get("depends_on", ()))
        trust = spec.get("trust", Task.model_fields["trust"].default)
        self.tasks[run, spec["id"]] = Dossier(run, spec["id"], spec["title"], trust, needs, carried, parent)
        if parent:
            self.tasks[run, parent].depends_on += (spec["id"],)

    def _note_task(self, dossier: Dossier, line: Line) -> None:
        data = line.data
        match line.type:
            case "task.turn_owed":
                self._purposes[dossier.task] = data["turn"]["purpose"]
            case "claim.taken":
                self._workers[data["claim"]] = data["worker"]
            case "claim.ended" if data.get("work"):
                dossier.workers.append(self._workers.get(data["claim"], ""))
                self.by_commit[data["work"]["commit"]] = dossier
            case "change.rejected":
                dossier.gates = data.get("gates", [])
            case "change.verified":
                dossier.gates, self._verified[data["commit"]] = data["gates"], data
            case "change.landed":
                # A landing that was found in git after a crash and a rebase is not the commit that was gated.
                verified = self._verified.pop(data["commit"], {})
                dossier.commit, dossier.line = data["commit"], line.seq
                dossier.tree, dossier.gates = verified.get("tree"), verified.get("gates", [])
                self.by_commit[data["commit"]] = dossier

    def _note_session(self, dossier: Dossier, line: Line) -> None:
        data, name = line.data, line.data["session"]
        if name not in dossier.sessions:
            dossier.sessions[name] = Session(name, self._purposes.get(dossier.task, "work"))
        session = dossier.sessions[name]
        match line.type:
            case "session.routed":
                session.agent, session.model = data["route"]["cli"], data["route"].get("model")
            case "agent.started":
                session.line = session.line or line.seq
                session.prompt = session.prompt or data.get("prompt") or None
                session.inputs = session.inputs or data.get("inputs", [])
            case "agent.read":
                session.looked_up += data["inputs"]
            case "agent.ended":
                session.model, session.cost_usd = data["model"] or session.model, data["usage"]["cost_usd"]
                session.verdict = data["verdict"] and data["verdict"]["decision"]
                if work := data["work"]:
                    session.work, self.by_commit[work["commit"]] = work["commit"], dossier

    def _note_approval(self, line: Line) -> None:
        data = line.data
        if line.type == "approval.requested":
            card = data["card"]
            approval = Approval(
                Card(**card).digest, card["kind"], data["task"], card["action"], card["subject"]
            )
            self.approvals[approval.card] = approval
            dossier = self.tasks.get((line.run, data["task"]))
            (dossier.approvals if dossier else self._plan_approvals.setdefault(line.run, [])).append(approval)
        elif known := self.approvals.get(data["card"]):
            known.at = timestamp(line.at)
            if line.type == "approval.answered":
                known.by, known.note = data["by"], data["note"]
                known.outcome = "approved" if data["approved"] else "rejected"
            else:
                known.outcome = data["outcome"]
