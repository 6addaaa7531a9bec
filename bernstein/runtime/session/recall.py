"""What a task's agent is told beyond the task: the project's own guidance, lessons and facts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bernstein.core.knowledge import Lesson, SharedFact, task_tags
from bernstein.core.values import PromptInput
from bernstein.extras.knowledge import facts
from bernstein.extras.knowledge.lessons import Lessons
from bernstein.plan.model import TRUST_ORDER, UNTRUSTED, Trust
from bernstein.runtime.ports import World
from bernstein.runtime.prompts import tokens
from bernstein.runtime.session.brief import Brief
from bernstein.runtime.session.screening import PromptFilter, screen_at

AGENTS_MD = "AGENTS.md"


@dataclass(frozen=True)
class Recalled:
    shared_files: Mapping[str, str]
    """The same for every task of the run."""
    task_files: Mapping[str, str]
    lessons: tuple[Lesson, ...]
    facts: tuple[SharedFact, ...]

    def inputs(self) -> list[PromptInput]:
        return [
            *(PromptInput("context", path, "workspace") for path in (*self.shared_files, *self.task_files)),
            *(PromptInput("lesson", lesson.id, lesson.trust) for lesson in self.lessons),
            *(PromptInput("fact", fact.hash, fact.trust) for fact in self.facts),
        ]


async def recall(
    world: World, lessons: Lessons, brief: Brief, base: str, screen: PromptFilter | None = None
) -> Recalled:
    screen = screen or await screen_at(world, base)
    settings = world.settings.knowledge
    reads_it_itself = world.adapter(brief.route.cli).profile.capabilities.agents_md
    shared = await _files(
        world, base, (*(() if reads_it_itself else (AGENTS_MD,)), *world.settings.context_files)
    )
    own = await _files(world, base, tuple(path for path in brief.task.context_files if path not in shared))
    chosen = []
    if settings.lessons:
        # The observer that files them may be a moment behind the task that this one builds on.
        for lesson in filter(None, (it.lesson for it in brief.dependencies)):
            lessons.learn(lesson)
        tags = task_tags(brief.task, gates=(it.failure.gate for it in brief.failed_attempts))
        trusted = [trust for trust in TRUST_ORDER if may_read(world, brief, trust)]
        chosen = lessons.best_for(tags, world.now(), settings.half_life_days, settings.lesson_tokens, trusted)
    told = (replace(it, text=screen.text(it.text)) for it in brief.facts if may_read(world, brief, it.trust))
    return Recalled(
        screen.files(shared),
        screen.files(own),
        tuple(replace(it, text=screen.text(it.text)) for it in chosen),
        tuple(tokens.within(settings.fact_tokens, told, facts.described)),
    )


def may_read(world: World, brief: Brief, trust: Trust) -> bool:
    """Where data is private, a stranger's words do not reach a task that nobody approved for them."""
    return not world.settings.permissions.private_data or trust not in UNTRUSTED or brief.trust in UNTRUSTED


async def _files(world: World, base: str, paths: tuple[str, ...]) -> dict[str, str]:
    found = {}
    for path in paths:
        data = await world.repository.read_for_prompt(base, path)
        if data is not None:
            found[path] = data.decode(errors="replace")
    return found
