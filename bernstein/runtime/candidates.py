"""Making the commit that would land, and finding those that already have."""

from bernstein.core import events as ev
from bernstein.core.landing import Change
from bernstein.core.model import RunState
from bernstein.core.states import TaskStatus
from bernstein.core.train import Built
from bernstein.core.values import Failure, FailureKind
from bernstein.git.repository import commit_message
from bernstein.runtime.ports import Repository
from bernstein.text import listed


async def build(repository: Repository, run: str, change: Change, onto: str) -> Built | Failure:
    work = change.work
    if work is None:
        tree = await repository.tree_of(onto)
    elif not await repository.resolve(work.commit):
        return Failure(FailureKind.NO_CHANGE, "its work is no longer in the repository")
    else:
        combined = await repository.combine(onto, work)
        if files := combined.conflicts:
            partners = [it.task for it in await repository.landings(onto, work.base, files) if it.run == run]
            message = f"it conflicts with {listed(partners) or 'the target'} in {listed(files)}"
            return Failure(
                FailureKind.CONFLICT, message, combined.notes, files=files, partners=tuple(partners)
            )
        tree = combined.tree
    return Built(
        await repository.commit(tree, onto, commit_message(change.task.title, change.task.id, run)), tree
    )


async def unrecorded_landings(repository: Repository, run: RunState) -> list[ev.Landed]:
    waiting = {task.id for task in run.board.having(TaskStatus.DONE)}
    tip = await repository.resolve(f"refs/heads/{run.branch}") if waiting else None
    found = await repository.landings(tip, run.base) if tip and tip != run.base else []
    return [
        ev.Landed(it.task, it.commit) for it in reversed(found) if it.run == run.id and it.task in waiting
    ]


async def dropped_landings(repository: Repository, run: RunState) -> list[ev.Noticed]:
    """What the user removes is not put back, but the run must not seem to have left it there."""
    landed = [task.id for task in run.board.having(TaskStatus.CLOSED) if task.ticket]
    if not landed:
        return []
    found = await repository.landings(await repository.tip(run.branch), run.base)
    there = {it.task for it in found if it.run == run.id}
    if gone := [name for name in landed if name not in there]:
        message = f"{listed(gone)} landed, but {run.branch} has since been rewritten without that commit."
        return [ev.Noticed(f"{message} Unless you squashed it, running the plan again lands it anew.")]
    return []
