"""The `chat` section. Tokens and the services' addresses come only from the environment.

Nothing is required here, so that a mistake in it stops `bernstein chat` and no run.
"""

from typing import Annotated

from bernstein.config.fields import SWITCHES, Model, Name
from bernstein.config.reader.syntax import FileSyntax


class Channel(Model):
    channel: Name = ""
    """The channel's id."""
    users: tuple[Name, ...] = ()
    """The ids of those who are heard."""


class Chat(Model):
    slack: Channel | None = None
    telegram: Channel | None = None
    discord: Channel | None = None


# Other tools' files have `chat: false`.
SECTION = Annotated[
    Chat, FileSyntax(expand=lambda node, _: node.with_value({}) if node.word in SWITCHES else node)
]
