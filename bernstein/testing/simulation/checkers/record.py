"""The journal is true, and complete enough to decide everything again."""

from collections.abc import Iterator

import orjson

from bernstein.core.statuses import TaskStatus
from bernstein.core.values import slug
from bernstein.journal import layout
from bernstein.journal.disk import read
from bernstein.journal.log import verify
from bernstein.journal.replay import replay
from bernstein.runtime.file_views import OURS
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


def views_agree_with_the_journal(outcome: Outcome) -> Iterator[str]:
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
