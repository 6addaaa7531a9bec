"""The project's dev server on a task's work, behind a proxy that asks for a key, and tunnels to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.extras.server.service import Service
    from bernstein.runtime.project import Project


class PreviewExtension(Extension):
    commands = (Command("preview", "Look", f"{__name__}.commands", "Run the dev server on a task's work."),)

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.preview.settings import PreviewSettings

        return {"preview": PreviewSettings}

    async def routes(self, service: Service) -> Sequence[Any]:
        from bernstein.extras.preview.routes import router_for

        return [router_for(service)]

    def api(self, project: Project) -> Any:
        from bernstein.extras.preview.api import Previews

        return Previews(project)


extension = PreviewExtension()
