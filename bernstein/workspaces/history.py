"""What an agent did with its own git, as far as that bears on which changes are its work."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bernstein.git.command import Git, text

CONVENTIONAL = re.compile(r"(?P<type>[a-z]+)(\([^)\n]+\))?(?P<breaks>!)?: \S")
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/rebasing": "rebase",
    "rebase-apply": "am",
    "BISECT_START": "bisect",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


def open_operation(git_dir: Path) -> str | None:
    """The git command that has been begun and not finished."""
    return next((name for file, name in _OPERATIONS.items() if (git_dir / file).exists()), None)


@dataclass(frozen=True)
class Elsewhere:
    """A commit that HEAD does not lead to."""

    commit: str
    place: str
    """For the agent: "the branch x"."""
    folder: Path | None = None
    """Of a worktree, which may have uncommitted changes too."""


class AgentHistory:
    """It only reads, with commands that run no program that the agent's settings could name."""

    def __init__(self, git: Git, git_dir: Path, given: Iterable[str]) -> None:
        """`given` are commits that the workspace began with."""
        self._git, self._git_dir = git, git_dir
        self._not_given = "".join(f"^{commit}\n" for commit in set(given)).encode()

    async def commit(self, name: str) -> str | None:
        found = await self._output("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return found or None

    async def before_operation(self) -> str | None:
        """Where HEAD was before a rebase or a bisect took it back in history."""
        for file in ("rebase-merge/orig-head", "rebase-apply/orig-head", "BISECT_START"):
            if name := self._read(file):
                return await self.commit(name)
        return None

    def stopped_in_a_commit(self) -> bool:
        return (self._git_dir / "REBASE_HEAD").exists()

    async def start_of(self, commit: str, base: str) -> str:
        """The commit that the agent built on. It is the base, unless the agent went to another."""
        own = (await self._own("rev-list", "--first-parent", commit)).split()
        start = await self.commit(f"{own[-1]}^") if own else commit
        # To merge a branch is a change, even where git only had to move forward.
        for old, new, action in reversed(self._reflog("HEAD")):
            if new == start != base and re.match("merge .*: Fast-forward", action):
                return await self.start_of(old, base) if old != commit else base
        if not start or start == base or not (common := await self._output("merge-base", start, base)):
            return base
        has_caught_up = common == start and await self._output("merge-base", commit, base) == base
        return base if has_caught_up else start

    async def merged_from(self, tip: str, commit: str, base: str) -> str | None:
        """The newest of the target's commits that it has, if that is later than the base."""
        common = await self._output("merge-base", tip, commit)
        is_later = common and common != base and await self._output("merge-base", common, base) == base
        return common if is_later else None

    async def parted(self, commit: str, head: str) -> str | None:
        """The last of its own commits that both lead to."""
        common = await self._output("merge-base", commit, head)
        return common if common and await self._own("rev-list", "-1", common) else None

    async def messages(self, commit: str) -> list[str]:
        """Of its own commits, oldest first."""
        log = await self._own(
            "log", "--first-parent", "--no-merges", "--reverse", "-z", "--format=%B", commit
        )
        return [message.strip() for message in log.split("\0") if message.strip()]

    async def elsewhere(self, head: str) -> list[Elsewhere]:
        """Where else it has left work. Commits that it reset or amended away were given up on purpose."""
        left = [old for old, _, action in self._reflog("HEAD") if action.startswith("checkout: ")]
        places = dict.fromkeys(left, "a commit that is on no branch")
        stashed = [new for _, new, _ in self._reflog("refs/stash")]
        stashed += filter(None, (self._read(f"rebase-{kind}/autostash") for kind in ("merge", "apply")))
        places |= dict.fromkeys(stashed, "the stash")
        branches = await self._output(
            "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"
        )
        moved = (it for it in map(str.split, branches.splitlines()) if self._reflog(f"refs/heads/{it[1]}"))
        places |= {commit: f"the branch {name}" for commit, name in moved}
        own = set((await self._own("rev-list", *places, f"^{head}")).split()) if places else set()
        worktrees = await self.worktrees()
        own -= {it.commit for it in worktrees}
        return [*(Elsewhere(commit, place) for commit, place in places.items() if commit in own), *worktrees]

    async def worktrees(self) -> list[Elsewhere]:
        found = []
        for admin in sorted(self._git_dir.glob("worktrees/*")):
            link = admin / self._read(f"worktrees/{admin.name}/gitdir")
            with contextlib.suppress(OSError):
                # Only a folder that points back is one that the agent could write to.
                back = link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").strip()
                if back.samefile(admin) and (commit := await self.commit(f"worktrees/{admin.name}/HEAD")):
                    folder = link.parent.resolve()
                    found.append(Elsewhere(commit, f"the worktree {folder.name}", folder))
        return found

    def _reflog(self, ref: str) -> list[tuple[str, str, str]]:
        entries = re.findall(
            r"(?m)^([0-9a-f]{40,}) ([0-9a-f]{40,}) [^\t\n]*\t?(.*)", self._read(f"logs/{ref}")
        )
        return [(old, new, action) for old, new, action in entries]

    def _read(self, file: str) -> str:
        path = self._git_dir / file
        return os.fsdecode(path.read_bytes()).strip() if path.is_file() else ""

    async def _own(self, command: str, *args: str) -> str:
        """Leaves out the commits that it was given, or has fetched."""
        words = (command, "--ignore-missing", "--stdin", *args, "--not", "--remotes", "--")
        return await self._output(*words, stdin=self._not_given)

    async def _output(self, *args: str, stdin: bytes = b"") -> str:
        env = {"GIT_DIR": str(self._git_dir), "GIT_ALLOW_PROTOCOL": ""}
        return text((await self._git.run(*args, env=env, stdin=stdin, ok=(0, 1, 128))).stdout).strip()


def best_message(messages: Iterable[str], *, any_form: bool) -> str:
    """The conventional message that says most about the release. With `any_form`, the last one will do too."""

    def weight(message: str) -> tuple[bool, bool, bool]:
        found = CONVENTIONAL.match(message)
        assert found
        return (
            bool(found["breaks"] or "\nBREAKING CHANGE" in message),
            found["type"] == "feat",
            found["type"] == "fix",
        )

    messages = list(messages)
    conventional = [it for it in messages if CONVENTIONAL.match(it) and not it.startswith("wip")]
    return max(conventional, key=weight, default=messages[-1] if any_form and messages else "")
