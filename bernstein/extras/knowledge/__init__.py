"""What tasks leave for later ones: lessons, diaries, facts and skills."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bernstein.extension import Observe
    from bernstein.runtime.context import Context
    from bernstein.runtime.project import Project


class KnowledgeExtension(Extension):
    commands = (
        Command("knowledge", "Measure", f"{__name__}.commands", "Lessons, diaries, facts and skills."),
    )

    def api(self, project: Project) -> object:
        from bernstein.extras.knowledge.api import Knowledge

        return Knowledge(project)

    def observers(self, context: Context) -> Mapping[str, Observe]:
        from bernstein.extras.knowledge.observer import DiaryWriter

        return {"diaries": DiaryWriter(context)}


extension = KnowledgeExtension()
