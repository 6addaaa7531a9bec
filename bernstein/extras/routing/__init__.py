"""Explaining the router's choices. The router itself is in `core/`, since its state is replayed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from bernstein.runtime.project import Project


class RoutingExtension(Extension):
    commands = (Command("routing", "Measure", f"{__name__}.commands", "Explain which model a task got."),)

    def api(self, project: Project) -> object:
        from bernstein.extras.routing.api import explain

        return lambda task: explain(project.latest_run(), task)


extension = RoutingExtension()
