"""Fitting a task's earlier attempts into a prompt. One tier is chosen, by how full the room for them is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bernstein.core.events import CompactionTier
from bernstein.core.judging import clip
from bernstein.core.knowledge import FailedAttempt
from bernstein.core.values import FailureKind
from bernstein.runtime.prompts import tokens

TRIM_ABOVE, DROP_ABOVE, SUMMARIZE_ABOVE = 0.3, 0.5, 0.7
OLDER_OUTPUT = 1500

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


@dataclass(frozen=True)
class EarlierAttempts:
    """The latest attempt is always there, since it is what the next must mend."""

    failed_attempts: tuple[FailedAttempt, ...]
    summary: str = ""
    """Stands for the attempts that were left out."""

    @property
    def tokens(self) -> int:
        texts = (f"{it.said}{it.failure.message}{it.failure.output}" for it in self.failed_attempts)
        return tokens.estimate(self.summary + "".join(texts))


def tier_for(carried: EarlierAttempts, room: int, *, has_model: bool) -> CompactionTier | None:
    pressure = carried.tokens / room
    if carried.failed_attempts and carried.failed_attempts[-1].failure.kind is FailureKind.CONTEXT_FULL:
        return "durable"
    if pressure > SUMMARIZE_ABOVE and has_model and len(carried.failed_attempts) > 1:
        return "summary"
    return "drop" if pressure > DROP_ABOVE else "trim" if pressure > TRIM_ABOVE else None


def compact(
    carried: EarlierAttempts, tier: CompactionTier | None, room: int, summary: str = ""
) -> EarlierAttempts:
    if tier is None:
        return carried
    *older, latest = carried.failed_attempts
    latest = _trimmed(latest, int(room * tokens.BYTES_PER_TOKEN * DROP_ABOVE))
    if tier == "summary":
        return EarlierAttempts((latest,), clip(summary, room))
    kept = [*(_trimmed(it, OLDER_OUTPUT) for it in older), latest]
    while tier != "trim" and len(kept) > 1 and EarlierAttempts(tuple(kept)).tokens > room * TRIM_ABOVE:
        del kept[0]
    dropped = carried.failed_attempts[: len(carried.failed_attempts) - len(kept)]
    return EarlierAttempts(
        tuple(kept), "\n".join(f"Attempt {it.attempt}: {it.failure.message[:120]}" for it in dropped)
    )


def conversation_summary(said: Sequence[str], did: Sequence[str]) -> str:
    """What a fresh conversation needs of one whose context is full. Its work is in the worktree already."""
    parts = {"What it said, oldest first": [clip(text, 600) for text in said], "What it did last": did}
    return "\n\n".join(
        f"{title}:\n" + "\n".join(f"- {it}" for it in items) for title, items in parts.items() if items
    )


def _trimmed(failed_attempt: FailedAttempt, size: int) -> FailedAttempt:
    """Colours, blank lines and repeats go first, and then the middle."""
    lines = (
        line.rpartition("\r")[2].rstrip()
        for line in _COLOURS.sub("", failed_attempt.failure.output).split("\n")
    )
    runs = ((line, len(list(same))) for line, same in groupby(filter(None, lines)))
    output = "\n".join(line if count == 1 else f"{line} [{count} times]" for line, count in runs)
    return replace(failed_attempt, failure=replace(failed_attempt.failure, output=clip(output, size)))
