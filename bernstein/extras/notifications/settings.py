"""Who is told of a run's events. Their addresses and commands often hold tokens, so none is recorded."""

from typing import Annotated

from pydantic import Field

from bernstein.config.compat import UNSUPPORTED_IN_NOTIFY
from bernstein.config.fields import SWITCHES, Duration, Model, Name
from bernstein.config.reader.node import Node
from bernstein.config.reader.problems import Problems
from bernstein.config.reader.syntax import FileSyntax, need_one_of


class Webhook(Model):
    url: Name
    """Where the JSON is posted."""
    events: tuple[Name, ...] = ()
    """Empty means every notification."""


class Notify(Model):
    webhook: str | None = None
    """An address that gets each notification as a JSON POST."""
    apprise: tuple[str, ...] = ()
    """Apprise addresses. They need the `notify` extra."""
    on_complete: bool = True
    """Send the messages for success."""
    on_failure: bool = True
    """Send the messages for failure."""


class Hook(Model):
    on: tuple[Name, ...]
    """Event names, which may hold `*`."""
    command: str | None = None
    """A shell command, which gets the record as JSON on standard input."""
    plugin: str | None = None
    """An entry point in the group `bernstein.hooks`."""
    timeout_s: Duration = Field(default=30, gt=0)
    """How long it may take."""


def _webhook(node: Node, problems: Problems) -> Node:
    return node.under("url") if isinstance(node.value, str) else node


def _notify(node: Node, problems: Problems) -> Node:
    if node.word in SWITCHES:
        return node.with_value({"on_complete": node, "on_failure": node})
    return node.under("webhook") if isinstance(node.value, str) else node


def _hooks(node: Node, problems: Problems) -> Node:
    """A map from each event to its commands is short for a list of hooks."""
    if not isinstance(node.value, dict) or node.get("on"):
        return node
    hooks = []
    for event, commands in node.value.items():
        for hook in commands.items():
            body = hook.value if isinstance(hook.value, dict) else {"command": hook}
            hooks.append(hook.with_value({"on": commands.with_value(event)} | body))
    return node.with_value(hooks)


_NOTIFY = FileSyntax(expand=_notify, short_forms=("string", "boolean"), unsupported=UNSUPPORTED_IN_NOTIFY)
_HOOK = FileSyntax(
    {"timeout": "timeout_s", "event": "on", "events": "on", "run": "command", "script": "command"},
    finish=lambda values, node, problems: need_one_of("command", "plugin", values),
)
SECTIONS = {
    "notify": Annotated[Notify, _NOTIFY],
    "webhooks": tuple[Annotated[Webhook, FileSyntax(expand=_webhook, short_forms=("string",))], ...],
    "hooks": Annotated[
        tuple[Annotated[Hook, _HOOK], ...], FileSyntax(expand=_hooks, short_forms=("object",))
    ],
}
