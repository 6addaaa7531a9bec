"""Which landings a branch holds: those of this run that the journal missed, and those of earlier runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bernstein.core import events as ev
from bernstein.core.state import PastLanding, RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Work
from bernstein.plan.model import EarlierTask
from bernstein.runtime.ports import Repository
from bernstein.text import listed

MOST_COMMITS_SEARCHED = 50
MOST_ENDS_TRIED = 5


@dataclass(frozen=True)
class RunLandings:
    """What the journal says of a run's landings, to hold against git."""

    id: str
    base: str
    branch: str
    waiting: frozenset[str]
    landed: tuple[str, ...]

    @staticmethod
    def of(run: RunState) -> "RunLandings":
        waiting = frozenset(task.id for task in run.task_index.having(TaskStatus.DONE))
        closed = run.task_index.having(TaskStatus.CLOSED)
        landed = tuple(task.id for task in closed if task.queue_number and task.commit)
        return RunLandings(run.id, run.base, run.branch, waiting, landed)


async def unrecorded_landings(repository: Repository, run: RunLandings) -> list[ev.Landed]:
    tip = await repository.resolve(f"refs/heads/{run.branch}") if run.waiting else None
    found = await repository.landings(tip, run.base) if tip and tip != run.base else []
    return [
        ev.Landed(it.task, it.commit) for it in reversed(found) if it.run == run.id and it.task in run.waiting
    ]


async def dropped_landings(repository: Repository, run: RunLandings) -> list[ev.Noticed]:
    """What the user removes is not put back, but the run must not seem to have left it there."""
    if not run.landed:
        return []
    found = await repository.landings(await repository.tip(run.branch), run.base)
    there = {it.task for it in found if it.run == run.id}
    if gone := [name for name in run.landed if name not in there]:
        message = f"{listed(gone)} landed, but {run.branch} has since been rewritten without that commit."
        return [ev.Noticed(f"{message} Unless you squashed it, running the plan again lands it anew.")]
    return []


async def dependencies_on_branch(
    repository: Repository, tip: str, state: State, names: Collection[str]
) -> dict[str, EarlierTask]:
    """Those of the named tasks that a new one need not wait for: their work is there, or they needed none."""
    landed = list(state.landed.values())
    named = {it: it.task for it in landed if it.task in names}
    met = {
        it.task: EarlierTask(id=it.task, title="", summary=it.prior_work.account, trust=it.prior_work.trust)
        for it in state.unchanged.values()
        if it.task in names and it.task not in named.values()
    }
    present = await found_on(repository, tip, named, landed[-1].commit) if named else {}
    done = (it for it in state.by_hand.values() if it.done and it.task in names)
    met |= {it.task: EarlierTask(id=it.task, title="", summary=it.note) for it in done}
    return met | {
        it.task: EarlierTask(
            id=it.task, title=it.title, commits=(it.commit,), summary=it.author_summary, trust=it.trust
        )
        for it in named
        if it in present
    }


async def found_on(
    repository: Repository, tip: str, landings: Mapping[PastLanding, str], newest: str
) -> dict[PastLanding, str]:
    """Each with its commit there. Landings with the same label are the same work, so one of them is enough."""
    present = await on_target(repository, tip, list(landings))
    labels = {landings[it] for it in present}
    lost = [it for it, label in landings.items() if label not in labels]
    return present | await _squashed(repository, tip, lost, newest)


async def on_target(
    repository: Repository, tip: str, landings: Sequence[PastLanding]
) -> dict[PastLanding, str]:
    """The journal says what landed, and git says what is still there, and as which commit."""
    commits: dict[tuple[str, str], str] = {}
    for base in dict.fromkeys(landing.base for landing in landings):
        commits |= {(it.run, it.task): it.commit for it in await repository.landings(tip, base)}
    return {landing: commits[key] for landing in landings if (key := (landing.run, landing.task)) in commits}


async def _squashed(
    repository: Repository, tip: str, absent: Sequence[PastLanding], newest: str
) -> dict[PastLanding, str]:
    """A squash loses the trailers, so these are looked for by what they changed. The oldest comes first."""
    parents = {it: parent for it in absent if (parent := await repository.resolve(f"{it.commit}^"))}
    if not parents:
        return {}
    found: dict[PastLanding, str] = {}
    # Later tasks may have rewritten the lines of earlier ones, so only their sum need be there.
    latest = [it.commit for it in reversed(parents)][:MOST_ENDS_TRIED]
    for end in dict.fromkeys([newest, *latest]):
        chain = await on_target(repository, end, list(parents)) if await repository.resolve(end) else {}
        if not chain.keys() - found.keys():
            continue
        together = Work(end, parents[next(iter(chain))])
        for commit in [*(await repository.new_commits(tip, since=end))[:MOST_COMMITS_SEARCHED], tip]:
            if await holds(repository, commit, together):
                found = dict.fromkeys(chain, commit) | found
                break
    for landing, parent in parents.items():
        if landing not in found and await holds(repository, tip, Work(landing.commit, parent)):
            found[landing] = tip
    return found


async def holds(repository: Repository, commit: str, work: Work) -> bool:
    if await repository.tree_of(work.commit) == await repository.tree_of(work.base):
        return False
    combined = await repository.combine(commit, work)
    return not combined.conflicts and combined.tree == await repository.tree_of(commit)
