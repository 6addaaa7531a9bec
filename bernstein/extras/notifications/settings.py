"""Who is told of a run's events. Their addresses and commands often hold tokens, so none is recorded."""

from pydantic import Field

from bernstein.config.reader.schema import Model


class Webhook(Model):
    url: str
    events: tuple[str, ...] = ()
    """Empty means every notification."""


class Notify(Model):
    webhook: str | None = None
    apprise: tuple[str, ...] = ()
    on_complete: bool = True
    on_failure: bool = True


class Hook(Model):
    on: tuple[str, ...]
    """Event names, which may hold `*`."""
    command: str | None = None
    plugin: str | None = None
    """An entry point in the group `bernstein.hooks`."""
    timeout_s: float = Field(default=30, gt=0)


SECTIONS = {"notify": Notify, "webhooks": tuple[Webhook, ...], "hooks": tuple[Hook, ...]}
