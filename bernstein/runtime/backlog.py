"""Task files that the user drops into the open backlog. Each stays there until its task has landed."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from bernstein.errors import InputError
from bernstein.journal import layout
from bernstein.journal.disk import Disk, read
from bernstein.plan.load import load_task
from bernstein.plan.model import Task
from bernstein.runtime.observers.files import OURS


@dataclass(frozen=True)
class Dropped:
    file: str
    task: Task | InputError


def dropped_files(disk: Disk) -> list[str]:
    endings = (".yaml", ".yml", ".md", ".json")
    return [
        name for name in disk.names(layout.BACKLOG_OPEN) if name.endswith(endings) and not name.endswith(OURS)
    ]


def read_dropped(root: Path, file: str) -> Dropped:
    try:
        return Dropped(file, load_task(root / layout.FOLDER / layout.BACKLOG_OPEN / file))
    except InputError as error:
        return Dropped(file, error)


def addable(tasks: Collection[Task], known: Collection[str]) -> list[Task]:
    """The new ones whose dependencies exist, each after those."""
    present, ordered = set(known), []
    while ready := [task for task in tasks if task.id not in present and present.issuperset(task.depends_on)]:
        ordered.append(ready[0])
        present.add(ready[0].id)
    return ordered


def file_away(disk: Disk, file: str) -> None:
    disk.write(f"{layout.BACKLOG_CLOSED}/{file}", read(disk, f"{layout.BACKLOG_OPEN}/{file}"))
    disk.remove(f"{layout.BACKLOG_OPEN}/{file}")
