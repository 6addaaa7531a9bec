"""Format version 1 kept git worktrees in `.sdd/worktrees/`, where an agent of an interrupted run may still be."""

import contextlib
import os
import re
from pathlib import Path

import orjson

from bernstein.folders import remove_folder
from bernstein.git.repository import Repository

FOLDER = ".sdd/worktrees"


def worktrees(repository: Repository) -> list[Path]:
    return sorted(path for path in (repository.root / FOLDER).glob("[!.]*") if path.is_dir())


def git_dir(repository: Repository, worktree: Path) -> Path | None:
    with contextlib.suppress(OSError):
        named = Path(os.fsdecode((worktree / ".git").read_bytes()).strip()).name
        if (repository.common / "worktrees" / named / "HEAD").is_file():
            return repository.common / "worktrees" / named
    return None


def not_work(repository: Repository, worktree: Path) -> list[str]:
    """What that version put there, and what its set-up command made."""
    made = []
    if admin := git_dir(repository, worktree):
        with contextlib.suppress(OSError, ValueError):
            made = orjson.loads((admin / "bernstein-setup.json").read_bytes())["made"]
    return [".bernstein-imports", *(re.sub(r"^/|\\(.)", r"\1", pattern) for pattern in made)]


def remove(repository: Repository, worktree: Path) -> None:
    for folder in filter(None, (git_dir(repository, worktree), worktree)):
        remove_folder(folder)
    if not worktrees(repository):
        remove_folder(repository.root / FOLDER)
