"""Taking landed tasks back. A revert is a task like any other, whose work is ready before it starts."""

import contextlib
import secrets

from bernstein.api.client import NoLiveRun
from bernstein.api.tasks import NewTask, Tasks
from bernstein.core.state import PastLanding
from bernstein.core.statuses import SETTLED
from bernstein.core.values import PriorWork, slug
from bernstein.errors import BernsteinError, InputError
from bernstein.git.repository import WORK_REFS
from bernstein.plan.model import Plan, Task
from bernstein.runtime import start
from bernstein.runtime.landed import on_target
from bernstein.runtime.prior_work import known_landings
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run
from bernstein.text import listed


async def undo(project: Project, tasks: Tasks, task: str | None, story: str | None) -> Run | None:
    if bool(task) == bool(story):
        raise InputError("Name either a task or a story to undo.")
    latest = project.latest_run()
    if not project.is_live() and latest.agents:
        raise BernsteinError(
            "An interrupted run still has agents. First `bernstein resume` or `bernstein stop`."
        )
    branch = await _branch_for(project, task, story)
    reverts = await _reverts(project, branch, task, story)
    with contextlib.suppress(NoLiveRun):
        await tasks.submit(*reverts)
        return None
    plan = Plan(name=f"Undo {task or story}", tasks=tuple(it.spec for it in reverts))
    ready = {it.spec.id: it.prior_work for it in reverts}
    # Naming the user's own branch would get round settings that send work to pull requests.
    target = None if branch == await project.repository.current_branch() else branch
    return await start.start(
        project, start.RunRequest(plan, latest.overrides, target, True, ready, with_backlog=False)
    )


async def _branch_for(project: Project, task: str | None, story: str | None) -> str:
    """The branch that is checked out, unless the work is only on the latest run's target."""
    repository, latest = project.repository, project.latest_run()
    if project.is_live():
        return latest.branch
    here = await repository.current_branch()
    for branch in filter(None, (here, latest.target)):
        tip = await repository.resolve(f"refs/heads/{branch}")
        if tip and await on_target(repository, tip, list(await _named(project, tip, task, story))):
            return branch
    return here or latest.target


async def _named(project: Project, tip: str, task: str | None, story: str | None) -> dict[PastLanding, str]:
    def is_named(_: str, landing: PastLanding) -> bool:
        in_story = bool(story) and (landing.story or "").lower() == (story or "").lower()
        return in_story or task in (landing.task, *landing.part_of)

    return await known_landings(project.repository, project.state(), tip, is_named)


async def _reverts(project: Project, branch: str, task: str | None, story: str | None) -> list[NewTask]:
    """Newest first, each waiting for the one before."""
    state, repository = project.state(), project.repository
    tip = await repository.tip(branch)
    wanted = await _named(project, tip, task, story)
    present = await on_target(repository, tip, list(wanted))
    if not present:
        what = f"Task {task!r} has not" if task else f"No task of story {story!r} has"
        raise InputError(
            f"{what} landed on {branch}, or it has been undone. `bernstein status` lists the tasks."
        )
    live = list(state.run.tasks.values()) if state.run and project.is_live() else []
    keys = {wanted[landing] for landing in present}
    if begun := [it.id for it in live if it.prior_work.undoes in keys and it.status not in SETTLED]:
        raise InputError(f"The live run is already undoing that, as {listed(begun)}.")
    made: list[NewTask] = []
    taken = {it.id for it in live}
    newest_first = list(reversed(present))
    if task:
        # Its latest landing, with the subtasks that did its work.
        own = [at for at, it in enumerate(newest_first) if it.task == task and at > 0]
        newest_first = newest_first[: min(own, default=None)]
    for landing in newest_first:
        name = f"undo-{landing.task}"
        while name in taken:
            name += "_"
        taken.add(name)
        work = await repository.reverse(
            present[landing], f"{WORK_REFS}/undo-{secrets.token_hex(4)}/{slug(name)}"
        )
        spec = Task(
            id=name,
            title=f'Revert "{landing.title}"',
            description=f"Take back what commit {present[landing]} did, and nothing else.",
            depends_on=(made[-1].spec.id,) if made else (),
        )
        prior_work = PriorWork(work=work, finished=True, refs=(work.ref or "",), undoes=wanted[landing])
        made.append(NewTask(spec, prior_work=prior_work))
    return made
