"""The errors that a user is meant to read. Anything else that escapes is a bug."""

from collections.abc import Iterable
from dataclasses import dataclass


class BernsteinError(Exception):
    """The work could not start or go on. The message gives the cause and the fix."""

    exit_code = 1


@dataclass(frozen=True)
class Problem:
    """One thing wrong with something that the user wrote."""

    message: str
    file: str | None = None
    line: int | None = None
    fix: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return (f"{place}: " if place else "") + self.message + (f" {self.fix}" if self.fix else "")


class InputError(BernsteinError):
    """Bad usage, plan or config. Nothing was started."""

    exit_code = 2

    def __init__(self, problems: Iterable[Problem] | str) -> None:
        self.problems = (Problem(problems),) if isinstance(problems, str) else tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


class NotTheUser(BernsteinError):
    def __init__(self) -> None:
        super().__init__(
            "An agent or a gate of this repository cannot approve, steer or start its runs. "
            "That is for the user, from a terminal of their own."
        )


class FreshContextViolation(BernsteinError):
    """A reviewer was about to see, or saw, a conversation that had been used before."""


class DiskFull(BernsteinError):
    def __init__(self) -> None:
        super().__init__(
            "The disk is full, so the run has stopped. Nothing is lost. "
            "Free some space (`bernstein cleanup` may help), then run `bernstein resume`."
        )


class NoRunYet(BernsteinError):
    def __init__(self) -> None:
        super().__init__("There has been no run in this repository. Start one with `bernstein run PLAN`.")


class JournalLost(BernsteinError):
    def __init__(self) -> None:
        super().__init__(
            "Something deleted or changed .sdd/audit.log during the run, as `git clean -fdx` does, so the run has "
            "stopped. What has landed stays, and saved work is under refs/bernstein/work/."
        )
