"""What a new run takes over from earlier ones, so that nothing is paid for twice."""

from collections.abc import Sequence
from dataclasses import replace

from bernstein.core.history import unlanded
from bernstein.core.model import PastLanding, State, TaskState
from bernstein.core.states import TaskStatus
from bernstein.core.values import Carried, Work
from bernstein.git.repository import Repository
from bernstein.plan.model import Task

MOST_COMMITS_SEARCHED = 50
MOST_ENDS_TRIED = 5


async def on_target(
    repository: Repository, tip: str, landings: Sequence[PastLanding]
) -> dict[PastLanding, str]:
    """The journal says what landed, and git says what is still there, and as which commit."""
    commits: dict[tuple[str, str], str] = {}
    for base in dict.fromkeys(landing.base for landing in landings):
        commits |= {(it.run, it.task): it.commit for it in await repository.landings(tip, base)}
    return {landing: commits[key] for landing in landings if (key := (landing.run, landing.task)) in commits}


async def squashed(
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
        for commit in [*(await repository.commits(tip, since=end))[:MOST_COMMITS_SEARCHED], tip]:
            if await _holds(repository, commit, together):
                found = dict.fromkeys(chain, commit) | found
                break
    for landing, parent in parents.items():
        if landing not in found and await _holds(repository, tip, Work(landing.commit, parent)):
            found[landing] = tip
    return found


async def _holds(repository: Repository, commit: str, work: Work) -> bool:
    if await repository.tree_of(work.commit) == await repository.tree_of(work.base):
        return False
    combined = await repository.combine(commit, work)
    return not combined.conflicts and combined.tree == await repository.tree_of(commit)


async def carry_over(
    repository: Repository, state: State, tasks: Sequence[Task], tip: str
) -> dict[str, Carried]:
    left = unlanded(state)
    if not left and not state.landed:
        return {}
    prints = {task.id: task.fingerprint for task in tasks}
    past: dict[str, list[PastLanding]] = {fingerprint: [] for fingerprint in prints.values()}
    for key, landing in state.landed.items():
        past.get(key.partition("@")[0], []).append(landing)
    present = await on_target(repository, tip, [landing for same in past.values() for landing in same])
    lost = {landing for same in past.values() if present.keys().isdisjoint(same) for landing in same}
    if lost:
        in_order = list(state.landed.values())
        present |= await squashed(repository, tip, [it for it in in_order if it in lost], in_order[-1].commit)
    carried = {}
    for name, fingerprint in prints.items():
        landings = past[fingerprint]
        if here := [landing for landing in landings if landing in present]:
            carried[name] = Carried(landed=present[here[-1]], trust=here[-1].trust)
        elif fingerprint in left and (work := left[fingerprint].carried.work):
            if await repository.resolve(work.commit):
                carried[name] = left[fingerprint].carried
        elif landings and (parent := await repository.resolve(f"{landings[-1].commit}^")):
            # It landed somewhere else, such as the run's own branch. Its commit is as good as an agent's work.
            carried[name] = Carried(
                work=Work(landings[-1].commit, parent), finished=True, trust=landings[-1].trust
            )
    return carried


async def carry_subtasks(
    repository: Repository, state: State, tasks: Sequence[Task], carried: dict[str, Carried], tip: str
) -> tuple[list[Task], dict[str, Carried]]:
    """A task that the latest run left waiting for its subtasks goes on waiting, and is not split again."""
    earlier = state.run.tasks if state.run else {}
    landed = {task.id for task in tasks if task.done or carried.get(task.id, Carried()).landed}
    waiting = {it.parent for it in earlier.values() if it.status is not TaskStatus.CLOSED}
    split = {
        task.id
        for task in tasks
        if task.id in waiting - landed
        and task.fingerprint == earlier[task.id].spec.fingerprint
        and landed.issuperset(task.depends_on)
    }
    parts: list[TaskState] = []
    for task in earlier.values():  # A parent comes before its parts.
        if task.parent in split:
            parts.append(task)
            split.add(task.id)
    specs = [part.spec for part in parts]
    if not parts or {spec.id for spec in specs} & {task.id for task in tasks}:
        return [], {}
    found = carried | await carry_over(repository, state, specs, tip)
    for name in split & waiting:
        found[name] = replace(found.get(name, Carried(trust=earlier[name].trust)), finished=True)
    for part in parts:
        found[part.id] = replace(found.get(part.id, Carried()), parent=part.parent)
    return specs, found
