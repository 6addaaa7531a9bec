"""The prompt that a task's first agent would get, made by the code that makes real ones."""

import time
from dataclasses import dataclass, replace

from bernstein.core import events as ev
from bernstein.core.apply import apply
from bernstein.core.requests import find_task
from bernstein.core.routing import options_for, pinned
from bernstein.core.state import State
from bernstein.core.values import Purpose, SessionRequest
from bernstein.extras.knowledge.lessons import Lessons
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.project import Project
from bernstein.runtime.prompts import tokens
from bernstein.runtime.prompts.compaction import EarlierAttempts
from bernstein.runtime.prompts.sections import join
from bernstein.runtime.prompts.work import for_work
from bernstein.runtime.session.brief import brief_of
from bernstein.runtime.session.recall import recall
from bernstein.runtime.start import RunRequest


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: dict[str, int]
    """Estimated, for each section."""


async def prompt_for(project: Project, request: RunRequest, name: str) -> Prompt:
    plan, now = request.plan, time.time()
    target, base = await find_target(project.repository, request.target)
    checked = await preflight(project, plan, plan.tasks, request.overrides, base)
    world, candidates = project.world(checked.available), checked.available.candidates
    state = State(facts=project.state().facts)
    opening = ev.RunStarted("", plan, world.settings, request.overrides, checked.gates, target, base or "")
    apply(state, replace(opening, candidates=candidates), now)
    assert state.run
    task = find_task(state.run, name).spec
    route = next(iter(options_for(state.run, task, Purpose.WORK)), None) or pinned(world.settings)
    for event in (
        ev.SessionRequested(name, SessionRequest()),
        ev.SessionOpened(name, name, (route,), 0),
        ev.Routed(name, name, route),
    ):
        apply(state, event, now)
    brief = brief_of(name, state)
    assert brief
    recalled = await recall(world, Lessons(project.disk), brief, base or "HEAD")
    sections = for_work(brief, world, recalled, EarlierAttempts(()), (), "")
    counts = {
        section.partition("\n")[0].removeprefix("## "): tokens.estimate(section) for section in sections
    }
    return Prompt(world.redact(join(*sections)), counts)
