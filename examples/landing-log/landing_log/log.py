"""The log's settings, and the observer that writes it."""

from pydantic import BaseModel

from bernstein.events import Landed


class LogSettings(BaseModel):
    file: str = ".sdd/landings.log"
    """From the repository's root."""


def log_path(root, settings):
    return root / settings.section(LogSettings).file


def writer(root, settings):
    async def write(record):
        if isinstance(record.event, Landed):
            with log_path(root, settings).open("a") as log:
                log.write(f"{record.event.commit[:10]} {record.task}\n")

    return write
