"""What may land, and in what order."""

from collections import Counter
from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.core.decision import blocked_by
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.testing.simulation.agents import MARKERS
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.project import RIVAL, is_green, paths_of
from bernstein.testing.simulation.scenario import Hazard, own_file


def lands_once(outcome: SimulatedRun) -> Iterator[str]:
    for task, times in Counter(commit.task for commit in outcome.landed).items():
        if times > 1:
            yield f"{task} landed {times} times"


def lands_gated(outcome: SimulatedRun) -> Iterator[str]:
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


def lands_approved(outcome: SimulatedRun) -> Iterator[str]:
    """What needs approval lands only as the user was shown it."""
    repository, wanted = outcome.repository, outcome.scenario.settings.approvals
    yes = {it.card for it in outcome.events(ev.Answered) if it.approved}
    cards = [it.card for it in outcome.events(ev.ApprovalRequested) if it.card.digest in yes]
    if wanted.plan and (outcome.agents or outcome.landed) and not any(it.kind == "plan" for it in cards):
        yield "the plan ran without approval"
    for commit in outcome.landed:
        task, changed = (
            outcome.run.tasks[commit.task or ""],
            repository.changed(commit.parent or "", commit.id),
        )
        if changed and (
            wanted.landings or task.spec.approval_required or {*changed} & {*wanted.landing_paths}
        ):
            shown = [
                repository.files(it.subject) for it in cards if (it.kind, it.task) == ("landing", task.id)
            ]
            landed = repository.files(commit.id)
            if not any(all(files.get(path) == landed.get(path) for path in changed) for files in shown):
                yield f"{task.id} landed without approval"


def lands_after_dependencies(outcome: SimulatedRun) -> Iterator[str]:
    unchanged = {it.task for it in outcome.events(ev.ClosedUnchanged)}
    unchanged |= {it.task for it in outcome.events(ev.MarkedDone)}
    for commit in outcome.landed:
        below = {it.task for it in outcome.repository.history(commit.parent)}
        for name in outcome.run.tasks[commit.task or ""].spec.depends_on:
            if name not in below and name not in unchanged:
                yield f"{commit.task} landed without its dependency {name}"


def lands_in_plan_order(outcome: SimulatedRun) -> Iterator[str]:
    """In deterministic mode. A task that was stuck for a while has given up its place."""
    if outcome.scenario.settings.merge_queue.deterministic and not outcome.met[Hazard.SUBTASKS]:
        order = [commit.task or "" for commit in outcome.landed if commit.task not in outcome.ever_stuck]
        if order != sorted(order, key=lambda name: outcome.run.tasks[name].index):
            yield f"they landed as {', '.join(order)}"


def blames_only_the_guilty(outcome: SimulatedRun) -> Iterator[str]:
    """While gates can be relied on, sound work never fails for the sake of another change or the target."""
    if outcome.met[Hazard.FLAKY_GATE] or outcome.met[Hazard.BROKEN_GATE] or outcome.met[Hazard.GIT_ERROR] > 1:
        return
    sound: dict[str, bool] = {}
    for event in (record.event for record in outcome.records):
        match event:
            case ev.ChangeQueued(task, Work(commit)):
                files = outcome.repository.files(commit)
                own = {path: files[path] for path in paths_of(task) if path in files}
                sound[task] = is_green(own) and RIVAL not in own.get(own_file(task), "")
            case ev.Rejected(task, failure=Failure(kind=FailureKind.GATE)) if sound.get(task, True):
                yield f"{task} was sound, and was sent back: {event.failure.message}"
    if outcome.final and not outcome.met[Hazard.STOP]:
        tip = outcome.repository.commits[outcome.repository.head(outcome.final.branch)]
        since = (it.event for it in outcome.records if it.at > tip.at)
        asleep = sum(it.seconds for it in since if isinstance(it, ev.ClockJumped))
        awake_since = (outcome.final.ended_at or 0) - tip.at - asleep
        long_green = is_green(outcome.repository.files(tip.id)) and awake_since > 3
        for state in outcome.final.tasks.values():
            if long_green and blocked_by(state) is FailureKind.TARGET_RED:
                yield f"{state.id} was left waiting for a target that had long been green"
