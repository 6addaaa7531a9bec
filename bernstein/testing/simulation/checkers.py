"""The promises that every simulated run must keep. They trust git and the processes over the journal."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from bernstein.core import events as ev
from bernstein.core.states import SessionStatus, TaskStatus
from bernstein.errors import DiskFull
from bernstein.journal import layout
from bernstein.journal.disk import means_disk_full, read
from bernstein.testing.simulation.agents import MARKERS
from bernstein.testing.simulation.faults import _FAULTS as FAULTS
from bernstein.testing.simulation.machine import InjectedFault
from bernstein.testing.simulation.outcome import Outcome
from bernstein.testing.simulation.scenario import HARMLESS, Hazard, own_file

Checker = Callable[[Outcome], Iterator[str]]
CHECKERS: list[Checker] = []

_AT_REST = {TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.BLOCKED, TaskStatus.CANCELLED}


@dataclass(frozen=True)
class Violation:
    checker: str
    message: str


def check(outcome: Outcome) -> list[Violation]:
    return [Violation(checker.__name__, message) for checker in CHECKERS for message in checker(outcome)]


def checker(function: Checker) -> Checker:
    CHECKERS.append(function)
    return function


# Landing


@checker
def lands_once(outcome: Outcome) -> Iterator[str]:
    for task, times in Counter(commit.task for commit in outcome.landed).items():
        if times > 1:
            yield f"{task} landed {times} times"


@checker
def lands_gated(outcome: Outcome) -> Iterator[str]:
    """In batch mode, the commits within a batch land on the word of its last."""
    passes = [it for it in outcome.jobs.started if it.tree and it.ending.code == 0]
    batching = outcome.scenario.settings.merge_queue.batch > 1
    for move in outcome.repository.moves:
        for commit in move.commits[-1:] if batching else move.commits:
            if not any(it.tree == commit.tree and it.ended < move.tick for it in passes):
                yield f"{commit.task} landed as a tree that had not passed the tests"
        for commit in move.commits:
            if any(MARKERS[0] in text for text in outcome.repository.files(commit.id).values()):
                yield f"{commit.task} landed with conflict markers"


@checker
def lands_reviewed(outcome: Outcome) -> Iterator[str]:
    """Where there is a reviewer, unless the user vouched for the task."""
    if outcome.scenario.settings.review.reviewers:
        approved = {it.task for it in outcome.events(ev.Answered) if it.approved}
        seen = {None, *(process.reviewed for process in outcome.agents)}
        for commit in outcome.landed:
            text = outcome.repository.files(commit.id).get(own_file(commit.task or ""))
            if text not in seen and commit.task not in approved:
                yield f"{commit.task} landed with work that no reviewer saw: {text!r}"


@checker
def lands_after_dependencies(outcome: Outcome) -> Iterator[str]:
    for commit in outcome.landed:
        below = {it.task for it in outcome.repository.history(commit.parent)}
        for name in outcome.run.tasks[commit.task or ""].spec.depends_on:
            if name not in below:
                yield f"{commit.task} landed without its dependency {name}"


@checker
def lands_in_plan_order(outcome: Outcome) -> Iterator[str]:
    """In deterministic mode. A task that was stuck for a while has given up its place."""
    if outcome.scenario.settings.merge_queue.deterministic and not outcome.met[Hazard.SUBTASKS]:
        order = [commit.task or "" for commit in outcome.landed if commit.task not in outcome.ever_stuck]
        if order != sorted(order, key=lambda name: outcome.run.tasks[name].index):
            yield f"they landed as {', '.join(order)}"


@checker
def journal_agrees_with_git(outcome: Outcome) -> Iterator[str]:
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


# Agents


@checker
def starts_once(outcome: Outcome) -> Iterator[str]:
    for session, times in Counter(process.name for process in outcome.agents).items():
        if times > 1:
            yield f"{session} was started {times} times"


@checker
def pays_once(outcome: Outcome) -> Iterator[str]:
    """Finished work is collected and not ordered again, and all that was spent is on record."""
    if outcome.final:
        interrupted = {it.session for it in outcome.events(ev.AgentEnded) if it.interrupted}
        for process in outcome.agents:
            if process.finished and process.name in interrupted and not outcome.met[Hazard.DELETED_WORKTREE]:
                yield f"{process.name} had finished, and was taken for interrupted"
        spent, recorded = sum(process.cost for process in outcome.agents), outcome.final.usage.cost_usd or 0
        if abs(spent - recorded) > 1e-6:
            yield f"agents spent ${spent:.2f}, and the run counted ${recorded:.2f}"
        for task in outcome.final.tasks.values():
            if task.attempts - task.forgiven > outcome.scenario.settings.max_retries + 1:
                yield f"{task.id} had {task.attempts} attempts"


@checker
def keeps_to_the_limit(outcome: Outcome) -> Iterator[str]:
    most = limit = outcome.scenario.settings.max_agents
    for process in outcome.agents:
        if (running := sum(it.began <= process.began < it.ended for it in outcome.agents)) > most:
            yield f"{process.name} made {running} agents, and max_agents is {most}"
    live = 0
    for record in outcome.records:
        match record.event:
            case ev.RunResumed():
                limit = most
            case ev.LimitChanged():
                limit = record.event.limit
            case ev.SessionMoved(target=SessionStatus.ENDED):
                live -= 1
            case ev.SessionOpened(session=name):
                if (live := live + 1) > limit:
                    yield f"{name} made {live} sessions while the limit was {limit}"


@checker
def keeps_to_the_budget(outcome: Outcome) -> Iterator[str]:
    budget, spent = outcome.scenario.settings.budget, 0.0
    for event in (record.event for record in outcome.records):
        if isinstance(event, ev.AgentEnded):
            spent = round(spent + (event.usage.cost_usd or 0), 9)
        elif isinstance(event, ev.SessionOpened) and budget is not None and spent >= budget:
            yield f"{event.session} was opened with ${spent} of ${budget} spent"


@checker
def keeps_work_apart(outcome: Outcome) -> Iterator[str]:
    """A task that is cancelled or blocked gives up its files at once, while its agent is still being ended."""
    for first, second in combinations(outcome.agents, 2):
        one, other = (outcome.run.tasks[it.task or ""].spec for it in (first, second))
        rivals = one is not other and (one.alone or other.alone or set(one.files) & set(other.files))
        rivals = rivals and not outcome.ever_stuck & {one.id, other.id}
        if second.began < first.ended and (rivals or first.worktree == second.worktree):
            yield f"{first.name} and {second.name} ran together, with the same files or worktree"
    for process in outcome.jobs.started:
        resets = (tick for tick, name in outcome.worktrees.resets if name == process.worktree)
        if any(process.began < tick < process.ended for tick in resets):
            yield f"{process.worktree} was reset under {process.name}"


@checker
def loses_no_work(outcome: Outcome) -> Iterator[str]:
    if not outcome.final:
        return
    for process in outcome.agents:
        if process.wrote and process.wrote not in outcome.worktrees.saved:
            yield f"what {process.name} wrote was never saved"
    for task in outcome.run.tasks.values():
        kept = not task.work or task.work.commit in outcome.repository.refs.values()
        if task.status is not TaskStatus.CLOSED and not kept:
            yield f"the work of {task.id} has not landed, and is under no ref"


# The end


@checker
def ends(outcome: Outcome) -> Iterator[str]:
    if not outcome.final:
        states = ", ".join(f"{task.id} is {task.status}" for task in outcome.run.tasks.values())
        yield f"the run had not ended after {outcome.seconds:.0f} s: {states}"


@checker
def says_why(outcome: Outcome) -> Iterator[str]:
    """A task that was only waiting for its turn is explained by the run's own cause."""
    if not (run := outcome.final):
        return
    left = [task for task in run.tasks.values() if task.status is not TaskStatus.CLOSED]
    if (run.state == "succeeded") != (not left and not run.diverted):
        yield f"the run {run.state} with {len(left)} tasks left"
    has_cause = re.search("budget|is paused", run.reason or "")
    for task in left:
        if not (task.reason if task.status in _AT_REST else has_cause):
            yield f"{task.id} was left {task.status}, and the run says only: {run.reason}"


@checker
def harmless_hazards_cost_nothing(outcome: Outcome) -> Iterator[str]:
    if outcome.final and HARMLESS.issuperset(+outcome.met) and outcome.scenario.settings.budget is None:
        for task in outcome.final.tasks.values():
            if task.status is not TaskStatus.CLOSED or task.attempts != 1:
                why = task.failure.message if task.failure else task.reason
                yield f"{task.id} is {task.status} after {task.attempts} attempts: {why}"


@checker
def leaks_nothing(outcome: Outcome) -> Iterator[str]:
    yield from (f"{name} was left running" for name in outcome.left_running)
    if outcome.final:
        yield from (f"the job {name} was left" for name in outcome.jobs.names())
        if (
            not outcome.met.keys() & {it for it in FAULTS if outcome.met[it]}
            and not outcome.met[Hazard.GIT_ERROR]
        ):
            for task in outcome.final.tasks.values():
                if task.commit and outcome.repository.refs.keys() & set(task.refs):
                    yield f"{task.id} has landed, and its refs were left"
        if not outcome.scenario.settings.worktree_setup.setup_command:
            yield from (f"the worktree {name} was left" for name in outcome.worktrees.names())


@checker
def crashes_only_when_made_to(outcome: Outcome) -> Iterator[str]:
    """An actor may also die of asking one that has died."""
    log = read(outcome.disk, layout.crash_log(outcome.run.id)).decode()
    for report in re.split(r"^(?=\S+ crashed:$)", log, flags=re.MULTILINE):
        if report.endswith("\n\n") and not re.search("InjectedFault|ActorDied|TooManyRestarts", report):
            yield report
    crashed = (
        outcome.met[Hazard.ACTOR_CRASH] or outcome.met[Hazard.PORT_ERROR] or outcome.met[Hazard.GIT_ERROR]
    )
    for error in outcome.errors:
        gave_up = crashed and "could not go on" in str(error)
        full = outcome.met[Hazard.FULL_DISK] and (isinstance(error, DiskFull) or means_disk_full(error))
        if not (gave_up or full or isinstance(error, InjectedFault)):
            yield f"the orchestrator ended with {error!r}"
