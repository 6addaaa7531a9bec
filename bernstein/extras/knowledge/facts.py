"""Finding the facts that tasks have published. The journal holds them, and the state is its index."""

from collections.abc import Collection, Iterable

from bernstein.core.knowledge import LONGEST_FACT, SharedFact
from bernstein.errors import InputError

MOST_TAGS = 8


def checked(text: str, tags: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    names = normalised(tags)
    if not text.strip() or len(text) > LONGEST_FACT:
        raise InputError(f"A fact needs a text of at most {LONGEST_FACT} characters.")
    if not 0 < len(names) <= MOST_TAGS or any(len(name) > 100 for name in names):
        raise InputError(f"A fact needs from one to {MOST_TAGS} short tags, such as `--tag database`.")
    return text.strip(), names


def normalised(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({" ".join(part.lower().split()) for tag in tags for part in tag.split(",")} - {""}))


def tagged(facts: Iterable[SharedFact], tags: Collection[str]) -> list[SharedFact]:
    """With any of the tags, or all if none is given. Those from landed work come first, then the newest."""
    wanted = set(normalised(tags))
    found = (fact for fact in facts if not wanted or not wanted.isdisjoint(fact.tags))
    return sorted(found, key=lambda fact: (not fact.landed, -fact.at))


def listing(facts: Iterable[SharedFact]) -> str:
    return "\n".join(map(described, facts)) or "There is no such fact."


def described(fact: SharedFact) -> str:
    source = f"posted by {fact.poster}" if fact.poster else f"from {fact.task or 'the user'}"
    doubt = "" if fact.landed else ", whose work has NOT landed"
    text = "\n    ".join(fact.text.splitlines())  # So that no line of it passes for another fact.
    return f"[{', '.join(fact.tags)}] ({source}{doubt}; {fact.trust}; {fact.hash[:10]}) {text}"
