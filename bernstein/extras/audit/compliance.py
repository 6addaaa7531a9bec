"""A period's receipts, held against change-management controls. It is evidence for a reviewer, and no verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bernstein.errors import InputError
from bernstein.extras.audit.changes import PathCommit, commits_between
from bernstein.extras.audit.settings import AuditSettings
from bernstein.extras.audit.signing import NotVerified
from bernstein.extras.audit.verification import (
    DependencyChange,
    Receipt,
    ReceiptTask,
    UnreadFile,
    Verifier,
    given_key,
    well_formed,
)
from bernstein.gates.catalog import PROOF_GATES
from bernstein.journal import layout
from bernstein.journal.history import RunHistory, timestamp
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

NOTICE = (
    "This report lists evidence. It is not a certification, an attestation or an audit opinion, and it does not "
    "show compliance with SOC 2, ISO 27001, HIPAA, FedRAMP or any other standard."
)


@dataclass(frozen=True)
class Control:
    id: str
    statement: str
    related: str
    """Where a reviewer may want to cite it."""


CONTROLS = (
    Control(
        "asked", "It is known who asked for each change.", "SOC 2 CC8.1; ISO 27001 A.8.32; NIST 800-53 CM-3"
    ),
    Control(
        "tested",
        "Each change passed the project's gates.",
        "SOC 2 CC8.1; ISO 27001 A.8.29; NIST 800-53 CM-3(2)",
    ),
    Control(
        "proven",
        "Something shows that each task was done.",
        "SOC 2 CC8.1; ISO 27001 A.8.29; NIST 800-53 CM-4(2)",
    ),
    Control(
        "approved", "A second person approved each change.", "SOC 2 CC8.1; ISO 27001 A.5.3; NIST 800-53 AC-5"
    ),
    Control(
        "recorded", "A signed receipt covers each change.", "SOC 2 CC8.1; ISO 27001 A.8.15; NIST 800-53 AU-10"
    ),
)


@dataclass(frozen=True)
class Change:
    run: str
    task: str
    title: str
    commit: str | None
    branch: str
    asked_by: str | None
    request: str
    gates: dict[str, str]
    proof: list[str]
    approved_by: str | None
    dependencies: list[str]


@dataclass(frozen=True)
class Gap:
    """An exception to a control."""

    control: str
    run: str
    task: str
    detail: str


@dataclass
class ComplianceReport:
    since: str | None
    until: str | None
    verified: bool = True
    notice: str = NOTICE
    controls: Sequence[Control] = CONTROLS
    failures: list[str] = field(default_factory=list)
    """Evidence that does not hold. Nothing that it says is in the report."""
    runs: dict[str, str] = field(default_factory=dict)
    """Those with a receipt that holds, each with its signer."""
    people: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Whose each account is, as the settings say. No receipt vouches for that."""
    changes: list[Change] = field(default_factory=list)
    exceptions: list[Gap] = field(default_factory=list)


async def compliance_report(
    project: Project,
    runs: dict[str, RunHistory],
    notes: Sequence[str],
    *,
    since: float | None,
    until: float | None,
    key: str | None,
    more: Sequence[str],
) -> ComplianceReport:
    """`runs` and `notes` are the journal's. `more` are receipts and bundles from elsewhere."""
    start, end = since or 0, math.inf if until is None else until
    if start >= end:
        raise InputError("The period is empty: --until must be later than --since.")
    report = ComplianceReport(timestamp(since) if since else None, timestamp(until) if until else None)
    report.people = project.config().settings.section(AuditSettings).people
    report.exceptions += (Gap("recorded", "", "", note) for note in notes)
    wanted = {name: it for name, it in runs.items() if it.started_at < end and it.now >= start}
    stored = sorted((project.disk.path / layout.RECEIPTS).glob("*.json"))
    verifier = Verifier(project, None if key is None else given_key(key), project.environment)
    receipts: dict[str, Receipt] = {}
    for address in (*(str(it) for it in stored if it.stem in wanted or it.stem not in runs), *more):
        try:
            found = await verifier.verify(address)
            if failed := [f"{it.name}: {it.detail}" for it in found.checks if it.result == "failed"]:
                raise NotVerified(f"{address}: {'; '.join(failed)}.")
            with well_formed(address):
                is_within = _overlaps(receipt := found.receipt, start, end)
        except NotVerified as error:
            report.verified = False
            report.failures.append(str(error))
            continue
        known = receipts.get(receipt.run)
        if is_within and (known is None or known.chain.last < receipt.chain.last):
            receipts[receipt.run], report.runs[receipt.run] = receipt, found.signer
            doubts = (it for it in found.checks if it.result != "ok" and it.name != "dependencies")
            report.exceptions += (
                Gap("recorded", receipt.run, "", f"{it.name}: {it.detail}") for it in doubts
            )
    for receipt in receipts.values():
        for task in (it for it in receipt.tasks if it.status == "closed" and not it.skipped):
            report.changes.append(change := _change(receipt, task))
            report.exceptions += (
                Gap(name, change.run, change.task, why)
                for name, why in _gaps(receipt, task, change, report.people)
            )
    report.exceptions += _unsigned_runs(wanted, receipts)
    landed = {it.commit for it in report.changes} | {it[2] for run in runs.values() for it in run.landings}
    commits = await commits_between(project.repository, start, end)
    redact = Redactor(project.environment)
    report.exceptions += (_unsigned_commit(it, redact) for it in commits if it.commit not in landed)
    return report


def _overlaps(receipt: Receipt, start: float, end: float) -> bool:
    began = datetime.fromisoformat(receipt.started_at or "").timestamp()
    ended = datetime.fromisoformat(receipt.ended_at).timestamp() if receipt.ended_at else math.inf
    return began < end and ended >= start


def _unsigned_commit(commit: PathCommit, redact: Redactor) -> Gap:
    run, task = commit.claims[0] if commit.claims else ("", "")
    origin = "names this task, but is in no receipt" if task else "was not made by a run"
    return Gap(
        "recorded",
        run,
        task,
        redact(f"commit {commit.commit[:12]} by {commit.author} {origin}: {commit.subject}"),
    )


def _unsigned_runs(runs: dict[str, RunHistory], receipts: dict[str, Receipt]) -> Iterator[Gap]:
    for name, run in runs.items():
        if name not in receipts:
            yield Gap("recorded", name, "", "the run has no receipt that holds")
        tasks = receipts[name].tasks if name in receipts else []
        signed = {(it.id, it.commit) for it in tasks if it.status == "closed"}
        for task in run.tasks.values():
            is_own = task.commit or ("closed" in task.reached and not task.carried)
            if is_own and (task.task, task.commit) not in signed:
                how = f"landed as {task.commit[:12]}" if task.commit else "was closed with no commit"
                yield Gap("recorded", name, task.task, f"it {how}, which no receipt covers")


def _change(receipt: Receipt, task: ReceiptTask) -> Change:
    plan = receipt.plan
    stage = next((it.stage for it in plan.tasks if it.id == task.id), None)
    goal = "" if stage is None else (stage and plan.notes.get(stage)) or plan.description
    # An earlier card may have been for other work.
    cards = [
        it for it in receipt.approvals if it.task == task.id and it.kind in ("landing", "review", "findings")
    ]
    found = receipt.dependencies
    changes: list[DependencyChange | UnreadFile] = [*found.changes, *found.unread] if found else []
    return Change(
        receipt.run,
        task.id,
        task.title,
        task.commit,
        receipt.branch,
        task.asked_by,
        "added to the run"
        if stage is None
        else goal.strip().partition("\n")[0][:300] or plan.source or plan.name,
        task.gates,
        task.proof or [],
        cards[-1].by if cards and cards[-1].outcome == "approved" else None,
        [str(it) for it in changes if it.task == task.id] if found else ["not recorded"],
    )


def _gaps(
    receipt: Receipt, task: ReceiptTask, change: Change, people: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str]]:
    if not change.asked_by:
        yield "asked", "who asked for it was not recorded"
    if task.trust in ("third-party", "public"):
        yield "asked", f"its text came from outside (trust class {task.trust})"
    if task.done_elsewhere:
        yield "proven", f"{task.by} marked it as done, and nothing was verified"
    elif not change.proof:
        yield "proven", "it is unproven"
    if not task.commit:
        return
    own = {gate.name for used in receipt.settings for gate in used.gates} - set(PROOF_GATES)
    if not own & task.gates.keys():
        yield "tested", "none of the project's own gates, such as its tests, ran on it"
    for name, status in task.gates.items():
        if not status.startswith("passed") and name not in PROOF_GATES:
            yield "tested", f"the gate {name} ended as {status}"
    yield from (("tested", f"it landed with a finding: {it}") for it in task.findings)
    if change.approved_by is None:
        before = [it.by for it in receipt.approvals if it.kind == "plan" and it.outcome == "approved"]
        yield (
            "approved",
            "no person approved the change" + (f"; {before[-1]} approved the plan" if before else ""),
        )
    elif doubt := _not_a_second_person(change.approved_by, change.asked_by, task.by, people):
        yield "approved", f"it was approved by {change.approved_by or 'someone unnamed'}, {doubt}"


def _not_a_second_person(
    approver: str, asker: str | None, author: str | None, people: Mapping[str, Sequence[str]]
) -> str | None:
    """Names that differ prove nothing, since one person has a login, a chat account, tokens and a name in git."""
    others = [it for it in (asker, author) if it]
    owners = {
        name: {person for person, accounts in people.items() if name.removesuffix(" over mcp") in accounts}
        for name in (approver, *others)
    }
    if not approver or any(it == approver or owners[it] & owners[approver] for it in others):
        return "and by no second person"
    if not asker:
        return "who may also have asked for it"
    if unknown := [name for name, found in owners.items() if len(found) != 1]:
        return f"who may be no second person: audit.people names no single owner of {' or '.join(unknown)}"
    return None
