"""What a front end needs of `.sdd/`: where a run's logs are, and the means to keep files of its own there."""

from pathlib import Path

from bernstein.journal import layout, transcript
from bernstein.journal.codec import NewerFormat, dumps
from bernstein.journal.disk import Folder, means_disk_full, read
from bernstein.journal.lock import is_held

__all__ = [
    "Folder",
    "NewerFormat",
    "dumps",
    "is_held",
    "layout",
    "means_disk_full",
    "read",
    "sdd_folder",
    "transcript",
]


def sdd_folder(root: Path) -> Folder:
    return Folder(root / layout.FOLDER)
