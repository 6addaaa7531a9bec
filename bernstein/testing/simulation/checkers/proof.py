"""What shows that a task was done, who must have seen it, and that none of that is paid for twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import dropwhile

import orjson

from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Purpose, Work
from bernstein.gates.catalog import OWN_TESTS
from bernstein.git.repository import PROOF_TRAILER
from bernstein.testing.simulation.agents import findings_shown
from bernstein.testing.simulation.jobs import Process
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.project import Files, holds, is_done, is_green, new_test, old_test, paths_of
from bernstein.testing.simulation.scenario import Hazard, own_command, own_file


def proof_is_true(outcome: SimulatedRun) -> Iterator[str]:
    """A gate that is flaky or broken may fail on the old code by accident."""
    is_reliable = not (outcome.met[Hazard.FLAKY_GATE] or outcome.met[Hazard.BROKEN_GATE])
    for task, before, after in _landings(outcome):
        state, test = outcome.run.tasks[task], after.get(new_test(task), "")
        does_it = is_done(task, after) and not is_done(task, before)
        tests = {path: after[path] for path in (old_test(task), new_test(task)) if path in after}
        truth = {
            "signal": does_it and any(it.value == own_command(task) for it in state.spec.signals),
            "tests_first": does_it and "works" in test and test in _tests_written(outcome, task),
            "tests": not is_green({**before, **tests}),
            "review": bool(_passes(outcome, task, after)),
        }
        for proof in state.proof:
            if not truth[proof] and (is_reliable or proof == "review"):
                yield f"{task} landed with the proof `{proof}`, which it lacks"


def trailers_name_the_proof(outcome: SimulatedRun) -> Iterator[str]:
    for commit in outcome.landed:
        proof = ", ".join(outcome.run.tasks[commit.task or ""].proof) or "none"
        if commit.trailer(PROOF_TRAILER) != proof:
            yield f"{commit.task} has the proof `{proof}`, and its commit says `{commit.trailer(PROOF_TRAILER)}`"


def lands_reviewed(outcome: SimulatedRun) -> Iterator[str]:
    """By each reviewer, unless its own command has proved it or the user vouched for it."""
    review = outcome.scenario.settings.review
    for task, _, after in _landings(outcome) if outcome.scenario.has_reviewer else ():
        if task in outcome.spared_review or (
            review.in_force == "auto" and "signal" in outcome.run.tasks[task].proof
        ):
            continue
        models = {it.spec.argv[1] for it in _passes(outcome, task, after)}
        is_passed = models and models.issuperset(it.model for it in review.reviewers)
        if not (is_passed or _user_approved(outcome, task, after, "review")):
            yield f"{task} landed with work that its reviewers had not passed: {after.get(own_file(task))!r}"


def findings_land_accepted(outcome: SimulatedRun) -> Iterator[str]:
    """With no reviewer, a changed expectation need only be listed."""
    for task, before, after in _landings(outcome):
        path, state = old_test(task), outcome.run.tasks[task]
        is_deleted = path in before and path not in after
        is_changed = before.get(path) != after.get(path)
        is_disputed = bool(state.tests) and after.get(new_test(task)) not in _tests_written(outcome, task)
        is_disputed &= task not in outcome.by_hand
        has_reviewer = outcome.scenario.has_reviewer and task not in outcome.spared_review
        if not (is_deleted or is_disputed or (is_changed and _could_see_it(outcome))):
            continue
        if not (is_deleted or is_disputed or has_reviewer):
            if all(it.path != path for it in state.evidence.findings):
                yield f"{task} changed an expectation, and that is not listed"
        elif not any(map(_accepts_all, _passes(outcome, task, after))) and not (
            _user_approved(outcome, task, after, "review") or state.waived
        ):
            yield f"{task} landed with a finding that nobody had accepted"


def tests_land_as_written(outcome: SimulatedRun) -> Iterator[str]:
    for task, _, after in _landings(outcome):
        if (tests := outcome.run.tasks[task].tests) and task not in outcome.by_hand:
            test, authors = after.get(new_test(task)), (it for it in outcome.agents if it.task == task)
            # A dispute stays with the work, so a resolver's version is judged as its author's was.
            since = dropwhile(lambda it: "BERNSTEIN:DISPUTE" not in it.said, authors)
            disputed = [it.saw.get(new_test(task)) for it in since]
            if test not in (outcome.repository.files(tests.commit)[new_test(task)], *disputed):
                yield f"{task} landed with other tests than its tester's: {test!r}"
            if outcome.repository.changed(tests.base, tests.commit) != [new_test(task)]:
                yield f"more than tests was kept of the tester of {task}"


def closes_unchanged_only_if_checked(outcome: SimulatedRun) -> Iterator[str]:
    for closed in outcome.events(ev.ClosedUnchanged):
        task, files = outcome.run.tasks[closed.task], outcome.repository.files(closed.commit)
        signals = task.spec.signals
        if not all(
            it.value in files if it.type == "path_exists" else holds(it.value, files) for it in signals
        ):
            yield f"{task.id} was closed with no change, and its signals do not hold"
        is_passed = _passes(outcome, task.id, files) or _user_approved(outcome, task.id, files, "review")
        is_passed = is_passed or (
            task.spec.needs_a_person and _user_approved(outcome, task.id, files, "task")
        )
        if not (is_passed or (not outcome.scenario.has_reviewer and (signals or task.spec.only_checks))):
            yield f"{task.id} was closed on its author's word"


def leaves_a_persons_step_to_them(outcome: SimulatedRun) -> Iterator[str]:
    """It has a card before it has an agent or closes."""
    waiting = {it.id for it in outcome.scenario.plan.tasks if it.needs_a_person}
    for event in (record.event for record in outcome.records):
        match event:
            case ev.ApprovalRequested(task):
                waiting.discard(task)
            case ev.SessionOpened(task) | ev.ClosedUnchanged(task) if task in waiting:
                yield f"{task} is for a person, and nobody was asked"


def finished_work_is_reviewed(outcome: SimulatedRun) -> Iterator[str]:
    """Neither a drain nor a spent budget leaves it waiting, though a hard stop, a hard budget or a provider may."""
    if outcome.scenario.settings.hard_budget or outcome.events(ev.ProviderPaused):
        return
    waiting: set[str] = set()
    is_hard = False
    for event in (record.event for record in outcome.records):
        match event:
            case ev.SessionRequested(task, turn) if turn.purpose is Purpose.REVIEW:
                waiting.add(task)
            case ev.TaskMoved(task, target=target) if target is not TaskStatus.OPEN:
                waiting.discard(task)
            case ev.StopRequested() | ev.RunResumed():
                is_hard = isinstance(event, ev.StopRequested) and event.hard
            case ev.RunEnded() if not is_hard:
                unreviewed = sorted(waiting - outcome.ever_stuck)
                yield from (f"the run ended with {name} waiting for its review" for name in unreviewed)


def reviews_once(outcome: SimulatedRun) -> Iterator[str]:
    """A reviewer is asked again only about a finding that it was not shown."""
    asked: Counter[object] = Counter()
    for process in _heard(outcome, "reviewer"):
        if orjson.loads(process.said)["verdict"] != "unreadable":
            session = outcome.run.sessions[process.name]
            who = process.spec.argv[1] if outcome.scenario.settings.review.reviewers else None
            shown = tuple(findings_shown(process.spec.files["prompt"]))
            asked[key := (session.task, session.attempt, session.request.work, who, shown)] += 1
            if asked[key] > 1:
                yield f"{process.name} reviewed work that already had its verdict"


def writes_tests_once(outcome: SimulatedRun) -> Iterator[str]:
    """A tester gets a second try only if it is told what was wrong with its first."""
    tries: dict[str | None, list[bool]] = defaultdict(list)
    for process in _heard(outcome, "tester"):
        tries[process.task].append(outcome.run.sessions[process.name].request.failure is not None)
    for task, were_told in tries.items():
        if len(set(were_told)) < len(were_told):
            yield f"{task} had {len(were_told)} testers"


def examines_once(outcome: SimulatedRun) -> Iterator[str]:
    """Once work has passed, it is not run on the old code again when it comes back to the queue."""
    queued: dict[str, Work | None] = {}
    tickets: dict[tuple[str, Work | None], int] = {}
    for event in (record.event for record in outcome.records):
        if isinstance(event, ev.ChangeQueued):
            queued[event.task] = event.work
        elif isinstance(event, ev.Verified) and any(it.gate == OWN_TESTS for it in event.gates):
            first = tickets.setdefault((event.task, queued[event.task]), event.ticket)
            if event.ticket != first:
                yield f"the work of {event.task} was run on the old code again"


def _landings(outcome: SimulatedRun) -> Iterator[tuple[str, Files, Files]]:
    for commit in outcome.landed:
        yield (
            commit.task or "",
            outcome.repository.files(commit.parent or ""),
            outcome.repository.files(commit.id),
        )


def _finished(outcome: SimulatedRun, role: str) -> list[Process]:
    return [it for it in outcome.agents if it.finished and it.role == role]


def _heard(outcome: SimulatedRun, role: str) -> list[Process]:
    """Leaves out those whose word the user, or the loss of their workspace, may have voided."""
    if outcome.met[Hazard.DELETED_WORKTREE] or outcome.met[Hazard.GIT_ERROR]:
        return []
    suspended = {it.task for it in outcome.events(ev.SuspendRequested)}
    suspended |= {it.task for it in outcome.events(ev.TakenOver)}
    return [it for it in _finished(outcome, role) if it.task not in suspended]


def _is_same_work(task: str, one: Files, other: Files) -> bool:
    return all(one.get(path) == other.get(path) for path in paths_of(task))


def _passes(outcome: SimulatedRun, task: str, files: Files) -> list[Process]:
    reviews = (it for it in _finished(outcome, "reviewer") if it.task == task)
    return [it for it in reviews if '"pass"' in it.said and _is_same_work(task, it.saw, files)]


def _accepts_all(review: Process) -> bool:
    shown = findings_shown(review.spec.files["prompt"])
    return bool(shown) and shown == orjson.loads(review.said)["accepts"]


def _user_approved(outcome: SimulatedRun, task: str, files: Files, kind: str) -> bool:
    yes = {it.card for it in outcome.events(ev.Answered) if it.approved and it.task == task}
    cards = (it.card for it in outcome.events(ev.ApprovalRequested) if it.card.digest in yes)
    repository = outcome.repository
    return any(
        it.subject not in repository.commits or _is_same_work(task, repository.files(it.subject), files)
        for it in cards
        if it.kind == kind
    )


def _tests_written(outcome: SimulatedRun, task: str) -> list[str | None]:
    return [it.saw.get(new_test(task)) for it in _finished(outcome, "tester") if it.task == task]


def _could_see_it(outcome: SimulatedRun) -> bool:
    """A changed expectation shows only as old tests that pass on the target and fail on the new code."""
    hazards = (Hazard.FLAKY_GATE, Hazard.BROKEN_GATE, Hazard.RED_TARGET)
    return not any(outcome.met[it] for it in hazards)
