"""Asking for more of a task that has landed, in any run."""

from itertools import count

from bernstein.core.decision import Refused
from bernstein.core.state import RunState
from bernstein.core.statuses import STUCK, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.plan.model import EarlierTask, Task, lowest_trust
from bernstein.runtime.landed import found_on
from bernstein.runtime.project import Project
from bernstein.text import clip, command

LONGEST_REQUEST = 20_000
_INHERITED = ("role", "story", "cli", "model", "effort", "context_files", "mcp_servers", "tests_first")


def free_id(project: Project, task: str) -> str:
    """One that no run has had, so that `logs` and `diff` go on finding each follow-up."""
    state = project.state()
    taken = {*project.latest_run().tasks, *(it.spec.id for it in state.unlanded.values())}
    taken.update(it.task for it in (*state.landed.values(), *state.undone.values()))
    taken.update(it.task for it in state.unchanged.values())
    stem = f"{task.partition('-follow-up')[0][:48]}-follow-up"
    return next(it for it in (f"{stem}-{n}" if n > 1 else stem for n in count(1)) if it not in taken)


def described(run: RunState, task: TaskState) -> EarlierTask:
    summary, commits = task.author_summary or task.summary, tuple(run.commits_of(task))
    return EarlierTask(id=task.id, title=task.spec.title, commits=commits, summary=summary, trust=task.trust)


def following(new: Task, run: RunState, earlier: TaskState) -> Task:
    """It has the earlier task's agent, trust and need for approval, and waits for it if it is under way."""
    spec = earlier.spec
    requests = [
        *(it.request for it in spec.builds_on if it.request),
        spec.description or spec.title,
        *earlier.notes,
    ]
    request = clip("\n\nAnd then:\n\n".join(requests), LONGEST_REQUEST)
    known = described(run, earlier).model_copy(update={"request": request})
    changes = {name: getattr(spec, name) for name in _INHERITED} | {
        "builds_on": (known,),
        "depends_on": () if earlier.status is TaskStatus.CLOSED else (spec.id,),
        "trust": lowest_trust(new.trust, earlier.trust),
        "approval_required": spec.approval_required,
    }
    return new.model_copy(update=changes)


async def branch_for(project: Project, run: RunState, earlier: TaskState) -> str:
    """Where a follow-up can land: the live run's branch, or else the user's, or else where the task landed."""
    name, latest, is_live = earlier.id, project.latest_run(), project.is_live()
    if earlier.status is not TaskStatus.CLOSED:
        if is_live and run.id == latest.id and earlier.status not in STUCK:
            return latest.target
        raise Refused(
            f"{name} has not landed, so there is nothing to follow up. "
            f"Tell its next agent with `{command('steer', name, 'YOUR MESSAGE')}`."
        )
    here = await project.repository.current_branch()
    # Each target, with the branch that its work goes to.
    choices = (
        {latest.target: latest.branch} if is_live else {it: it for it in (here, run.target, run.branch) if it}
    )
    for target, branch in choices.items():
        if await _holds_work(project, branch, earlier):
            return target
    raise Refused(
        f"The work of {name} is not on {' or '.join(choices.values())}: it has been undone, or is on another "
        f"branch. Merge it, or add a task of its own with `{command('add-task', 'TITLE')}`."
    )


async def _holds_work(project: Project, branch: str, task: TaskState) -> bool:
    repository, state = project.repository, project.state()
    if (tip := await repository.resolve(f"refs/heads/{branch}")) is None:
        return False
    own = {it: key for key, it in state.landed.items() if key.startswith(f"{task.spec.fingerprint}@")}
    if task.commit and own:
        return bool(await found_on(repository, tip, own, next(reversed(state.landed.values())).commit))
    if any(key.startswith(f"{task.spec.fingerprint}@") for key in state.undone):
        return False
    return task.commit is None or await repository.contains(tip, task.commit)
