"""What holds once a person has had a task."""

from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.core.values import Purpose
from bernstein.git.repository import PERSON_TRAILER
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.scenario import Hazard


def keeps_hand_edits(outcome: SimulatedRun) -> Iterator[str]:
    """The last edit in each folder is still there, unless its task has landed."""
    if outcome.met[Hazard.DELETED_WORKTREE]:
        return
    landed = {commit.task for commit in outcome.landed}
    for edit in {(it.task, it.workspace): it for it in outcome.worktrees.hand_edits}.values():
        is_there = outcome.worktrees.files.get(edit.workspace, {}).get(edit.path) == edit.text
        if not is_there and edit.task not in landed:
            yield f"what the user wrote for {edit.task} is gone from {edit.workspace}"


def no_agent_takes_a_persons_task(outcome: SimulatedRun) -> Iterator[str]:
    """Until they hand it back. If they approve the agent's own work instead, that may still be reviewed."""
    reviews_all = outcome.scenario.settings.review.in_force == "always"
    taken: set[str] = set()
    for event in (record.event for record in outcome.records):
        match event:
            case ev.TakenOver(task) | ev.Submitted(task) | ev.MarkedDone(task):
                taken.add(task)
            case ev.RetryRequested(task):
                taken.discard(task)
            case ev.SessionOpened(task, name) if task in taken:
                request = outcome.run.sessions[name].request
                if request.purpose is not Purpose.REVIEW or (
                    request.work and request.work.by and not reviews_all
                ):
                    yield f"{name} was opened while a person had the task"


def says_what_a_person_did(outcome: SimulatedRun) -> Iterator[str]:
    """Their commit names them, and what was only marked as done claims no proof."""
    for commit in outcome.landed:
        queued = [it.work for it in outcome.events(ev.ChangeQueued) if it.task == commit.task][-1]
        is_theirs = any(it.work == queued for it in outcome.events(ev.Submitted))
        if is_theirs != bool(commit.trailer(PERSON_TRAILER)):
            yield f"the commit of {commit.task} is wrong about who submitted it"
    for task in (outcome.run.tasks[it.task] for it in outcome.events(ev.MarkedDone)):
        if task.commit or task.proof or task.checked_by or task.needs_no_change:
            yield f"{task.id} was only marked as done, and seems to have been verified"
