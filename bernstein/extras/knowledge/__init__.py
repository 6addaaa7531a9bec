"""What tasks leave for later ones: lessons, diaries, facts and skills."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Command, Extension

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from pathlib import Path

    from bernstein.config.model import Settings
    from bernstein.extension import Observe, PromptSection, SessionWatcher, Skill
    from bernstein.runtime.context import Context
    from bernstein.runtime.ports import World
    from bernstein.runtime.project import Project
    from bernstein.runtime.prompts.sections import Audience
    from bernstein.runtime.session.watchdog import RunningAgent


class KnowledgeExtension(Extension):
    commands = (
        Command("knowledge", "Measure", f"{__name__}.commands", "Lessons, diaries, facts and skills."),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.knowledge.settings import KnowledgeSettings

        return {"knowledge": KnowledgeSettings}

    def api(self, project: Project) -> object:
        from bernstein.extras.knowledge.api import Knowledge

        return Knowledge(project)

    def skills(self, root: Path, settings: Settings) -> Iterable[Skill]:
        from bernstein.extras.knowledge.skills import load_skills

        return load_skills(root).values()

    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        if not (audience.session and audience.read_state):
            return ()
        from bernstein.extras.knowledge.session import prompt_sections

        return await prompt_sections(world, audience.session, audience.read_state)

    async def watch_session(self, agent: RunningAgent) -> SessionWatcher | None:
        from bernstein.extras.knowledge.session import KnowledgeRequests

        return KnowledgeRequests(agent.context, agent.task, agent.name) if agent.context else None

    def observers(self, context: Context) -> Mapping[str, Observe]:
        from bernstein.extras.knowledge.diaries import DiaryWriter

        return {"diaries": DiaryWriter(context)}


extension = KnowledgeExtension()
