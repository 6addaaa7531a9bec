"""Which changes the user has marked as seen. They are kept here, so that every browser shows the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from bernstein.api.storage import sdd_folder


class SeenMarks:
    """Each is an empty file."""

    def __init__(self, root: Path) -> None:
        self._disk = sdd_folder(root)

    def among(self, run: str, tasks: Iterable[str]) -> set[str]:
        marks = set(self._disk.names(f"seen/{run}"))
        return {task for task in tasks if marks and _file_name(task) in marks}

    def mark(self, run: str, task: str, is_seen: bool) -> None:
        name = f"seen/{run}/{_file_name(task)}"
        if is_seen:
            self._disk.write(name, b"")
        else:
            self._disk.remove(name)


def _file_name(task: str) -> str:
    return hashlib.sha256(task.encode(errors="replace")).hexdigest()[:32]
