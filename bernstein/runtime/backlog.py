"""Task files that the user drops into the open backlog. Each stays there until its task has landed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from bernstein.core.events import HoldTaken
from bernstein.errors import InputError
from bernstein.journal import layout
from bernstein.journal.disk import Disk, read
from bernstein.plan.load import load_task
from bernstein.plan.model import EarlierTask, Task, lowest_trust
from bernstein.runtime.observers import OURS
from bernstein.text import listed

MOST_EARLIER_TASKS = 10
HOLD = HoldTaken("backlog", "a new file in the backlog has yet to be read", 5)


@dataclass(frozen=True)
class BacklogFile:
    file: str
    task: Task | InputError
    warnings: tuple[str, ...] = ()


def dropped_files(disk: Disk) -> list[str]:
    endings = (".yaml", ".yml", ".md", ".markdown", ".json")
    return [
        name
        for name in disk.names(layout.BACKLOG_OPEN)
        if name.lower().endswith(endings) and not name.endswith(OURS)
    ]


def has_unread(disk: Disk, already_read: set[str]) -> bool:
    return not already_read.issuperset(dropped_files(disk))


def read_dropped(root: Path, file: str) -> BacklogFile:
    try:
        return BacklogFile(file, *load_task(root / layout.FOLDER / layout.BACKLOG_OPEN / file))
    except InputError as error:
        return BacklogFile(file, error)


def earlier_dependencies(tasks: Collection[Task], known: Collection[str]) -> frozenset[str]:
    """What the new ones wait for that only an earlier run can have done."""
    needs = frozenset(name for task in tasks if task.id not in known for name in task.depends_on)
    return needs.difference(known, (task.id for task in tasks))


def addable(tasks: Collection[Task], known: Collection[str], met: Mapping[str, EarlierTask]) -> list[Task]:
    """The new ones whose dependencies exist or are `met`, each after those."""
    present, ordered = set(known), []
    tasks = [without(met, task) for task in tasks]
    while ready := [task for task in tasks if task.id not in present and present.issuperset(task.depends_on)]:
        ordered.append(ready[0])
        present.add(ready[0].id)
    return ordered


def why_left_out(file: str, task: Task, taken: Task | None, known: Collection[str]) -> str | None:
    """`taken` is the run's task of that id. None if that is this one, though its role may have been edited."""
    if taken is None:
        return None if all(name in known for name in task.depends_on) else why_waiting(file, task, known)
    if task.model_copy(update={"role": taken.role}).fingerprint != taken.fingerprint:
        return f"{file} was not added: the run has another {task.id!r}."
    return None


def why_waiting(file: str, task: Task, known: Collection[str]) -> str:
    missing = [repr(name) for name in task.depends_on if name not in known]
    return f"{file} waits for {listed(missing)}, which neither the run nor its branch has."


def without(met: Mapping[str, EarlierTask], task: Task) -> Task:
    if not any(map(met.__contains__, task.depends_on if met else ())):
        return task  # Its stage goes on sharing one tuple.
    earlier = [met[name] for name in task.depends_on if name in met]
    trust = lowest_trust(task.trust, *(it.trust for it in earlier))
    told = (*task.builds_on, *earlier[:MOST_EARLIER_TASKS])
    needs = tuple(name for name in task.depends_on if name not in met)
    return task.model_copy(update={"depends_on": needs, "trust": trust, "builds_on": told})


def file_away(disk: Disk, file: str) -> None:
    disk.write(f"{layout.BACKLOG_CLOSED}/{file}", read(disk, f"{layout.BACKLOG_OPEN}/{file}"))
    disk.remove(f"{layout.BACKLOG_OPEN}/{file}")
