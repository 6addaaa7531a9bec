"""Judging agents' tool calls. Nothing else here is imported unless a mode or a rule is set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bernstein.adapters.contract import Profile
    from bernstein.config.model import Settings
    from bernstein.runtime.preflight.checks import ProposedRun


class PermissionsExtension(Extension):
    def preflight(self, run: ProposedRun) -> Sequence[str]:
        if not (run.settings.permissions.in_force or run.resuming):
            return ()
        from bernstein.extras.permissions import preflight

        if run.resuming:
            preflight.check_same_mode(run.resuming.settings, run.settings)
        return list(preflight.warnings(run.settings, run.tasks)) if run.settings.permissions.in_force else ()

    def check_agent(self, settings: Settings, profile: Profile) -> None:
        if settings.permissions.in_force:
            from bernstein.extras.permissions.preflight import check_agent

            check_agent(settings, profile)


extension = PermissionsExtension()
