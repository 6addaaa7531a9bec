"""AGENTS.md reaches every agent once, whichever file its CLI reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bernstein.extension import PromptSection
    from bernstein.runtime.ports import World
    from bernstein.runtime.prompts.sections import Audience


class InstructionsExtension(Extension):
    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        from bernstein.extras.instructions.prompt import sections_for

        return await sections_for(world, audience)


extension = InstructionsExtension()
