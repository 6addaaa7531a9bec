"""The journal is true, and complete enough to decide everything again."""

from collections.abc import Iterator

from bernstein.audit.replay import replay
from bernstein.core.states import TaskStatus
from bernstein.journal.log import verify
from bernstein.testing.simulation.disk import KEY
from bernstein.testing.simulation.outcome import Outcome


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


def replays_identically(outcome: Outcome) -> Iterator[str]:
    verify(outcome.disk, KEY)
    if divergence := replay(outcome.decisions).divergence:
        yield str(divergence)
