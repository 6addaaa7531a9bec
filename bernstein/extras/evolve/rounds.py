"""What is stored of the rounds, in `.sdd/evolve/`."""

from typing import Literal

import orjson
from pydantic import BaseModel, ValidationError

from bernstein.errors import BernsteinError
from bernstein.journal.disk import Folder, read
from bernstein_supervisors import Backoff, CircuitBreaker

FORMAT_VERSION = 1
FOLDER = "evolve"
_FILE = f"{FOLDER}/rounds.json"

Risk = Literal["low", "medium", "high"]
Outcome = Literal["kept", "no_draft", "locked", "no_gain", "golden_loss", "not_landed", "dropped"]


class Round(BaseModel):
    number: int
    base: str
    shown: str
    """The commit that the drafter gets: `base`, without the suites and their answers."""
    brief: str
    locks: dict[str, str]
    first_try: tuple[int, int]
    """Of the tasks on record before it, how many landed at the first attempt, and how many there were."""
    draft: str | None = None
    summary: str = ""
    risk: Risk | None = None
    may_run: bool = False
    """The user has let its code be run."""
    gain: str | None = None
    outcome: Outcome | None = None
    reason: str = ""
    regressed: bool = False

    @property
    def task(self) -> str | None:
        return self.draft and f"evolve-{self.draft[:7]}"


class Rounds(BaseModel):
    version: int = FORMAT_VERSION
    rounds: list[Round] = []
    failures: int = 0
    halted: str | None = None
    """Why the breaker is open."""

    @property
    def under_way(self) -> Round | None:
        return next((it for it in self.rounds if it.outcome is None), None)

    @property
    def evaluated(self) -> int:
        """How many drafts have come as far as an evaluation."""
        return sum(it.risk is not None for it in self.rounds)

    def end(self, current: Round, outcome: Outcome, reason: str, max_failures: int) -> None:
        current.outcome, current.reason = outcome, reason
        # Its back-off is never consulted, since only the user closes it.
        breaker = CircuitBreaker(max_failures, Backoff(0, 0), failures=self.failures)
        if outcome == "kept":
            breaker.record_success()
        elif outcome != "dropped":
            breaker.record_failure(0)
        self.failures = breaker.failures
        if breaker.trips:
            self.halted = f"Too many rounds in a row kept nothing (evolve.max_failures is {max_failures})."

    async def save(self, disk: Folder) -> None:
        disk.write(_FILE, self.model_dump_json(indent=1).encode())
        await disk.sync(_FILE)


def load_rounds(disk: Folder) -> Rounds:
    if not (disk.path / _FILE).exists():
        return Rounds()
    try:
        stored = orjson.loads(read(disk, _FILE))
        if stored["version"] > FORMAT_VERSION:
            raise BernsteinError(f"A later release wrote .sdd/{_FILE}. Upgrade Bernstein.")
        return Rounds.model_validate(stored)
    except (ValidationError, ValueError, LookupError, TypeError):
        raise BernsteinError(
            f".sdd/{_FILE} is damaged. Restore it, or delete .sdd/{FOLDER} to forget every round."
        ) from None
