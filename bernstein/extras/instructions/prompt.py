"""A prompt carries each AGENTS.md that the agent's CLI would not load by itself."""

import posixpath

from bernstein.core.paths import overlap
from bernstein.core.values import PromptInput
from bernstein.extension import PromptSection
from bernstein.extras.instructions.files import AGENTS_MD, committed, find, is_copy, refers, text_of
from bernstein.runtime.ports import World
from bernstein.runtime.prompts.sections import (
    LONGEST_CONTEXT_FILE,
    MOST_PATHS_LISTED,
    Audience,
    bullets,
    join,
    quoted,
)
from bernstein.text import clip

ROOM_FOR_FOLDERS = 60_000
"""Characters, for all the files below the root."""
_OTHERS = "Each of these holds for its own folder. Read it before you plan, change or judge anything there."
_CHANGED = "The change alters or removes this file. Judge by this text, which is the target's."


async def sections_for(world: World, audience: Audience) -> list[PromptSection]:
    repository, filters = world.repository, audience.filters
    found = await find(repository, audience.commit, world.cache.setdefault("instructions", {}))
    sections, others, room = [], [], ROOM_FOR_FOLDERS
    for path in (it for it in dict.fromkeys((AGENTS_MD, *found)) if not filters.hides(it)):
        folder = posixpath.dirname(path)
        if folder and audience.files and not any(overlap(folder, it) for it in audience.files):
            others.append(path)
            continue
        if not (text := await text_of(repository, audience.commit, path) or "").strip():
            continue
        present = await committed(repository, audience.checked_out or audience.commit, path) == text
        body = ""
        # A CLI loads a folder's file late or never: only once certain of its tools touch that folder.
        if folder or not await _loads_itself(world, audience, text, present=present):
            if folder and len(text) > room:
                others.append(path)
                continue
            room -= len(text) if folder else 0
            body = join(
                f"These hold for the files in {folder}/, and win over those above them." if folder else "",
                _CHANGED if path in found and not present else "",
                quoted(clip(filters.text(text), LONGEST_CONTEXT_FILE)),
            )
        inputs = [PromptInput("context", path, "workspace")]
        sections.append(PromptSection(f"Instructions: {path}", body, inputs, shared=not folder))
    listing = join(_OTHERS, quoted(bullets(others[:MOST_PATHS_LISTED]))) if others else ""
    return [*sections, PromptSection("More instructions", listing)]


async def _loads_itself(world: World, audience: Audience, text: str, *, present: bool) -> bool:
    """`present` says that the workspace's AGENTS.md has this text."""
    profile = world.adapter(audience.cli).profile
    if present and profile.capabilities.agents_md:
        return True
    for name in profile.instruction_files:
        own = await committed(world.repository, audience.checked_out or audience.commit, name)
        if own and (is_copy(own, text) or (present and refers(name, own))):
            return True
    return False
