"""Telling others of a run's events: webhooks, apprise and the user's own hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.config.model import Settings
    from bernstein.extension import Observe
    from bernstein.runtime.context import Context
    from bernstein.runtime.preflight.checks import ProposedRun


class NotificationsExtension(Extension):
    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.notifications.settings import SECTIONS

        return SECTIONS

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if _is_used(run.settings):
            from bernstein.extras.notifications.preflight import check_settings

            check_settings(run.settings)
        return ()

    def observers(self, context: Context) -> Mapping[str, Observe]:
        if not _is_used(settings := context.world.settings):
            return {}
        from bernstein.extras.notifications.hooks import HookRunner
        from bernstein.extras.notifications.notifier import notifiers

        return {
            **{f"hook-{n}": HookRunner(context, hook) for n, hook in enumerate(settings.hooks, 1)},
            **{f"notifier-{n}": it for n, it in enumerate(notifiers(context, settings), 1)},
        }


def _is_used(settings: Settings) -> bool:
    return bool(settings.notify.webhook or settings.notify.apprise or settings.webhooks or settings.hooks)


extension = NotificationsExtension()
