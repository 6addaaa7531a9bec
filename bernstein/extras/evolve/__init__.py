"""`bernstein --evolve`: an agent drafts a change to the configuration, which lands only if `eval` shows a gain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bernstein.runtime.project import Project


class EvolveExtension(Extension):
    commands = (
        Command("evolve", "Measure", f"{__name__}.commands", "Improve prompts and routing from the record."),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.evolve.settings import SECTION

        return {"evolve": SECTION}

    def api(self, project: Project) -> Any:
        from bernstein.extras.evolve.api import Evolution

        return Evolution(project)


extension = EvolveExtension()
