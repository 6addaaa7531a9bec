"""The prompt that a task's first agent would get, made by the code that makes real ones."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from bernstein.core import events as ev
from bernstein.core.decide import apply
from bernstein.core.requests import find_task
from bernstein.core.routing import options_for, pinned
from bernstein.core.state import State
from bernstein.core.values import Purpose, SessionRequest
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.project import Project
from bernstein.runtime.prompts.sections import estimate_tokens, filter_at, join
from bernstein.runtime.session.earlier_attempts import EarlierAttempts
from bernstein.runtime.session.prompt import for_work, session_input
from bernstein.runtime.start import RunRequest

_T = TypeVar("_T")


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
    given, base = session_input(name, state), base or "HEAD"
    assert given

    async def read_state(read: Callable[[State], _T]) -> _T:
        return read(state)

    filters = await filter_at(world, base)
    sections, _ = await for_work(world, given, read_state, base, filters, EarlierAttempts(()))
    counts = {it.partition("\n")[0].removeprefix("## "): estimate_tokens(it) for it in sections}
    return Prompt(world.redact(join(*sections)), counts)
