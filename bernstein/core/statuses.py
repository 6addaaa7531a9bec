"""The states of a task and of an agent session, and the moves between them.

A task waits in `planned` until its dependencies have landed, and in `open` until an agent is free. It is
`claimed` while its worktree is made ready and `in_progress` while an agent works. `done` only means that
there is work to verify: the merge queue then makes it `closed` (landed) or sends it back. `failed` is the
dead-letter queue. `blocked` is for a cause that is not the task's own, so it costs no attempt. A task is
`orphaned` from the moment a restart finds it with an agent until that agent has been adopted.
A task that has started ahead of its dependencies goes back to `planned` when its agent ends.
Only a person closes a task that is not `done`, or brings back one that is `cancelled`.
"""

from enum import StrEnum
from typing import TypeVar


class TaskStatus(StrEnum):
    PLANNED = "planned"
    OPEN = "open"
    CLAIMED = "claimed"
    IN_PROGRESS = "in_progress"
    DONE = "done"
    CLOSED = "closed"
    BLOCKED = "blocked"
    ORPHANED = "orphaned"
    WAITING_FOR_SUBTASKS = "waiting_for_subtasks"
    PENDING_APPROVAL = "pending_approval"
    FAILED = "failed"
    CANCELLED = "cancelled"


class SessionStatus(StrEnum):
    ROUTING = "routing"
    STARTING = "starting"
    WORKING = "working"
    STOPPING = "stopping"
    ENDED = "ended"


class GoalStatus(StrEnum):
    PLANNING = "planning"
    OPEN = "open"
    """It is checked once its tasks have landed."""
    MET = "met"
    UNMET = "unmet"
    NO_VERDICT = "no_verdict"
    SKIPPED = "skipped"
    """Checks are off, or no agent of the run can give a verdict."""
    CANCELLED = "cancelled"


_Status = TypeVar("_Status", TaskStatus, SessionStatus)


def _table(kind: type[_Status], **moves: str) -> dict[_Status, frozenset[_Status]]:
    return {kind(source): frozenset(map(kind, targets.split())) for source, targets in moves.items()}


_AFTER_AN_AGENT = "planned done open failed blocked waiting_for_subtasks pending_approval cancelled"

TASK_MOVES = _table(
    TaskStatus,
    planned="open done closed blocked pending_approval cancelled",
    open="planned claimed done closed failed blocked cancelled",
    claimed=f"in_progress orphaned closed {_AFTER_AN_AGENT}",
    in_progress=f"orphaned {_AFTER_AN_AGENT}",
    orphaned=f"in_progress {_AFTER_AN_AGENT}",
    done="closed open failed blocked pending_approval cancelled",
    blocked="planned open done closed waiting_for_subtasks cancelled",
    waiting_for_subtasks="done closed blocked cancelled",
    pending_approval="done closed open failed blocked cancelled",
    failed="open done closed pending_approval cancelled",
    closed="",
    cancelled="done closed",
)

SESSION_MOVES = _table(
    SessionStatus,
    routing="starting ended",
    starting="working stopping ended",
    working="stopping ended",
    stopping="ended",
    ended="",
)

WITH_AGENT = frozenset({TaskStatus.CLAIMED, TaskStatus.IN_PROGRESS, TaskStatus.ORPHANED})
UNDER_WAY = WITH_AGENT | {TaskStatus.DONE, TaskStatus.PENDING_APPROVAL}
MOVING = WITH_AGENT | {TaskStatus.OPEN, TaskStatus.DONE}
"""It goes on by itself, and waits neither for the user nor for another task."""
STUCK = frozenset({TaskStatus.BLOCKED, TaskStatus.FAILED, TaskStatus.CANCELLED})
SETTLED = STUCK | {TaskStatus.CLOSED}


class IllegalMove(Exception):
    """A bug: the core tried a move that its table does not have."""


def check_move(table: dict[_Status, frozenset[_Status]], name: str, source: _Status, target: _Status) -> None:
    if target not in table[source]:
        raise IllegalMove(f"{name} cannot go from {source} to {target}")
