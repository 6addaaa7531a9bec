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
from bernstein.workspaces.kept import Kept


@dataclass(frozen=True)
class Contents:
    """What a kept workspace has now."""

    work: Work | None
    tree: str
    left_out: str | None
    """Why some work is not among those files, as in a stash."""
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

    def kept_for(self, spec: Task) -> list[Kept]:
        """The newest first."""
        ready = (it for it in self.workspaces.kept() if it.given and self.workspaces.exists(it.name))
        return [it for it in ready if it.fingerprint == spec.fingerprint]

    async def read(self, kept: Kept, *, ref: str = "", tip: str | None = None) -> Contents:
        """It changes nothing there. `tip` is the target's, which the person may have merged."""
        given = paths_in(await self.repository.diff(kept.base, kept.given))
        expected = Expected(kept.base, ref, kept.tool_files, given, by_person=True, tip=tip)
        try:
            found = await self.workspaces.collect(kept.name, expected)
        except GitError as error:
            folder = self.workspaces.path(kept.name)
            raise BernsteinError(f"The files in {folder} cannot be taken: {error.said}.") from None
        tree = await self.repository.tree_of(found.work.commit if found.work else kept.base)
        left_out, folder = found.problem.message if found.problem else None, self.workspaces.path(kept.name)
        is_newer = any(_changed_at(folder / path) > kept.at for path in found.ignored)
        is_untouched = tree == kept.given and not (left_out or is_newer)
        return Contents(found.work, tree, left_out, is_untouched, tree == kept.sent and not left_out)

    async def current(self, task: TaskState) -> Kept | None:
        """Its newest, unless agents have gone further since and nothing in it is still to be sent."""
        for kept in self.kept_for(task.spec)[:1]:
            is_up_to_date = task.status is not TaskStatus.CLOSED and commit_of(task.work) in (
                "",
                *kept.follows,
            )
            if is_up_to_date or not await self._can_go(kept, once_sent=True):
                return kept
        return None

    async def keep(self, kept: Kept, note: JobNote, earlier: list[Work | None], ended: ev.AgentEnded) -> None:
        """For the workspace of an agent that was suspended. `earlier` is the work that it went on from."""
        if not self.workspaces.exists(kept.name):
            return
        work = ended.work or ended.unresolved
        base = work.base if work else note.base
        given = await self.repository.tree_of(work.commit if work else base)
        if base != note.base or (ended.failure and ended.failure.kind is FailureKind.SENT_BACK):
            # The agent's own use of git has left the files other than as its work has them.
            self.workspaces.let_go(kept.name)
            await self.workspaces.check_out(kept.name, base, given)
        follows = tuple(dict.fromkeys(map(commit_of, (ended.work, *earlier))))
        self.workspaces.keep(replace(kept, base=base, given=given, follows=follows))
        await self.workspaces.drop_agents_git(kept.name, base)

    async def for_an_agent(self, spec: Task, work: Work | None, tip: str) -> tuple[Work | None, bool]:
        """What its next agent goes on from, and whether a person has changed that. An edited workspace stays."""
        for kept in (it for it in self.kept_for(spec) if commit_of(work) in it.follows):
            found = await self.read(kept, tip=tip)
            if found.is_untouched and kept.sent in ("", kept.given):
                self.workspaces.let_go(kept.name)
                continue
            self.workspaces.keep(replace(kept, sent=found.tree))
            return found.work, found.tree != kept.given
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
        for kept in (it for it in self.workspaces.kept() if it.fingerprint not in waiting):
            is_there = kept.given and self.workspaces.exists(kept.name)
            if not is_there or await self._can_go(kept, once_sent=kept.fingerprint in landed):
                self.workspaces.let_go(kept.name)

    async def _can_go(self, kept: Kept, *, once_sent: bool) -> bool:
        with contextlib.suppress(BernsteinError, PermissionError):  # What cannot be read may hold anything.
            found = await self.read(kept)
            return found.is_untouched or (once_sent and found.is_sent)
        return False


def _changed_at(path: Path) -> float:
    with contextlib.suppress(OSError):
        return path.lstat().st_mtime
    return 0
