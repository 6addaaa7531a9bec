"""The two files that tie a linked worktree to its repository (see gitrepository-layout)."""

import contextlib
import os
import shutil
from itertools import count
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


def can_register(common: Path) -> bool:
    """Other ways to store refs or settings need more files than `register` writes."""
    return (
        not (common / "reftable").exists()
        and b"worktreeconfig" not in (common / "config").read_bytes().lower()
    )


def register(common: Path, worktree: Path, commit: str) -> None:
    """As `git worktree add --no-checkout --detach`. Git sees the worktree whole or not at all."""
    draft = common / "bernstein-worktree"
    for folder in (draft, worktree, common / "worktrees"):
        folder.mkdir(parents=True, exist_ok=True)
    names = (f"{worktree.name}{number or ''}" for number in count())
    admin = next(path for name in names if not (path := common / "worktrees" / name).exists())
    (draft / "HEAD").write_text(f"{commit}\n")
    (draft / "commondir").write_text("../..\n")
    (draft / "gitdir").write_bytes(os.fsencode(worktree / ".git") + b"\n")
    (worktree / ".git").write_bytes(b"gitdir: " + os.fsencode(admin) + b"\n")
    draft.rename(admin)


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
