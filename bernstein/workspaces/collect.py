"""Collecting an agent's work: what it changed, which is not always how its folder differs from the base."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bernstein.core.values import Failure, FailureKind, Work
from bernstein.git import private
from bernstein.git.command import GitError
from bernstein.git.work_tree import WorkTree
from bernstein.text import listed
from bernstein.workspaces.history import AgentHistory, Elsewhere, best_message, open_operation
from bernstein.workspaces.snapshot import Snapshot
from bernstein.workspaces.untracked import likely_source, maybe_by_hand

FOLDER_DELETED = Failure(
    FailureKind.SENT_BACK,
    "its folder was deleted while it worked",
    "The files that were missing have been put back as they were before. Some of your edits may be gone: check "
    "that the task is complete.",
)


@dataclass(frozen=True)
class Expected:
    """What is known of the task whose work is collected."""

    base: str
    ref: str
    tool_files: Sequence[str] = ()
    """Patterns for what its agent's own program leaves."""
    files: Collection[str] = ()
    """Those that the task names. They land even if git ignores them."""
    asked_about: Collection[str] = ()
    """Files that an earlier agent was asked about, and has decided on."""
    by_person: bool = False
    """The folder is then left exactly as it is, and only its files count. A `ref` may be empty."""
    tip: str | None = None
    """The target's, which a person may have merged."""


@dataclass(frozen=True)
class Collected:
    work: Work | None = None
    """None if nothing changed."""
    problem: Failure | None = None
    """Why the work has to go back to its agent."""
    ignored: Sequence[str] = ()
    """In a person's folder, the files that are not work and that they may have written."""


@dataclass
class Collector:
    tree: WorkTree
    git_dir: Path | None
    """The agent's own. None if it is gone, so that the folder may have been deleted too."""
    template: private.Template
    not_work: Collection[str]
    expected: Expected
    _problems: list[tuple[str, str]] = field(default_factory=list)
    _asking_about: list[str] = field(default_factory=list)
    _ignored: Sequence[str] = ()

    async def collect(self) -> Collected:
        repository, base, ref = self.tree.repository, self.expected.base, self.expected.ref
        kept: list[str] = []
        message = ""
        if self.expected.by_person and self.git_dir is None:
            raise GitError("add", "its .git folder was deleted or replaced")
        if self.git_dir is None:
            start, tree = base, await self._what_is_left()
        elif self._has_only_edited(self.git_dir):
            start, tree = base, await self._files(staged=self._changed_index(self.git_dir))
        else:
            given = [base, *(commit.decode() for commit in self.template.refs.values())]
            history = AgentHistory(repository.git, self.git_dir, given)
            start, tree, kept, message = await self._from_history(history, self.git_dir)
        if not self.expected.by_person:
            await self._look_for_rewound_files(start, tree)
        problem = None
        if self._problems:
            causes, advice = zip(*self._problems, strict=True)
            problem = Failure(
                FailureKind.SENT_BACK, "; ".join(causes), "\n".join(advice), files=tuple(self._asking_about)
            )
        if tree == await repository.tree_of(start) and not kept:
            return Collected(None, problem, self._ignored)
        commit = await repository.objects.commit(
            tree, start, f"Work of {ref.rpartition('/')[2]}\n", also=kept
        )
        if ref:
            await repository.objects.change_refs(f"update {ref} {commit}")
        return Collected(Work(commit, start, ref or None, message=message), problem, self._ignored)

    def _has_only_edited(self, git_dir: Path) -> bool:
        names = set(os.listdir(git_dir)) - {"git-crypt", "lfs"}
        if "commondir" in names:
            return True  # A worktree of format version 1, whose refs are the user's and say nothing of the agent.
        return (
            names <= private.AS_CREATED
            and "HEAD" in names
            and (git_dir / "HEAD").read_bytes().strip() == self.expected.base.encode()
        )

    def _changed_index(self, git_dir: Path) -> Path | None:
        theirs, ours = git_dir / "index", self.tree.index
        if not theirs.is_file() or (ours.exists() and theirs.stat().st_mtime_ns == ours.stat().st_mtime_ns):
            return None
        if (git_dir / "objects").is_dir():
            self.tree = replace(self.tree, borrows=git_dir / "objects")
        return theirs

    async def _files(self, *, staged: Path | None = None, on_top_of: str | None = None) -> str:
        expected = self.expected
        snapshot = Snapshot(self.tree, self.template.ignored_everywhere, by_person=expected.by_person)
        tree = await snapshot.take(
            expected.base, self.not_work, expected.tool_files, staged=staged, on_top_of=on_top_of
        )
        named = [path for path in snapshot.ignored if path in expected.files]
        if expected.by_person:
            self._ignored = maybe_by_hand(
                self.tree.folder, (it for it in snapshot.ignored if it not in named)
            )
        others = (path for path in snapshot.ignored if path not in named and path not in expected.asked_about)
        if hidden := likely_source(self.tree.folder, others, self.tree.repository.root):
            self._asking_about += hidden
            self._problems.append((
                f"git ignores these new files: {listed(hidden)}",
                "These are now part of your change, and will land although git ignores them. Delete any that is "
                "generated or only for this machine, as your last step. If an ignore rule hides source by mistake, "
                "mend the rule.\n" + "\n".join(hidden),
            ))  # fmt: skip
        if forced := named if expected.by_person else [*named, *hidden]:
            tree = await snapshot.add(forced)
        await self.tree.adopt([tree], [f"{expected.base}^{{tree}}"])
        return tree

    async def _look_for_rewound_files(self, start: str, tree: str) -> None:
        """`git checkout origin/main -- FILE` is meant to undo the agent's own edits. It undoes unpushed commits too."""
        repository = self.tree.repository
        if not (
            remotes := {
                commit: name for commit, name in self.template.remote_tips().items() if commit != start
            }
        ):
            return
        edited = [it.path for it in await repository.diff(start, tree) if it.status == "modified"]

        async def same(paths: Sequence[str], first: str, second: str) -> list[str]:
            resolve = repository.resolve
            return [it for it in paths if await resolve(f"{first}:{it}") == await resolve(f"{second}:{it}")]

        for commit, name in remotes.items():
            if not (
                alike := await same(
                    [it for it in edited if it not in self.expected.asked_about], tree, commit
                )
            ):
                continue
            fork = await repository.git.output("merge-base", start, commit, ok=(0, 1))
            only_modes = await same(alike, tree, start)
            if fork and (rewound := [it for it in await same(alike, tree, fork) if it not in only_modes]):
                self._asking_about += rewound
                self._problems.append((
                    f"it put {listed(rewound)} back as on {name}, which undoes later commits",
                    f"{name} is behind the branch that you work on. Unless the task is to undo those commits, "
                    "restore these with `git checkout HEAD -- FILE`:\n" + "\n".join(rewound),
                ))  # fmt: skip
                return

    async def _what_is_left(self) -> str:
        """Files that went with the folder were not deleted by the agent, so they stay as they last were."""
        repository = self.tree.repository
        last = await repository.resolve(self.expected.ref)
        if not last or await repository.resolve(f"{last}^") != self.expected.base:
            last = await self.tree.write_tree() if self.tree.index.exists() else self.expected.base
        tree = await self._files(on_top_of=last)
        tracked = await repository.paths(tree)
        if not all(os.path.lexists(self.tree.folder / path) for path in tracked):
            self._problems.append((FOLDER_DELETED.message, FOLDER_DELETED.output))
        return tree

    async def _from_history(self, history: AgentHistory, git_dir: Path) -> tuple[str, str, list[str], str]:
        """The commit that the work is built on, its tree, other commits to keep with it, and its message."""
        repository, base = self.tree.repository, self.expected.base
        if (git_dir / "objects").is_dir():
            self.tree = replace(self.tree, borrows=git_dir / "objects")
        inside = (it.folder for it in await history.worktrees() if it.folder)
        nested = [
            it.relative_to(self.tree.folder).as_posix() for it in inside if self.tree.folder in it.parents
        ]
        self.not_work = {*self.not_work, *nested}
        tree, kept = await self._files(staged=self._changed_index(git_dir)), []
        head = await history.commit("HEAD") or base

        operation, before = open_operation(git_dir), await history.before_operation()
        if operation and self.expected.by_person:
            raise GitError(operation, f"a git {operation} is unfinished. Finish or abort it")
        if before:
            # The files are from somewhere back in history. What was edited there goes onto where it came from.
            await self.tree.adopt([head, before], [base])
            edits = await repository.objects.commit(tree, head, f"The files during the {operation}\n")
            mended = await repository.combine(before, Work(edits, head))
            head, tree, kept = before, await repository.tree_of(before), [edits]
            if not mended.conflicts and not history.stopped_in_a_commit():
                tree, kept, operation = mended.tree, [], None
        if operation:
            where = (
                f"The work is as it was before that began, and commit {kept[0]} has the files as you left them."
                if kept
                else "The files are as you left them."
            )
            self._problems.append((
                f"it left a git {operation} unfinished",
                f"The {operation} is no longer open, and you need not begin it again. {where} Finish the task.",
            ))  # fmt: skip

        merged = self.expected.tip and await history.merged_from(self.expected.tip, head, base)
        start = merged or await history.start_of(head, base)
        await self.tree.adopt([start], [base])
        if missing := await self._left_elsewhere(
            history, head, await repository.objects.commit(tree, start, "Files\n")
        ):
            is_all_there = len(missing) == 1 and tree == await repository.tree_of(start)
            if is_all_there and not self.expected.by_person:
                ((place, work),) = missing
                head, start, tree = place.commit, work.base, await repository.tree_of(work.commit)
            else:
                kept += [] if self.expected.by_person else [work.commit for _, work in missing]
                self._problems.append((
                    f"part of its work is only in {listed([place.place for place, _ in missing])}",
                    "Only what is in your working directory lands. These changes are not there. Apply each that "
                    "belongs to the task, and leave no work in a branch, worktree or stash:\n"
                    + "\n".join(f"git diff {work.base} {work.commit}  # {place.place}" for place, work in missing),
                ))  # fmt: skip
        has_hook = any(path.endswith("commit-msg") for path in self.template.installed_hooks)
        any_form = has_hook or self.expected.by_person
        return start, tree, kept, best_message(await history.messages(head), any_form=any_form)

    async def _left_elsewhere(
        self, history: AgentHistory, head: str, files: str
    ) -> list[tuple[Elsewhere, Work]]:
        """The changes in other places that the commit `files` lacks."""
        repository, base, missing = self.tree.repository, self.expected.base, {}
        for place in await history.elsewhere(head):
            commit = place.commit
            start = await history.parted(commit, head) or await history.start_of(commit, base)
            await self.tree.adopt([commit], [base])
            if place.folder:
                other = replace(self.tree, folder=place.folder, index=self.tree.index.with_name("other"))
                tree = await Snapshot(
                    other, self.template.ignored_everywhere, by_person=self.expected.by_person
                ).take(commit, (), self.expected.tool_files)
                await self.tree.adopt([tree], [f"{commit}^{{tree}}"])
                commit = await repository.objects.commit(tree, commit, f"The files of {place.place}\n")
            elif untracked := place.place == "the stash" and await history.commit(f"{commit}^3"):
                whole = await repository.combine(commit, Work(untracked, await self._nothing()))
                commit = await repository.objects.commit(
                    whole.tree, commit, "The stash, with its new files\n"
                )
            if (await repository.combine(files, Work(commit, start))).tree != await repository.tree_of(files):
                missing[await repository.tree_of(commit)] = place, Work(commit, start)
        return list(missing.values())

    async def _nothing(self) -> str:
        repository = self.tree.repository
        return await repository.objects.commit(await repository.empty_tree(), None, "No files\n")
