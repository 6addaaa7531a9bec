"""What a new run needs in order to go on from a step of an old one."""

from dataclasses import replace

from bernstein.core.history import unlanded
from bernstein.core.state import RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import PriorWork
from bernstein.plan.model import Plan


def fork_of(state: State) -> tuple[Plan, dict[str, PriorWork]]:
    """The tasks that the run had then, with what each had achieved. Nothing later is carried."""
    run = state.run
    assert run
    dropped, saved = _cancelled(run), unlanded(state)
    tasks = [task for task in run.tasks.values() if task.id not in dropped]
    carried = {}
    for task in tasks:
        left = saved.get(task.spec.fingerprint)
        if task.status is TaskStatus.CLOSED:
            carried[task.id] = PriorWork(
                task.commit,
                trust=task.trust,
                evidence=task.evidence,
                account=task.author_summary,
                unchanged=task.needs_no_change,
                by_hand=task.by_hand if task.done_elsewhere else None,
            )
        elif task.status is TaskStatus.WAITING_FOR_SUBTASKS:
            carried[task.id] = PriorWork(work=task.work, finished=True, trust=task.trust)
        elif left and left.run == run.id:
            # The refs stay the old run's, or landing in the fork would delete them.
            carried[task.id] = replace(left.prior_work, refs=())
        else:
            carried[task.id] = replace(task.prior_work, refs=())
    return run.plan.model_copy(update={"tasks": tuple(task.spec for task in tasks)}), carried


def _cancelled(run: RunState) -> set[str]:
    """With the tasks that depend on them."""
    pending = [task.id for task in run.tasks.values() if task.status is TaskStatus.CANCELLED]
    found = set(pending)
    while pending:
        new = set(run.task_index.dependents(pending.pop())) - found
        found |= new
        pending += new
    return found
