"""What may land, and in what order."""

from collections import Counter
from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.core.decision import blocked_by
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.testing.simulation.agents import MARKERS
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.project import RIVAL, is_green, paths_of, read_by
from bernstein.testing.simulation.scenario import PARTS, TEST_COMMAND, Hazard, own_file


def lands_once(outcome: SimulatedRun) -> Iterator[str]:
    for task, times in Counter(commit.task for commit in outcome.landed).items():
        if times > 1:
            yield f"{task} landed {times} times"


def lands_gated(outcome: SimulatedRun) -> Iterator[str]:
    """In batch mode, the commits within a batch land on the word of its last."""
    passes, files = [it for it in outcome.jobs.started if it.ending.code == 0], outcome.repository.files
    gates = [it for it in outcome.scenario.gates if it.command in (TEST_COMMAND, *PARTS)]
    batching = outcome.scenario.settings.merge_queue.batch > 1
    for move in outcome.repository.moves:
        for commit in move.commits[-1:] if batching else move.commits:
            for gate in gates:
                runs = (it for it in passes if it.spec.argv[-1] == gate.command and it.ended < move.tick)
                if read_by(gate, files(commit.tree)) not in (
                    read_by(gate, files(it.tree)) for it in runs if it.tree
                ):
                    yield f"{commit.task} landed with inputs that had not passed {gate.name}"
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


def builds_on_what_landed(outcome: SimulatedRun) -> Iterator[str]:
    """The agent whose work landed saw its dependencies' work as that landed, even if it started ahead."""
    own = {it.task: outcome.repository.files(it.id).get(own_file(it.task or "")) for it in outcome.landed}
    for process in (it for it in outcome.agents if it.finished and it.wrote and it.wrote == own.get(it.task)):
        needs = outcome.run.tasks[process.task or ""].spec.depends_on
        for name in (it for it in needs if outcome.run.tasks[it].parent != process.task):
            if own.get(name) not in (None, process.saw.get(own_file(name))):
                yield f"{process.name} was built on other work of {name} than what landed"


def early_starts_cost_no_attempt(outcome: SimulatedRun) -> Iterator[str]:
    given_up = Counter(it.task for it in outcome.events(ev.AheadSettled) if not it.kept)
    charged = Counter(it.task for it in outcome.run.sessions.values() if it.request.charged)
    charged += Counter(it.task for it in outcome.events(ev.Claimed))
    for name, times in given_up.items():
        if outcome.run.tasks[name].attempts > charged[name] - times:
            yield f"{name} was charged for an early start that was given up"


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
