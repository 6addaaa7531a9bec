"""`chat`."""

import os
import re
from collections.abc import Mapping
from contextlib import aclosing
from functools import partial
from importlib import import_module
from typing import NamedTuple

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.text import say
from bernstein.config.fields import parse_url
from bernstein.config.reader.problems import BadValue
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.chat.bot import Bot
from bernstein.extras.chat.service import Rejected, Unavailable
from bernstein.extras.chat.settings import Channel, Chat
from bernstein.extras.chat.store import only_bot
from bernstein.plugins import require
from bernstein.redaction import Redactor
from bernstein.text import one_line


class _Needs(NamedTuple):
    modules: tuple[str, ...]
    tokens: tuple[str, ...]
    channel: str
    user: str
    """The form of an id. A name can be changed, or taken by someone else."""


_SERVICES = {
    "slack": _Needs(
        ("slack_sdk", "aiohttp"),
        ("BERNSTEIN_SLACK_BOT_TOKEN", "BERNSTEIN_SLACK_APP_TOKEN"),
        r"[CG][A-Z0-9]{8,}",
        r"[UW][A-Z0-9]{8,}",
    ),
    "telegram": _Needs((), ("BERNSTEIN_TELEGRAM_TOKEN",), r"-?[1-9][0-9]*", r"[1-9][0-9]*"),
    "discord": _Needs(("discord",), ("BERNSTEIN_DISCORD_TOKEN",), r"[1-9][0-9]{15,}", r"[1-9][0-9]{15,}"),
}


@click.command()
@click.argument("service", required=False, type=click.Choice(list(_SERVICES)))
def chat(service: str | None) -> None:
    """Follow runs in a channel of Slack, Telegram or Discord, and take goals and answers from it, until stopped.

    The settings' `chat` section names the channel and the users who are heard. Name the service if it has several.
    No port is opened, and runs go on without this command.
    """
    # No run, agent or git hook that starts from here inherits them.
    tokens = {name: os.environ.pop(name, "").strip() for it in _SERVICES.values() for name in it.tokens}
    in_repository(partial(_serve, service, tokens))


async def _serve(name: str | None, tokens: Mapping[str, str], orchestrator: Orchestrator) -> None:
    orchestrator.check_is_user()
    section = {key: it for key, it in orchestrator.settings.section(Chat) if it}
    name, settings = _checked(name, section, tokens)
    needs, redact = _SERVICES[name], Redactor({**orchestrator.environment, **tokens})
    require(name, *needs.modules)
    address = orchestrator.environment.get(variable := f"BERNSTEIN_{name.upper()}_URL", "")
    try:
        address = address and parse_url(address).rstrip("/")
    except BadValue as error:
        raise InputError(f"{variable}: {error}") from None

    def log(text: str) -> None:
        say(one_line(redact(text)), error=True)

    make = getattr(import_module(f"{__package__}.{name}"), name.capitalize())
    try:
        with only_bot(orchestrator.root, name):
            async with aclosing(make(settings.channel, address, *map(tokens.get, needs.tokens))) as service:
                await Bot(orchestrator, name, settings, service, redact, log).run()
    except* (Rejected, Unavailable) as group:
        raise BernsteinError(redact(str(group.exceptions[0]))) from None


def _checked(
    name: str | None, section: Mapping[str, Channel], tokens: Mapping[str, str]
) -> tuple[str, Channel]:
    if not name and len(section) > 1:
        raise InputError(f"Name one service for each `bernstein chat`: {', '.join(section)}.")
    if (name := name or next(iter(section), "")) not in section:
        example = f"chat: {{{name or 'slack'}: {{channel: ID, users: [ID]}}}}"
        raise InputError(f"No channel is set. Add `{example}` to bernstein.yaml. See docs/reference/chat.md.")
    settings, needs = section[name], _SERVICES[name]
    if not settings.users:
        raise InputError(
            f"chat.{name}.users is empty. List the ids of those who may run code as you from chat."
        )
    for key, form, ids in (
        ("channel", needs.channel, [settings.channel]),
        ("users", needs.user, settings.users),
    ):
        if bad := [it for it in ids if not re.fullmatch(form, it)]:
            raise InputError(
                f"chat.{name}.{key}: {bad[0]!r} is not an id. docs/reference/chat.md says where to find it."
            )
    for variable in needs.tokens:
        if not re.fullmatch(r"[\w.:-]{8,}", tokens[variable], re.ASCII):
            problem = "does not look like a token" if tokens[variable] else "is not set"
            raise InputError(f"{variable} {problem}. docs/reference/chat.md says how to get it.")
    return name, settings
