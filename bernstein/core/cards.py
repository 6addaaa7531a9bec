"""The card that the user is shown before approving something. An answer names the card by its hash."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import orjson

Kind = Literal["plan", "task", "tool", "landing", "review", "findings"]


@dataclass(frozen=True)
class Card:
    kind: Kind
    run: str
    task: str
    """Empty for a plan."""
    action: str
    reason: str
    """As the agent or the plan states it. It is a claim, not evidence."""
    blast_radius: str
    way_back: str
    subject: str
    """Exactly what is approved: the commit of the work, or the hash of the plan, task or tool call."""
    asked_at: float
    expires_at: float | None
    """When the run stops waiting. Only a tool call is then denied. None for a task that has failed already."""
    session: str | None = None
    call: str | None = None

    @property
    def digest(self) -> str:
        return fingerprint({name: value for name, value in vars(self).items() if value is not None})

    @property
    def id(self) -> str:
        return self.digest[:8]


def fingerprint(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (", and more" if len(names) > most else "")
