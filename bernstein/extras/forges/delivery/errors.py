"""Why a stage could not go on, and whether to try it again."""

from bernstein.errors import BernsteinError
from bernstein.extras.forges.publishing import Busy
from bernstein.forges.contract import ForgeError
from bernstein.journal.lock import AlreadyRunning


class Interrupted(BernsteinError):
    exit_code = 130

    def __init__(self) -> None:
        super().__init__(
            "The run was stopped, and its work is not pushed. The same command goes on from there."
        )


class Held(BernsteinError):
    """It waits for a person or for tomorrow. Finding that out costs nothing, so a watch goes on."""


class Unanswered(Held):
    exit_code = 3

    def __init__(self, task: str) -> None:
        super().__init__(f"Nobody has answered yet. Run `bernstein approve {task}`, or reject it.")


class Unpushed(Held):
    """The work builds on commits that the user has not published."""


class BudgetSpent(Held):
    exit_code = 3


def for_comment(error: BernsteinError) -> str:
    """The subjects of unpushed commits are private too."""
    if isinstance(error, Unpushed):
        return "This would publish commits that exist only on the machine where Bernstein runs."
    return str(error)


def is_transient(error: BernsteinError) -> bool:
    """It may be over in a moment, with nobody's help."""
    return isinstance(error, Busy | AlreadyRunning) or (isinstance(error, ForgeError) and error.transient)
