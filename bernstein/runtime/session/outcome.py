"""How an agent's process ended. Exit 0 is not success, and words in ordinary output are not an error."""

from dataclasses import dataclass

from bernstein.adapters.contract import Profile, Trouble
from bernstein.adapters.parsing.troubles import reset_time
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.values import Failure, FailureKind
from bernstein.process.jobs import Ending
from bernstein.runtime.prompts.compaction import conversation_summary
from bernstein.runtime.session.stream import Stream
from bernstein.runtime.session.watchdog import FINISHED, INTERRUPTED, Reason

_FAILURE_FOR = {
    AgentErrorKind.CONTEXT_FULL: FailureKind.CONTEXT_FULL,
    AgentErrorKind.PERMISSION_DENIED: FailureKind.SETUP,
    AgentErrorKind.REFUSED: FailureKind.REFUSED,
}
_PASSING = {
    AgentErrorKind.LOGIN: "is not logged in",
    AgentErrorKind.LIMIT: "reached a usage limit",
    AgentErrorKind.MODEL_LIMIT: "reached a limit on this model",
    AgentErrorKind.OVERLOAD: "is overloaded or unreachable",
    AgentErrorKind.CONVERSATION_LOST: "no longer has the conversation",
}


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    trouble: AgentErrorKind | None = None
    """Set only for trouble that is not the task's."""
    reset_at: float | None = None
    interrupted: bool = False


def outcome_of(
    profile: Profile,
    stream: Stream,
    ending: Ending,
    reason: Reason | None,
    *,
    watched: bool,
    resumed: bool,
    now: float,
    login: str,
) -> Outcome:
    """`watched` is false for a process that was already gone when we came back. `login` says how to log in."""
    if ending.lost and not (reason and reason.kind == INTERRUPTED.kind):
        return Outcome(Failure(FailureKind.AGENT_ERROR, "its work did not come back from the sandbox"))
    ours = reason is not None or ending.signalled or ending.code is None
    # Plain-text CLIs have no result but their exit code, and some exit 0 on SIGTERM.
    believable = profile.capabilities.channel != "text" if ours else ending.code == 0
    if stream.result is not None and not stream.trouble_came_last and believable:
        return Outcome()
    if reason and reason.kind == INTERRUPTED.kind:
        return Outcome(interrupted=True)
    # Even past a deadline: a CLI that spent its time retrying a provider has not failed its task.
    trouble = stream.trouble if stream.trouble_came_last else None
    if (
        trouble
        and trouble.kind in _PASSING
        and (resumed or trouble.kind is not AgentErrorKind.CONVERSATION_LOST)
    ):
        return _passing(profile, trouble, now, login, watched=watched)
    said = "\n".join(stream.last_words)[-4000:]
    if reason and reason.kind != FINISHED.kind:
        return Outcome(Failure(FailureKind(reason.kind), reason.message, said))
    if ending.overdue:
        return Outcome(Failure(FailureKind.TIMEOUT, "it ran out of time", said))
    if ours and not watched and not reason:
        return Outcome(interrupted=True)
    if trouble and trouble.kind is AgentErrorKind.UNKNOWN_MODEL:
        return Outcome(
            Failure(FailureKind.SETUP, f"{profile.name}: {_line(trouble.message)}", said), trouble.kind
        )
    if trouble:
        kind = _FAILURE_FOR.get(trouble.kind, FailureKind.AGENT_ERROR)
        said = conversation_summary(stream.said, stream.did) if kind is FailureKind.CONTEXT_FULL else said
        return Outcome(Failure(kind, f"{profile.name}: {_line(trouble.message)}", said))
    how = "was killed" if ours else f"exited with {ending.code}" if ending.code else "exited without a result"
    last = f": {_line(stream.last_words[-1])}" if stream.last_words else ""
    kind = (
        FailureKind.SETUP
        if ending.code in (126, 127) and stream.conversation is None
        else FailureKind.AGENT_ERROR
    )
    return Outcome(Failure(kind, f"{profile.name} {how}{last}", said))


def _passing(profile: Profile, trouble: Trouble, now: float, login: str, *, watched: bool) -> Outcome:
    fix = f". {login}" if trouble.kind is AgentErrorKind.LOGIN and login else ""
    message = f"{profile.name} {_PASSING[trouble.kind]} ({_line(trouble.message)}){fix}".rstrip(".")
    reset_at = trouble.reset_at or (now + trouble.retry_after if trouble.retry_after else None)
    # A time of day that was printed while we were away may be yesterday's.
    reset_at = reset_at or (reset_time(trouble.message, now) if watched else None)
    return Outcome(Failure(FailureKind.AGENT_ERROR, message), trouble.kind, reset_at)


def _line(text: str) -> str:
    return " ".join(text.split())[:300]
