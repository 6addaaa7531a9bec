"""Checking the settings of notifications and hooks before a run starts."""

from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from bernstein.config.model import Settings
from bernstein.errors import InputError
from bernstein.extras.notifications.hooks import load_plugin
from bernstein.extras.notifications.notices import NOTICES, all_names
from bernstein.plugins import missing
from bernstein.sandboxes.airgap import check_allowed


def check_settings(settings: Settings) -> None:
    if settings.notify.apprise and (advice := missing("notify", "apprise")):
        raise InputError(f"notify.apprise: {advice}")
    if settings.notify.apprise and settings.sandbox.airgap:
        raise InputError("The airgap profile cannot tell where notify.apprise sends. Use a local webhook.")
    for url in filter(None, (settings.notify.webhook, *(hook.url for hook in settings.webhooks))):
        if not url.startswith(("http://", "https://")):
            raise InputError("A webhook's address must begin with http:// or https://.")
        check_allowed(settings, "the webhook", url)
    for webhook in settings.webhooks:
        _check_events("webhooks", webhook.events, NOTICES, wildcards=False)
    for hook in settings.hooks:
        _check_events("hooks", hook.on, all_names(), wildcards=True)
        if bool(hook.command) == bool(hook.plugin):
            raise InputError("Each entry of `hooks` needs either a command or a plugin.")
        if hook.plugin:
            load_plugin(hook.plugin)


def _check_events(setting: str, wanted: Sequence[str], known: Sequence[str], *, wildcards: bool) -> None:
    for pattern in wanted:
        if not any(fnmatchcase(name, pattern) if wildcards else name == pattern for name in known):
            near = get_close_matches(pattern, known, 1, 0.1) or known
            raise InputError(f"{setting}: there is no event {pattern!r}. Did you mean {near[0]!r}?")
