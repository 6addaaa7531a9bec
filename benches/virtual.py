"""The real core on a virtual clock, in a world where only the agents take time."""

import heapq
from collections.abc import Iterator, Mapping
from itertools import count

from bernstein.config.model import Overrides, Settings
from bernstein.core import events as ev
from bernstein.core.decide import decide
from bernstein.core.state import State
from bernstein.core.values import Work
from bernstein.plan.model import Plan

_COMMIT = "c0ffee00" * 5


def opening(plan: Plan, settings: Settings, run: str = "virtual", base: str = _COMMIT) -> ev.RunStarted:
    return ev.RunStarted(run, plan, settings, Overrides(), (), "main", base)


def decisions(
    state: State, start: ev.RunStarted, seconds: Mapping[str, float], now: float = 0.0
) -> Iterator[tuple[float, list[ev.Event]]]:
    """Each decision of the run, with its time. Each is made as it is asked for."""
    order = count()
    input_events: list[tuple[float, int, ev.InputEvent]] = [(now, next(order), start)]
    while input_events:
        now, _, input_event = heapq.heappop(input_events)
        events = decide(state, input_event, now)
        for event in events:
            if answer := _answer(state, event, seconds):
                delay = answer.seconds if isinstance(answer, ev.AgentEnded) else 0
                heapq.heappush(input_events, (now + delay, next(order), answer))
        yield now, events


def _answer(state: State, event: ev.Event, seconds: Mapping[str, float]) -> ev.InputEvent | None:
    assert state.run
    match event:
        case ev.SessionOpened(task, session, options):
            return ev.Routed(task, session, options[0])
        case ev.Routed(task, session):
            return ev.AgentStarted(task, session, 0, "agent-1")
        case ev.AgentStarted(task, session):
            return ev.AgentEnded(task, session, Work(_COMMIT, state.run.base), seconds=seconds[task])
        case ev.ChangeQueued(task):
            return ev.Verified(task, state.run.tasks[task].queue_number, _COMMIT, _COMMIT, ())
        case ev.Verified(task):
            return ev.Landed(task, _COMMIT)
    return None
