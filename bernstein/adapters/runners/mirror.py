"""A clone of the workspace with no remote, for an agent that insists on a worktree of its own."""

import os
import re
import subprocess
from pathlib import Path

BRANCH = "bernstein-task"
_COMMITTER = ("-c", "user.name=Bernstein", "-c", "user.email=bernstein@localhost")


class Mirror:
    """Its methods raise `subprocess.CalledProcessError`."""

    def __init__(self, workspace: Path, clone: Path) -> None:
        self._workspace, self.clone = workspace, clone
        _git(workspace, "clone", "-q", "--shared", "--no-checkout", "--origin=origin", ".", str(clone))
        _git(clone, "remote", "remove", "origin")
        listed = _git(
            workspace, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        self.ignored = [it.rstrip("/") for it in listed.split("\0") if it and "\n" not in it]
        """What the workspace has beside its commit, such as installed packages. None of it is copied."""
        (clone / ".git/info").mkdir(exist_ok=True)
        patterns = "".join("/" + re.sub(r"([][*?\\ ])", r"\\\1", it) + "\n" for it in self.ignored)
        (clone / ".git/info/exclude").write_bytes(os.fsencode(patterns))
        self._base = _git(workspace, "rev-parse", "HEAD")
        self._copied = self._tree_of(workspace)
        if self._copied != _git(workspace, "rev-parse", "HEAD^{tree}"):
            message = ("--no-gpg-sign", "-m", "Work so far")
            self._base = _git(clone, *_COMMITTER, "commit-tree", *message, "-p", self._base, self._copied)
        _git(clone, "update-ref", f"refs/heads/{BRANCH}", self._base)
        _git(clone, "symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")

    def copy_back(self, worktree: Path, *but: str) -> None:
        """Gives the workspace that worktree's files, whether they are committed there or not."""
        if (tree := self._tree_of(worktree, *but)) != self._copied:
            self._git_in(self._workspace, "update-index", "-q", "--refresh")
            self._git_in(self._workspace, "read-tree", "-m", "-u", self._copied, tree)
            self._copied = tree

    def _tree_of(self, folder: Path, *but: str) -> str:
        if not self._index(folder).exists():
            self._git_in(folder, "read-tree", self._base)
        self._git_in(folder, "add", "-A")
        if but:
            self._git_in(folder, "reset", "-q", self._base, "--", *but)
        return self._git_in(folder, "write-tree")

    def _index(self, folder: Path) -> Path:
        return self.clone / ".git" / ("ours.index" if folder == self._workspace else "theirs.index")

    def _git_in(self, folder: Path, *arguments: str) -> str:
        place = (f"--git-dir={self.clone / '.git'}", f"--work-tree={folder}")
        return _git(folder, *place, *arguments, GIT_INDEX_FILE=str(self._index(folder)))


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=os.environ | variables, capture_output=True, check=True
    )
    return os.fsdecode(done.stdout).removesuffix("\n")
