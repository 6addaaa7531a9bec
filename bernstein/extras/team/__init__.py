"""A manifest pins the team's roles, prompts, skills and models, and a run refuses drift."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from bernstein.extension import Extension
from bernstein.extras.team.names import MANIFEST

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from bernstein.config.model import Settings
    from bernstein.plan.model import Task
    from bernstein.runtime.preflight.checks import ProposedRun


def _is_pinned(settings: Settings) -> bool:
    return MANIFEST in settings.quality_gates.protected_paths


class TeamExtension(Extension):
    def complete_settings(self, root: Path, settings: Settings) -> Settings:
        if not os.path.lexists(root / MANIFEST):
            return settings
        from bernstein.extras.team.manifest import protected_paths

        return settings.protecting([MANIFEST, *protected_paths(root)])

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if _is_pinned(run.settings):
            from bernstein.extras.team.manifest import refuse_drift

            await refuse_drift(run)
        return ()

    def check_task(self, settings: Settings, task: Task) -> None:
        if _is_pinned(settings) and (task.cli or task.model):
            from bernstein.extras.team.manifest import check_choice

            check_choice(settings, task)


extension = TeamExtension()
