"""What permissions add to a session: a guard for its tool calls, and a screen for its prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bernstein.runtime.context import Context
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session.brief import Brief

if TYPE_CHECKING:
    from bernstein.extras.permissions.approver import ToolCallApprover

MOST_BYTES = 4 << 20


@dataclass(frozen=True)
class PromptFilter:
    """Keeps out sensitive files, and their lines wherever those turn up."""

    patterns: Sequence[str] = ()
    secrets: frozenset[str] = frozenset()

    def text(self, text: str) -> str:
        if not self.secrets:
            return text
        from bernstein.extras.permissions.sensitive import screened

        return screened(text, self.secrets)

    def patch(self, patch: str) -> str:
        if not self.patterns:
            return patch
        from bernstein.extras.permissions.sensitive import screened_patch

        return self.text(screened_patch(self.patterns, patch))

    def hides(self, path: str) -> bool:
        if not self.patterns:
            return False
        from bernstein.extras.permissions.sensitive import is_sensitive

        return is_sensitive(self.patterns, path)

    def files(self, files: Mapping[str, str]) -> dict[str, str]:
        return {path: self.text(text) for path, text in files.items() if not self.hides(path)}

    def brief(self, brief: Brief) -> Brief:
        """What gates printed and what agents said."""
        text = self.text
        failed_attempts = tuple(
            replace(
                it,
                said=text(it.said),
                failure=replace(it.failure, message=text(it.failure.message), output=text(it.failure.output)),
            )
            for it in brief.failed_attempts
        )
        landed = tuple(replace(it, summary=text(it.summary)) for it in brief.dependencies)
        return replace(brief, failed_attempts=failed_attempts, dependencies=landed)


async def files_at(world: World, commit: str) -> list[str]:
    """Those that a worktree begins with."""
    tracked = await world.repository.paths(commit) if await world.repository.resolve(commit) else []
    return [*tracked, *copied_files(world)]


def copied_files(world: World) -> list[str]:
    root, copied = world.repository.root, world.settings.worktree_setup.copy_files
    found = (it for pattern in copied for path in root.glob(pattern) for it in (path, *path.rglob("*")))
    return [str(it.relative_to(root)) for it in found]


async def guard_for(
    world: World, name: str, job: Job, run: tuple[Context, str] | None = None
) -> "ToolCallApprover | None":
    """None, with nothing imported, unless the agent was started under a mode. `run` comes with its task."""
    if "guard" not in job.note:
        return None
    from bernstein.extras.permissions.approver import Asking, ToolCallApprover

    files = await files_at(world, job.note.get("base", "HEAD"))
    return ToolCallApprover(world, name, job, files, Asking(*run) if run else None)


async def screen_at(world: World, commit: str) -> PromptFilter:
    patterns = world.settings.permissions.sensitive
    if not patterns:
        return PromptFilter()
    from bernstein.extras.permissions.sensitive import secrets_in

    # A pattern may itself be the path of a file that the user has not committed.
    paths = filter(PromptFilter(patterns).hides, dict.fromkeys((*patterns, *await files_at(world, commit))))
    secrets, room = set[str](), MOST_BYTES
    for path in paths:
        if room > 0 and (data := await world.repository.read_for_prompt(commit, path)) and b"\0" not in data:
            secrets |= secrets_in(data)
            room -= len(data)
    return PromptFilter(patterns, frozenset(secrets))
