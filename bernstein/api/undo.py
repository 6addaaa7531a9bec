"""Taking landed tasks back. A revert is a task like any other, whose work is ready before it starts."""

import secrets

from bernstein.api.carry import on_target
from bernstein.api.project import Project
from bernstein.core.values import Carried, slug
from bernstein.errors import InputError
from bernstein.git.repository import WORK_REFS
from bernstein.plan.model import Task


async def reverts(
    project: Project, branch: str, task: str | None, story: str | None
) -> list[tuple[Task, Carried]]:
    """Newest first, each waiting for the one before."""
    state, repository = project.state(), project.repository
    wanted = {
        landing: key
        for key, landing in state.landed.items()
        if landing.task == task or (story and (landing.story or "").lower() == story.lower())
    }
    present = await on_target(repository, await repository.tip(branch), list(wanted))
    if not present:
        what = f"Task {task!r} has not" if task else f"No task of story {story!r} has"
        raise InputError(
            f"{what} landed on {branch}, or it has been undone. `bernstein status` lists the tasks."
        )
    made: list[tuple[Task, Carried]] = []
    taken = set(state.run.tasks) if state.run and project.is_live() else set()
    for landing in list(reversed(present))[: 1 if task else None]:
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
            depends_on=(made[-1][0].id,) if made else (),
        )
        made.append((spec, Carried(work=work, finished=True, refs=(work.ref or "",), undoes=wanted[landing])))
    return made
