"""What the bot needs of a chat service."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bernstein.errors import BernsteinError

BUTTON_DIGITS = 48
"""Of a card's digest. Telegram gives a button 64 bytes."""


@dataclass(frozen=True)
class Message:
    title: str
    """Only our own words and ids, so that no agent can make a message look like another kind."""
    body: str
    """Anyone's text. It is shown as code, where nothing is formatted, linked or mentioned."""
    card: str = ""
    """The digest that its buttons answer."""

    @property
    def buttons(self) -> dict[str, str]:
        """Each label, with the command that pressing it sends."""
        labels = ("Approve", "Reject") if self.card else ()
        return {it: f"{it.lower()} {self.card[:BUTTON_DIGITS]}" for it in labels}


@dataclass(frozen=True)
class Delivery:
    """A command for the bot, typed or pressed."""

    id: str
    """The same each time that the service delivers it."""
    user: str
    channel: str
    thread: str
    """Where to reply. Empty for the channel itself."""
    text: str


Hear = Callable[[Delivery], Awaitable[None]]


class Unavailable(BernsteinError):
    """The same call may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rejected(BernsteinError):
    """The service said no, and would again."""


class Service(Protocol):
    """Its methods raise `Unavailable` or `Rejected`."""

    pace: float
    """Seconds between messages."""
    prefix: str
    """What a user types before a command."""

    async def sign_in(self) -> None: ...

    async def listen(self, hear: Hear, connected: Callable[[], None]) -> None:
        """Until the connection is lost. A delivery is acknowledged only once `hear` has returned."""

    async def missed(self, since: float, threads: Sequence[str]) -> list[Delivery]:
        """The commands typed since then in the channel and those threads that `listen` may not get, oldest first."""

    async def post(self, message: Message, thread: str) -> str:
        """Returns its id. That of a message in the channel also names the thread under it."""

    async def edit(self, id: str, message: Message) -> None: ...

    async def aclose(self) -> None: ...
