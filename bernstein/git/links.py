"""The two files that tie a linked worktree to its repository (see gitrepository-layout)."""

import contextlib
import os
import shutil
from pathlib import Path


def _read_path(file: Path, prefix: str = "") -> Path | None:
    with contextlib.suppress(OSError):
        return Path(
            os.path.normpath(file.parent / os.fsdecode(file.read_bytes()).removeprefix(prefix).strip("\n"))
        )
    return None


def find_admin(common: Path, worktree: Path) -> Path | None:
    """The worktree's own folder in this repository, even after a move or a copy of both."""
    named = _read_path(worktree / ".git", "gitdir: ")
    if named and (common / "worktrees" / named.name / "HEAD").is_file():
        return common / "worktrees" / named.name
    with contextlib.suppress(FileNotFoundError):
        for admin in sorted((common / "worktrees").iterdir()):
            if _read_path(admin / "gitdir") == worktree / ".git" and (admin / "HEAD").is_file():
                return admin
    return None


def relink(admin: Path, worktree: Path) -> None:
    """Unlike `git worktree repair`, this never touches the original of a copied repository."""
    link = worktree / ".git"
    if _read_path(link, "gitdir: ") != admin:
        if link.is_dir() and not link.is_symlink():
            shutil.rmtree(link)
        link.unlink(missing_ok=True)
        link.write_bytes(b"gitdir: " + os.fsencode(admin) + b"\n")
    if _read_path(admin / "gitdir") != link:
        (admin / "gitdir").write_bytes(os.fsencode(link) + b"\n")
