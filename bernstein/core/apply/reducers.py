"""The table from each kind of event to what it does to a run."""

from collections.abc import Callable
from typing import Any, TypeVar

from bernstein.core.events import Event
from bernstein.core.state import RunState, State

_E = TypeVar("_E", bound=Event)
_Reducer = Callable[[State, RunState, _E, float], None]
REDUCERS: dict[type[Event], _Reducer[Any]] = {}


def on(kind: type[_E]) -> Callable[[_Reducer[_E]], None]:
    return lambda reducer: REDUCERS.update({kind: reducer})
