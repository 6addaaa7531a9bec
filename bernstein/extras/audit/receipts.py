"""A run's receipt. It depends on nothing but the run's records and commits, so making it again gives the same bytes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import anyio.to_thread

from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.extras.audit.dependencies import dependency_changes
from bernstein.extras.audit.signing import Signer, scrubbed, without_credentials
from bernstein.journal import layout
from bernstein.journal.disk import Disk, read
from bernstein.journal.entries import Line
from bernstein.journal.history import Json, RunHistory, TaskHistory, timestamp
from bernstein.runtime.ports import Repository

KIND = "receipt"


@dataclass(frozen=True)
class RecordedRun:
    """One run, as the journal has it."""

    run: RunState
    lines: Sequence[Line]
    chain: str


async def make_receipt(
    recorded: RecordedRun, repository: Repository, signer: Signer, redact: Callable[[str], str]
) -> bytes:
    history = await anyio.to_thread.run_sync(RunHistory.of, recorded.lines)
    content = await anyio.to_thread.run_sync(_content, recorded, history)
    # An earlier release recorded no account. Its receipt is made again byte for byte, without these.
    if starter := recorded.lines[0].data.get("by"):
        landed = [(it.task, it.commit) for it in history.tasks.values() if it.commit]
        content |= {"started_by": starter, "dependencies": await dependency_changes(repository, landed)}
        for task in content["tasks"]:
            task["asked_by"] = _asker(history, history.tasks[task["id"]])
    return await anyio.to_thread.run_sync(lambda: signer.sign(KIND, scrubbed(content, redact)))


def store_receipt(disk: Disk, run: str, receipt: bytes) -> None:
    """The one that it replaces is kept, since its hash may have been posted to a ticket or a pull request."""
    if (earlier := read(disk, layout.receipt(run))) and earlier != receipt:
        disk.write(layout.earlier_receipt(hashlib.sha256(earlier).hexdigest()), earlier)
    disk.write(layout.receipt(run), receipt)


def _asker(history: RunHistory, task: TaskHistory) -> str | None:
    if by := task.labels.get("by") or (task.added.type == "run.started" and task.added.data["by"]):
        return str(by)
    return _asker(history, history.tasks[task.parent]) if task.parent else None


def _content(recorded: RecordedRun, history: RunHistory) -> Json:
    run, lines = recorded.run, recorded.lines
    return {
        "run": run.id,
        "state": "unfinished" if run.state == "running" else run.state,
        "reason": run.reason,
        "started_at": timestamp(run.started_at),
        "ended_at": None if run.ended_at is None else timestamp(run.ended_at),
        "target": run.target,
        "branch": run.branch,
        "base": run.base,
        "cost_usd": run.usage.cost_usd,
        "plan": _plan(lines[0]),
        "settings": _settings(lines),
        "tasks": [_task(run, past) for past in history.tasks.values()],
        "approvals": [vars(approval) for approval in history.approvals.values()],
        "denied_calls": [line.data for line in lines if line.type == "tool.denied"],
        "chain": {"id": recorded.chain, "first": lines[0].seq, "last": lines[-1].seq, "head": lines[-1].hmac},
    }


def _plan(line: Line) -> Json:
    """A receipt is read by other programs, so its dependencies are written out."""
    plan: Json = line.data["plan"]
    tasks = [
        task | {"depends_on": line.ids.unpack(task["depends_on"])} if "depends_on" in task else task
        for task in plan["tasks"]
    ]
    return plan | {"tasks": tasks}


def _settings(lines: Sequence[Line]) -> list[Json]:
    """Those that the run began with, and those of each resume that changed them."""
    found: list[Json] = []
    last = None
    for line in lines:
        if line.type in ("run.started", "run.resumed"):
            used = {name: line.data[name] for name in ("settings", "overrides", "gates")}
            if used != last:
                found.append({"since": timestamp(line.at), **without_credentials(used)})
            last = used
    return found


def _task(run: RunState, past: TaskHistory) -> Json:
    task = run.tasks[past.task]
    closed = task.status is TaskStatus.CLOSED
    return {
        "id": task.id,
        "title": task.spec.title,
        "trust": past.trust,
        "status": task.status,
        "reason": task.reason,
        "attempts": task.attempts,
        "cost_usd": task.usage.cost_usd,
        "commit": past.commit,
        "tree": past.tree,
        "landed_earlier": task.prior_work.landed,
        "proof": task.proof if closed else (),
        "findings": [it.described for it in task.evidence.findings] if closed else [],
        "unchanged": closed and task.needs_no_change,
        "gates": past.gate_results(),
        "sessions": [vars(session) for session in past.sessions.values()],
        "workers": past.workers,
    } | _by_hand(task)


def _by_hand(task: TaskState) -> Json:
    """Only where a person had it, so that an earlier release's receipt is made again byte for byte."""
    if not (task.by_hand and task.person):
        return {}
    return {"by": task.person, "done_elsewhere": task.done_elsewhere, "note": task.by_hand.note}
