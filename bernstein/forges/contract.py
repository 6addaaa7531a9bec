"""What a tracker of tickets does for us. The built-in ones are in `extras/forges/clients/`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from bernstein.errors import BernsteinError

if TYPE_CHECKING:
    from bernstein.extras.forges.clients.http import Web


class ForgeError(BernsteinError):
    def __init__(self, message: str, status: int | None = None, *, transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
        """Whether it may be over by the next try."""


@dataclass(frozen=True)
class User:
    id: str
    name: str


@dataclass(frozen=True)
class Ticket:
    url: str
    key: str
    """As people write it: `#12` or `ENG-12`."""
    title: str
    body: str
    is_open: bool = True
    blocked_by: tuple[str, ...] = ()
    """The `url` of each ticket that blocks it and is not done."""


@dataclass(frozen=True)
class Comment:
    id: str
    author: User
    body: str
    at: float = 0
    """When it was first written, by the service's clock."""
    url: str = ""
    place: str = ""
    """The file and line, in a review."""


class Thread(Protocol):
    """A conversation. Bodies are Markdown, and their last line comes back as it was sent."""

    async def me(self) -> User: ...

    async def comments(self) -> list[Comment]:
        """The oldest first."""

    async def post(self, body: str) -> Comment: ...

    async def edit(self, comment: Comment, body: str) -> Comment: ...


class Tracker(Thread, Protocol):
    """One ticket."""

    async def ticket(self) -> Ticket: ...


@runtime_checkable
class TicketList(Protocol):
    """The tickets that a filter matches. The `url` of each must open that ticket alone."""

    async def trackers(self) -> Sequence[Tracker]: ...


@dataclass(frozen=True)
class Access:
    web: "Web"
    environment: Mapping[str, str]
    addresses: Mapping[str, str]
    """The setting `forge.trackers`. Send a token only to an address that the user has given, or a fixed one."""


OpenTracker = Callable[[str, Access], Tracker | TicketList | None]
"""An entry point in `bernstein.trackers`. It gives None for an address that is not one of its tickets or lists."""
