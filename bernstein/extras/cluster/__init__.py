"""Running agents and gates on other machines. Temporal needs asyncio, so an orchestrator never imports it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bernstein.config.model import Settings
    from bernstein.runtime.ports import JobHost
    from bernstein.runtime.project import Project


class ClusterExtension(Extension):
    commands = (
        Command("worker", "Serve", f"{__name__}.commands", "Run agents and gates for another machine."),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.cluster.settings import SECTION

        return {"cluster": SECTION}

    def job_host(self, project: Project, settings: Settings) -> JobHost | None:
        if not settings.cluster.address:
            return None
        from bernstein.extras.cluster.host import ClusterHost

        return ClusterHost(project, settings)


extension = ClusterExtension()
