"""Tasks' folders, the workspaces that a person may edit: nothing is checked out in them, and no clean-up removes them.

Each has a note in its pool, and not in `.sdd/`, so that every process sees it, and it outlives any run.
"""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from bernstein.git.repository import Repository
from bernstein.workspaces.location import checkout_of

_NOTES = ".kept"


@dataclass(frozen=True)
class TaskFolder:
    name: str
    """The workspace's."""
    task: str
    fingerprint: str
    at: float
    base: str = ""
    given: str = ""
    """The tree that the person was given. It is empty while the workspace is being made."""
    follows: tuple[str, ...] = ()
    """The commits of the task's work that its files go on from. An empty one stands for no work."""
    sent: str = ""
    """The tree that was last submitted, or handed to an agent."""
    tool_files: tuple[str, ...] = ()


def names(pool: Path) -> set[str]:
    try:
        return {it.removesuffix(".json") for it in os.listdir(pool / _NOTES) if it.endswith(".json")}
    except OSError:
        return set()


def read(pool: Path) -> list[TaskFolder]:
    """The newest first. A note that cannot be read is left out, though it still protects its workspace."""
    found = []
    for name in names(pool):
        with contextlib.suppress(OSError, ValueError):
            found.append(TypeAdapter(TaskFolder).validate_json(_note(pool, name).read_bytes()))
    return sorted(found, key=lambda it: it.at, reverse=True)


def write(pool: Path, folder: TaskFolder) -> None:
    (pool / _NOTES).mkdir(exist_ok=True)
    draft = pool / _NOTES / f"{folder.name}.{os.getpid()}"
    with draft.open("wb") as file:
        file.write(orjson.dumps(folder))
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, _note(pool, folder.name))


def remove(pool: Path, name: str) -> None:
    _note(pool, name).unlink(missing_ok=True)


async def users_repository(path: Path, environment: Mapping[str, str]) -> Repository:
    """The repository at the path. In a task's folder, it is the one that the task belongs to."""
    repository = await Repository.discover(path, environment)
    name, pool = repository.root.parent.name, repository.root.parent.parent
    if name in names(pool) and (checkout := checkout_of(pool)):
        repository.close()
        return await Repository.discover(checkout, environment)
    return repository


def _note(pool: Path, name: str) -> Path:
    return pool / _NOTES / f"{name}.json"
