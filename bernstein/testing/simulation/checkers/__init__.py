"""The promises that every simulated run must keep. They trust git and the processes over the journal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import getmembers, isfunction

from bernstein.errors import BernsteinError
from bernstein.testing.simulation.checkers import agents, ending, goals, landing, proof, takeover
from bernstein.testing.simulation.outcome import SimulatedRun

# Each public function of these modules is a checker.
CHECKERS: list[Callable[[SimulatedRun], Iterator[str]]] = [
    function
    for module in (landing, proof, goals, agents, takeover, ending)
    for name, function in getmembers(module, isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]


@dataclass(frozen=True)
class Violation:
    checker: str
    message: str


def check(outcome: SimulatedRun) -> list[Violation]:
    found = []
    for checker in CHECKERS:
        try:
            found += [Violation(checker.__name__, message) for message in checker(outcome)]
        except BernsteinError as error:
            found.append(Violation(checker.__name__, f"the journal cannot be read: {error} {outcome.errors}"))
    return found
