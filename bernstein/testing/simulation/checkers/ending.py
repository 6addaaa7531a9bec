"""How a run ends, what it leaves, and that its journal is true and enough to decide everything again."""

import re
from collections.abc import Iterator

import orjson

from bernstein.core import events as ev
from bernstein.core.statuses import SETTLED, TaskStatus
from bernstein.core.values import Purpose, slug
from bernstein.errors import DiskFull
from bernstein.journal import layout
from bernstein.journal.disk import means_disk_full, read
from bernstein.journal.log import verify
from bernstein.journal.replay import replay
from bernstein.runtime.observers import OURS
from bernstein.testing.simulation.machine import KEY, InjectedFault
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.scenario import HARMLESS, MODELS, Hazard


def ends(outcome: SimulatedRun) -> Iterator[str]:
    if not outcome.final:
        states = ", ".join(f"{task.id} is {task.status}" for task in outcome.run.tasks.values())
        yield f"the run had not ended after {outcome.seconds:.0f} s: {states}"


def says_why(outcome: SimulatedRun) -> Iterator[str]:
    """A task that was only waiting for its turn is explained by the run's own cause."""
    if not (run := outcome.final):
        return
    left = [task for task in run.tasks.values() if task.status is not TaskStatus.CLOSED]
    has_unmet_goal = not left and "goal" in (run.reason or "")
    if (run.state == "succeeded") != (not left and not run.diverted and not has_unmet_goal):
        yield f"the run {run.state} with {len(left)} tasks left"
    has_cause = re.search(
        "budget|is paused|plan was not approved|no more tasks were started|still awaited", run.reason or ""
    )
    for task in left:
        if not (task.reason if task.status in SETTLED else has_cause):
            yield f"{task.id} was left {task.status}, and the run says only: {run.reason}"


def harmless_hazards_cost_nothing(outcome: SimulatedRun) -> Iterator[str]:
    if not outcome.final or outcome.scenario.has_budget or not HARMLESS.issuperset(+outcome.met):
        return
    # No weaker model than the author's may review, so the strongest one's work waits out a long limit on it.
    waiting = (it.pending_sessions[0].purpose for it in outcome.final.tasks.values() if it.pending_sessions)
    if Purpose.REVIEW in waiting and f"{MODELS[-1]} is paused" in (outcome.final.reason or ""):
        return
    for task in outcome.final.tasks.values():
        # An agent that splits a task may leave the unfinished work of the one before it, and that fails its gates.
        left_unfinished = bool(outcome.final.subtasks(task) and outcome.met[Hazard.DELETED_WORKTREE])
        if task.status is not TaskStatus.CLOSED or task.attempts > 1 + left_unfinished:
            why = task.failure.message if task.failure else task.reason
            yield f"{task.id} is {task.status} after {task.attempts} attempts: {why}"


def only_a_person_says_no(outcome: SimulatedRun) -> Iterator[str]:
    kinds = {it.card.digest: it.card.kind for it in outcome.events(ev.ApprovalRequested)}
    for closed in outcome.events(ev.ApprovalClosed):
        if closed.outcome == "expired" and kinds[closed.card] != "tool":
            yield f"the {kinds[closed.card]} card of {closed.task or 'the plan'} expired"


def leaks_nothing(outcome: SimulatedRun) -> Iterator[str]:
    yield from (f"{name} was left running" for name in outcome.left_running)
    if not outcome.final:
        return
    yield from (f"the job {name} was left" for name in outcome.jobs.names())
    unkept = (name for name in outcome.worktrees.names() if not outcome.worktrees.is_task_folder(name))
    yield from (f"the worktree {name} was left" for name in unkept)
    if outcome.actors_were_crashed:
        return
    yield from (f"{holder} never gave its worktree back" for holder in outcome.leases)
    # After an abrupt end they may stay, until `bernstein cleanup`.
    if not any(outcome.met[it] for it in (Hazard.KILL, Hazard.REBOOT, Hazard.FULL_DISK, Hazard.STOP)):
        for task in outcome.final.tasks.values():
            if task.commit and outcome.repository.refs.keys() & set(task.refs):
                yield f"{task.id} has landed, and its refs were left"


def crashes_only_when_made_to(outcome: SimulatedRun) -> Iterator[str]:
    """An actor may also die of asking one that has died."""
    log = read(outcome.disk, layout.crash_log(outcome.run.id)).decode()
    for report in re.split(r"^(?=\S+ crashed:$)", log, flags=re.MULTILINE):
        if report.endswith("\n\n") and not re.search("InjectedFault|ActorDied|TooManyRestarts", report):
            yield report
    for error in outcome.errors:
        gave_up = outcome.actors_were_crashed and "could not go on" in str(error)
        full = outcome.met[Hazard.FULL_DISK] and (isinstance(error, DiskFull) or means_disk_full(error))
        if not (gave_up or full or isinstance(error, InjectedFault)):
            yield f"the orchestrator ended with {error!r}"


def journal_agrees_with_git(outcome: SimulatedRun) -> Iterator[str]:
    if final := outcome.final:
        history = outcome.repository.history(outcome.repository.head(final.branch))
        there = {commit.task: commit.id for commit in history}
        for task in outcome.run.tasks.values():
            if (task.commit if task.status is TaskStatus.CLOSED else None) != there.get(task.id):
                yield f"{task.id} is {task.status} at {task.commit}, and git has it at {there.get(task.id)}"
        if (final.state, final.tasks, final.usage) != (
            outcome.run.state,
            outcome.run.tasks,
            outcome.run.usage,
        ):
            yield "the state in memory is not what the journal gives"


def replays_identically(outcome: SimulatedRun) -> Iterator[str]:
    verify(outcome.disk, KEY)
    if divergence := replay(outcome.decisions).divergence:
        yield str(divergence)


def views_agree_with_the_journal(outcome: SimulatedRun) -> Iterator[str]:
    """A record that crashes an observer is not offered again, but a restart of everything must mend all."""
    if not outcome.final or outcome.actors_were_crashed:
        return
    lines = (line for line in read(outcome.disk, layout.COSTS).splitlines() if line.endswith(b"}"))
    in_ledger = sum(orjson.loads(line)["cost_usd"] or 0 for line in lines)
    if abs(in_ledger - (outcome.final.usage.cost_usd or 0)) > 1e-6:
        yield f"the cost ledger has ${in_ledger:.2f} of ${outcome.final.usage.cost_usd}"
    for task in outcome.final.tasks.values():
        folders = (layout.BACKLOG_OPEN, layout.BACKLOG_CLOSED, layout.DEAD_LETTERS)
        found = [it for it in folders if {slug(task.id), slug(task.id) + OURS} & {*outcome.disk.names(it)}]
        closed = task.status in (TaskStatus.CLOSED, TaskStatus.CANCELLED)
        if found != [folders[2 if task.status is TaskStatus.FAILED else closed]]:
            yield f"{task.id} is {task.status}, and is filed under {found}"
