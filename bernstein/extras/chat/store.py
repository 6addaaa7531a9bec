"""What a bot must know after a restart, in `.sdd/chat/SERVICE.json`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson
from pydantic import BaseModel

from bernstein import system
from bernstein.api.storage import NewerFormat, read, sdd_folder
from bernstein.errors import BernsteinError
from bernstein.extras.chat.service import Delivery, Message

FORMAT_VERSION = 1


@dataclass
class Incoming:
    delivery: Delivery
    begun_after: int | None = None
    """The journal's last record when acting on it began."""


@dataclass
class Outgoing:
    message: Message
    run: str = ""
    """It belongs in this run's thread."""
    thread: str = ""
    id: str = ""
    is_current: bool = False
    """The service shows it as it is here."""


class State(BaseModel):
    version: int = FORMAT_VERSION
    channel: str
    since: float
    """When a bot first started. Runs that were over by then are left alone."""
    heard: list[str] = []
    heard_until: float = 0
    """Commands from before then are not looked for in the channel's history."""
    inbox: list[Incoming] = []
    outbox: dict[str, Outgoing] = {}
    """A run's status message is under the run's id."""
    following: list[str] = []
    threads: list[str] = []


class Store:
    def __init__(self, root: Path, service: str, channel: str) -> None:
        self._disk, self._name = sdd_folder(root), f"chat/{service}.json"
        self.state = self._load() or State(channel=channel, since=time.time())
        if self.state.channel != channel:
            self.state = State(channel=channel, since=time.time())

    async def save(self) -> None:
        self._disk.create()
        self._disk.write(self._name, self.state.model_dump_json().encode())
        await self._disk.sync(self._name)

    def _load(self) -> State | None:
        if not (data := read(self._disk, self._name)):
            return None
        try:
            if (version := orjson.loads(data)["version"]) > FORMAT_VERSION:
                raise NewerFormat(f"chat format {version}")
            return State.model_validate_json(data)
        except (ValueError, LookupError, TypeError):
            raise BernsteinError(
                f".sdd/{self._name} cannot be read. Delete it: the cards that wait are then posted again."
            ) from None


@contextmanager
def only_bot(root: Path, service: str) -> Iterator[None]:
    disk, name = sdd_folder(root), f"runtime/chat-{service}.lock"
    disk.create()
    disk.append(name, b"")
    with open(disk.path / name, "rb") as file:
        if not system.try_lock(file.fileno()):
            raise BernsteinError(f"`bernstein chat {service}` is running in this repository already.")
        yield
