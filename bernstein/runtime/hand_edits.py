"""The life of a workspace that a person may edit: a suspended agent's, or one that `task checkout` made.

It is let go only once it holds nothing of theirs: they changed nothing, or what they changed has landed.
"""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from bernstein.core import events as ev
from bernstein.core.state import RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import FailureKind, Work
from bernstein.errors import BernsteinError
from bernstein.git.command import GitError
from bernstein.plan.model import Task
from bernstein.process.note import JobNote
from bernstein.runtime.ports import Repository, Workspaces, World
from bernstein.runtime.workspaces import paths_in
from bernstein.workspaces.collect import Expected
from bernstein.workspaces.task_folders import TaskFolder


@dataclass(frozen=True)
class Contents:
    """What a task's folder has now."""

    work: Work | None
    tree: str
    left_out: str | None
    """Why some work is not among those files, as in a stash."""
    ignored: tuple[str, ...]
    """Files that git ignores, and that the person has written or changed."""
    is_untouched: bool
    """It is as it was given, even in the files that git ignores."""
    is_sent: bool


def commit_of(work: Work | None) -> str:
    return work.commit if work and not work.unchanged else ""


def is_suspended(task: TaskState) -> bool:
    is_stuck = task.status in (TaskStatus.BLOCKED, TaskStatus.CANCELLED)
    return is_stuck and task.failure is not None and task.failure.kind is FailureKind.SUSPENDED


@dataclass(frozen=True)
class HandEdits:
    repository: Repository
    workspaces: Workspaces

    @staticmethod
    def of(world: World) -> "HandEdits":
        return HandEdits(world.repository, world.workspaces)

    def folders_of(self, spec: Task) -> list[TaskFolder]:
        """The newest first."""
        ready = (it for it in self.workspaces.task_folders() if it.given and self.workspaces.exists(it.name))
        return [it for it in ready if it.fingerprint == spec.fingerprint]

    async def read(self, folder: TaskFolder, *, ref: str = "", tip: str | None = None) -> Contents:
        """It changes nothing there. `tip` is the target's, which the person may have merged."""
        place = self.workspaces.path(folder.name)
        given = paths_in(await self.repository.diff(folder.base, folder.given))
        expected = Expected(folder.base, ref, folder.tool_files, given, by_person=True, tip=tip)
        try:
            found = await self.workspaces.collect(folder.name, expected)
        except GitError as error:
            raise BernsteinError(f"The files in {place} cannot be taken: {error.said}.") from None
        tree = await self.repository.tree_of(found.work.commit if found.work else folder.base)
        left_out = found.problem.message if found.problem else None
        ignored = tuple(path for path in found.ignored if _changed_at(place / path) > folder.at)
        is_all = not (left_out or ignored)
        return Contents(
            found.work,
            tree,
            left_out,
            ignored,
            is_all and tree == folder.given,
            is_all and tree == folder.sent,
        )

    async def current(self, task: TaskState) -> TaskFolder | None:
        """Its newest, unless agents have gone further since and nothing in it is still to be sent."""
        for folder in self.folders_of(task.spec)[:1]:
            is_up_to_date = task.status is not TaskStatus.CLOSED and commit_of(task.work) in (
                "",
                *folder.follows,
            )
            if is_up_to_date or not await self._can_go(folder, once_sent=True):
                return folder
        return None

    async def keep(
        self, folder: TaskFolder, note: JobNote, earlier: list[Work | None], ended: ev.AgentEnded
    ) -> None:
        """For the workspace of an agent that was suspended. `earlier` is the work that it went on from."""
        if not self.workspaces.exists(folder.name):
            return
        work = ended.work or ended.unresolved
        base = work.base if work else note.base
        given = await self.repository.tree_of(work.commit if work else base)
        if base != note.base or (ended.failure and ended.failure.kind is FailureKind.SENT_BACK):
            # The agent's own use of git has left the files other than as its work has them.
            self.workspaces.let_go(folder.name)
            await self.workspaces.check_out(folder.name, base, given)
        follows = tuple(dict.fromkeys(map(commit_of, (ended.work, *earlier))))
        self.workspaces.keep(replace(folder, base=base, given=given, follows=follows))
        await self.workspaces.drop_agents_git(folder.name, base)

    async def for_an_agent(self, spec: Task, work: Work | None, tip: str) -> tuple[Work | None, bool]:
        """What its next agent goes on from, and whether a person has changed that. An edited workspace stays."""
        for folder in (it for it in self.folders_of(spec) if commit_of(work) in it.follows):
            found = await self.read(folder, tip=tip)
            if found.is_untouched and folder.sent in ("", folder.given):
                self.workspaces.let_go(folder.name)
                continue
            self.workspaces.keep(replace(folder, sent=found.tree))
            return found.work, found.tree != folder.given
        return work, False

    async def let_go_of_finished(self, state: State, *, spare: RunState | None = None) -> None:
        """Those of the run to `spare` stay if a person has had them, since their shell may still be there."""
        tasks = state.run.tasks.values() if state.run else ()
        waiting = {key for key, it in state.by_hand.items() if not it.done}
        waiting |= {
            it.spec.fingerprint for it in tasks if it.status is TaskStatus.BLOCKED and is_suspended(it)
        }
        waiting |= {it.spec.fingerprint for it in spare.tasks.values() if it.by_hand} if spare else set()
        landed = {key.partition("@")[0] for key in state.landed}
        landed -= {it.spec.fingerprint for it in tasks if it.status is not TaskStatus.CLOSED}
        for folder in (it for it in self.workspaces.task_folders() if it.fingerprint not in waiting):
            is_there = folder.given and self.workspaces.exists(folder.name)
            if not is_there or await self._can_go(folder, once_sent=folder.fingerprint in landed):
                self.workspaces.let_go(folder.name)

    async def _can_go(self, folder: TaskFolder, *, once_sent: bool) -> bool:
        with contextlib.suppress(BernsteinError, PermissionError):  # What cannot be read may hold anything.
            found = await self.read(folder)
            return found.is_untouched or (once_sent and found.is_sent)
        return False


def _changed_at(path: Path) -> float:
    with contextlib.suppress(OSError):
        return path.lstat().st_ctime  # A file that was moved in keeps its mtime.
    return 0
