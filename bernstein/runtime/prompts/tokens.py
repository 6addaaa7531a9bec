"""Token counts, estimated: every model has its own tokenizer, and budgets here need no more than this."""

from collections.abc import Callable, Iterable
from typing import TypeVar

BYTES_PER_TOKEN = 4

_T = TypeVar("_T")


def estimate(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def within(budget: int, items: Iterable[_T], text: Callable[[_T], str]) -> list[_T]:
    """The first items that fit. One that is too large does not keep out smaller ones behind it."""
    chosen = []
    for item in items:
        if (size := estimate(text(item))) <= budget:
            chosen.append(item)
            budget -= size
    return chosen
