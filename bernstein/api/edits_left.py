"""Edits in the folder of a closed task that never landed: made after the last submit, or never submitted."""

import contextlib
import shlex

from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Work
from bernstein.errors import BernsteinError
from bernstein.git.repository import Repository
from bernstein.runtime.hand_edits import HandEdits
from bernstein.runtime.needs import Action, Need
from bernstein.runtime.project import Project
from bernstein.workspaces.task_folders import TaskFolder


async def edits_left(project: Project, run: RunState, only: str | None = None) -> list[Need]:
    """For each task of the run, or for `only` one."""
    repository, needs = project.repository, []
    edits = HandEdits(repository, project.workspaces(run.settings))
    for name in dict.fromkeys(it.task for it in edits.workspaces.task_folders() if only in (None, it.task)):
        task = run.tasks.get(name)
        if not (task and task.status is TaskStatus.CLOSED and (folders := edits.folders_of(task.spec))):
            continue
        with contextlib.suppress(BernsteinError, PermissionError):  # `cleanup` lists it all the same.
            if commit := await _missing(repository, edits, folders[0], task, run.branch):
                copy = shlex.join(["git", "-C", str(repository.root), "cherry-pick", "-n", commit[:12]])
                action = Action(copy, f"copy them to your checkout, with {run.branch} checked out")
                needs.append(
                    Need("edits", name, f"they are in {edits.workspaces.path(folders[0].name)}", (action,))
                )
    return needs


async def _missing(
    repository: Repository, edits: HandEdits, folder: TaskFolder, task: TaskState, branch: str
) -> str | None:
    """A commit of those edits, unless the branch has them by now."""
    tip = await repository.tip(branch)
    found = await edits.read(folder, tip=tip)
    if found.tree == (folder.sent or folder.given) and not (folder.sent and task.done_elsewhere):
        return None
    base = found.work.base if found.work else folder.base
    if folder.sent and not task.done_elsewhere:
        base = await repository.objects.commit(folder.sent, base, "As it was submitted\n")
    commit = await repository.objects.commit(found.tree, base, f"Further edits to {task.id}\n")
    merged = await repository.combine(tip, Work(commit, base))
    return commit if merged.conflicts or merged.tree != await repository.tree_of(tip) else None
