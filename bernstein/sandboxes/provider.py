"""The little that a kind of remote machine has to supply. `remote.py` makes a sandbox backend of it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from http import HTTPStatus
from typing import ClassVar, Generic, TypeVar

from bernstein.sandboxes.contract import Policy

Machine = TypeVar("Machine")
"""Whatever the provider's SDK calls a sandbox by."""

LABEL, NAME = "bernstein", "bernstein-name"
"""The keys under which a vendor keeps a machine's label and name."""
CALL_SECONDS = 120
"""No script that `run` is given takes longer."""
START_SECONDS = 600
"""For a machine to start, which may mean building its image."""
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


class Provider(ABC, Generic[Machine]):
    """Its calls block, and may raise anything. Only a job's bridge makes one, so `__init__` imports the SDK."""

    title: ClassVar[str]
    sdk: ClassVar[str | None] = None
    """The module that its install extra brings."""
    login: ClassVar[str] = ""
    """What to do about a missing or refused key."""
    honours: ClassVar[Collection[str]] = ()
    """The fields of `Policy` that it acts on."""
    options: ClassVar[Collection[str]] = ()
    """The keys of `sandbox.options` that it reads."""
    lasting: ClassVar[bool] = False
    """Its disk outlasts a sandbox, so files that one job was sent can serve the next."""
    most_bytes: ClassVar[int] = 16 << 20
    """In one `write` or `read`."""
    folder = "/tmp/bernstein"
    """Each sandbox gets a folder in here."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    @abstractmethod
    def create(self, name: str, label: str, seconds: int) -> Machine:
        """Returns once it can run commands. The vendor must end it after that many seconds."""

    @abstractmethod
    def find(self, label: str) -> Iterable[tuple[str, Machine]]:
        """Each one with this label that has not ended, and its name."""

    @abstractmethod
    def run(self, machine: Machine, script: str) -> str:
        """Gives it to `sh`, and returns its standard output, which is short. It holds no secret, and exits with 0."""

    @abstractmethod
    def write(self, machine: Machine, path: str, data: bytes) -> None:
        """The path is made of plain characters, and its folder exists."""

    @abstractmethod
    def read(self, machine: Machine, path: str) -> bytes:
        """The file exists."""

    @abstractmethod
    def destroy(self, machine: Machine) -> None: ...

    def folder_on(self, machine: Machine) -> str:
        return self.folder

    def status(self, error: Exception) -> int | None:
        """The HTTP status that an error of the SDK stands for."""
        for holder in (error, getattr(error, "response", None)):
            if isinstance(status := getattr(holder, "status_code", None), int):
                return status
        return None

    def is_refusal(self, error: Exception) -> bool:
        """Whether asking again would be of no use."""
        status = self.status(error)
        return status is not None and 400 <= status < 500 and status not in _PASSING
