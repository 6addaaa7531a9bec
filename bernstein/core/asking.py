"""When the user must be asked, and what the card then says."""

import shlex

from bernstein.core import events as ev
from bernstein.core.cards import Card, Kind, fingerprint, listing
from bernstein.core.paths import matches_any
from bernstein.core.state import RunState, TaskState
from bernstein.plan.model import UNTRUSTED
from bernstein.redaction import publishable


def plan_waits(run: RunState) -> bool:
    return run.settings.approvals.plan and not run.plan_approved


def landing_waits(run: RunState, task: TaskState) -> bool:
    if task.work is None or task.work.unchanged or task.work.commit in task.approved:
        return False
    approvals = run.settings.approvals
    guarded = any(matches_any(approvals.landing_paths, path) for path in task.files)
    return task.spec.approval_required or approvals.landings or guarded


def why_start_waits(run: RunState, task: TaskState) -> str | None:
    if task.approved and task.spec.fingerprint in task.approved:
        return None
    if _could_leak(run, task):
        return "it joins private data, untrusted input and an open network"
    return "it was not in the plan" if run.settings.approvals.plan and not task.in_the_plan else None


def _could_leak(run: RunState, task: TaskState) -> bool:
    """Private data, text that a stranger wrote and a way out are together all that a leak needs."""
    exposed = run.settings.permissions.private_data and task.trust in UNTRUSTED
    return exposed and run.settings.sandbox.is_network_open(task.spec.role)


def plan_card(run: RunState, now: float) -> Card:
    specs = [
        task.spec for task in run.tasks.values() if task.in_the_plan and not (task.commit or task.spec.done)
    ]
    files = sorted({path for spec in specs for path in spec.files})
    reach = listing(files) if all(spec.files for spec in specs) else "any file"
    budget = f"up to ${run.settings.budget:.2f}" if run.settings.budget else "no budget"
    return Card(
        "plan",
        run.id,
        "",
        action=f"Run {run.plan.name}: {listing([spec.title for spec in specs])}",
        reason=publishable(run.plan.description)[:1000],
        blast_radius=f"{len(specs)} tasks onto {run.target}, changing {reach}, with {budget}",
        way_back=f"`bernstein undo TASK` reverts a task. {run.target} is now at {run.base[:8]}",
        subject=fingerprint([spec.model_dump(mode="json", exclude_defaults=True) for spec in specs]),
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
    )


def start_card(run: RunState, task: TaskState, now: float) -> Card:
    action, reach = f'Start "{task.spec.title}"', f"changes {listing(task.spec.files) or 'any file'}"
    way_back = f"`bernstein undo {shlex.quote(task.id)}`"
    if _could_leak(run, task):
        action += f", on {task.trust} input, with private data and an open network"
        reach = "whatever the agent can read could be sent anywhere"
        way_back = "none for what has been sent. A sandbox with a closed network needs no approval"
    return Card(
        "task",
        run.id,
        task.id,
        action=action,
        reason=publishable(task.spec.description)[:1000],
        blast_radius=reach,
        way_back=way_back,
        subject=task.spec.fingerprint,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
    )


def change_card(kind: Kind, run: RunState, task: TaskState, now: float, *, expires: bool = True) -> Card:
    despite = f", although {task.failure.message}" if task.failure and kind != "landing" else ""
    files = task.files or sorted({it.path for it in task.failure.findings} if task.failure else ())
    waiting = run.task_index.dependents(task.id)
    what = f'Land "{task.spec.title}" on {run.branch}'
    if task.needs_no_change:
        what = f'Close "{task.spec.title}" with no change'
    return Card(
        kind,
        run.id,
        task.id,
        action=what + despite,
        reason=task.summary[:1000],
        blast_radius=f"changes {listing(files) or 'nothing'}"
        + (f"; {listing(waiting)} will build on it" if waiting else ""),
        way_back=f"`bernstein undo {shlex.quote(task.id)}`",
        subject=task.work.commit if task.work else task.spec.fingerprint,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval if expires else None,
    )


def tool_card(run: RunState, held: ev.ToolCallHeld, now: float) -> Card:
    return Card(
        "tool",
        run.id,
        held.task,
        action=held.action,
        reason=held.reason,
        blast_radius=held.blast_radius,
        way_back=held.way_back,
        subject=held.subject,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
        session=held.session,
        call=held.call,
    )
