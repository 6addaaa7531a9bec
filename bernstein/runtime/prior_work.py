"""What a new run takes over from earlier ones, so that nothing is paid for twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from bernstein.core.history import unlanded
from bernstein.core.state import PastLanding, State, Unlanded
from bernstein.core.values import Evidence, PriorWork, Work
from bernstein.git.repository import Repository
from bernstein.plan.model import Task
from bernstein.runtime.landed import found_on, holds, on_target


async def known_landings(
    repository: Repository, state: State, tip: str, wanted: Callable[[str, PastLanding], bool]
) -> dict[PastLanding, str]:
    """With their keys, the oldest first. One that was undone counts where the revert has not reached."""
    undone = {it: key for key, it in reversed(state.undone.items()) if wanted(key, it)}
    standing: dict[PastLanding, str] = {}
    for landing, commit in (await on_target(repository, tip, list(undone))).items():
        parent = await repository.resolve(f"{commit}^")
        if landing.subtasks:
            stands = {it.id for it in landing.subtasks} <= {it.task for it in standing}
        else:
            stands = parent is not None and await holds(repository, tip, Work(commit, parent))
        if stands:
            standing[landing] = undone[landing]
    return standing | {it: key for key, it in state.landed.items() if wanted(key, it)}


async def find_prior_work(
    repository: Repository, state: State, tasks: Sequence[Task], tip: str
) -> tuple[list[Task], dict[str, PriorWork]]:
    """Also the subtasks of those that were split and have not landed here, which are not split again."""
    left = unlanded(state)
    # The journal may have been deleted, or this may be another clone.
    recorded = {it.run for it in (*state.landed.values(), *state.undone.values())}
    unrecorded = {
        spec: it for spec, it in (await repository.specs_landed(tip)).items() if it.run not in recorded
    }
    if not (left or recorded or unrecorded or state.unchanged or state.by_hand):
        return [], {}
    every, splits = _with_subtasks(state, left, tasks)
    prints = {task.id: task.fingerprint for task in every}
    past: dict[str, list[PastLanding]] = {fingerprint: [] for fingerprint in prints.values()}
    known = await known_landings(repository, state, tip, lambda key, _: _fingerprint(key) in past)
    for landing, key in known.items():
        past[_fingerprint(key)].append(landing)
    newest = next((it.commit for it in reversed(state.landed.values())), tip)
    present = await found_on(repository, tip, {it: _fingerprint(key) for it, key in known.items()}, newest)
    found = {}
    for name, fingerprint in prints.items():
        landings, letter = past[fingerprint], left.get(fingerprint)
        if here := [landing for landing in landings if landing in present]:
            last = here[-1]
            found[name] = PriorWork(
                present[last], trust=last.trust, evidence=last.evidence, account=last.author_summary
            )
        elif fingerprint in unrecorded:
            found[name] = PriorWork(
                unrecorded[fingerprint].commit, evidence=Evidence(unrecorded[fingerprint].proof)
            )
        elif (same := state.unchanged.get(fingerprint)) and await repository.contains(tip, same.commit):
            found[name] = same.prior_work
        elif source := letter if letter and _has_progress(letter) else next(reversed(landings), None):
            is_whole = name in splits or not source.subtasks
            if is_whole and (carried := await _work_of(repository, source)):
                found[name] = carried
        prior = found.get(name, PriorWork())
        if (by_hand := state.by_hand.get(fingerprint)) and not prior.is_closed:
            found[name] = replace(PriorWork() if by_hand.done else prior, by_hand=replace(by_hand, task=name))
    return _still_needed(tasks, splits, found)


def _has_progress(left: Unlanded) -> bool:
    return bool(left.prior_work.work or left.prior_work.tests or left.prior_work.notes or left.subtasks)


async def _work_of(repository: Repository, earlier: Unlanded | PastLanding) -> PriorWork | None:
    """None if git no longer has it."""
    if isinstance(earlier, Unlanded):
        work = earlier.prior_work.work
        return earlier.prior_work if work is None or await repository.resolve(work.commit) else None
    # It landed somewhere else, such as the run's own branch. Its commit is as good as an agent's work.
    parent = await repository.resolve(f"{earlier.commit}^")
    if parent is None:
        return None
    work = Work(earlier.commit, parent)
    return PriorWork(
        work=work,
        finished=True,
        trust=earlier.trust,
        evidence=earlier.evidence,
        account=earlier.author_summary,
    )


def _fingerprint(key: str) -> str:
    return key.partition("@")[0]


def _with_subtasks(
    state: State, left: Mapping[str, Unlanded], tasks: Sequence[Task]
) -> tuple[list[Task], dict[str, tuple[Task, ...]]]:
    """These tasks and all that they were last split into, and each split by its task's id."""
    latest = {_fingerprint(key): it.subtasks for key, it in (state.undone | state.landed).items()}
    latest |= {key: it.subtasks for key, it in left.items() if _has_progress(it)}
    every, splits = list(tasks), {}
    taken = {task.id for task in tasks}
    for task in every if any(latest.values()) else ():
        subtasks = latest.get(task.fingerprint)
        if subtasks and taken.isdisjoint(names := {it.id for it in subtasks}):
            splits[task.id] = subtasks
            every += subtasks
            taken |= names
    return every, splits


def _still_needed(
    tasks: Sequence[Task], splits: Mapping[str, tuple[Task, ...]], found: Mapping[str, PriorWork]
) -> tuple[list[Task], dict[str, PriorWork]]:
    every = list(tasks)
    carried = {task.id: found[task.id] for task in tasks if task.id in found}
    for task in every:
        if task.done or task.id not in found or found[task.id].is_closed:
            continue
        siblings = {it.id for it in splits.get(task.id, ())}
        for part in splits.get(task.id, ()):
            # What its parent needs had landed when it was made, but need not have landed here.
            needs = (*(name for name in part.depends_on if name in siblings), *task.depends_on)
            every.append(part.model_copy(update={"depends_on": needs}))
            carried[part.id] = replace(found.get(part.id, PriorWork()), parent=task.id)
    return every[len(tasks) :], carried
