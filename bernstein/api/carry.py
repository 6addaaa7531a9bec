"""What a new run takes over from earlier ones, so that nothing is paid for twice."""

from collections.abc import Sequence

from bernstein.core.history import unlanded
from bernstein.core.model import PastLanding, State
from bernstein.core.values import Carried, Work
from bernstein.git.repository import Repository
from bernstein.plan.model import Task


async def on_target(
    repository: Repository, tip: str, landings: Sequence[PastLanding]
) -> dict[PastLanding, str]:
    """The journal says what landed, and git says what is still there, and as which commit."""
    commits: dict[tuple[str, str], str] = {}
    for base in dict.fromkeys(landing.base for landing in landings):
        commits |= {(it.run, it.task): it.commit for it in await repository.landings(tip, base)}
    return {landing: commits[key] for landing in landings if (key := (landing.run, landing.task)) in commits}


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
