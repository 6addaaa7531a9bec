"""Diaries that failed alike, gathered into themes. It takes no model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.core.knowledge import Lesson
from bernstein.core.values import fingerprint
from bernstein.extras.knowledge.diaries import Entry
from bernstein.plan.model import lowest_trust

ALIKE = 0.5
FEWEST = 2
MOST_ENTRIES = 2000


@dataclass(frozen=True)
class Theme:
    lesson: Lesson
    """What `--apply` would add."""
    tasks: tuple[str, ...]
    landed: int


def themes(entries: Sequence[Entry]) -> list[Theme]:
    """An entry joins the cluster whose first member's words and tags it shares most, if that is at least half."""
    clusters: list[tuple[set[str], list[Entry]]] = []
    for entry in sorted((it for it in entries if it.failed), key=lambda it: it.at)[-MOST_ENTRIES:]:
        traits = {*entry.tags, *re.findall(r"[^\W\d]{3,}", " ".join(entry.failed).lower())}
        shares = [len(traits & first) / len(traits | first) for first, _ in clusters]
        if shares and max(shares) >= ALIKE:
            clusters[shares.index(max(shares))][1].append(entry)
        else:
            clusters.append((traits, [entry]))
    groups = sorted((members for _, members in clusters if len(members) >= FEWEST), key=len, reverse=True)
    return list(map(_theme, groups))


def report(found: Sequence[Theme], entries: int) -> str:
    parts = [f"# Themes in {entries} diary entries"]
    for number, theme in enumerate(found, 1):
        parts.append(
            f"## {number}. {' '.join(theme.lesson.tags) or 'No common tag'}\n\n    {theme.lesson.text}\n\n"
            f"{theme.landed} of {len(theme.tasks)} landed in the end:\n\n    {', '.join(theme.tasks[-20:])}"
        )
    return "\n\n".join(parts if found else [*parts, "No two tasks failed alike."]) + "\n"


def _theme(members: list[Entry]) -> Theme:
    counts = Counter(tag for entry in members for tag in entry.tags)
    tags = tuple(sorted(tag for tag, count in counts.items() if 2 * count > len(members)))
    ((failure, _),) = Counter(message for entry in members for message in entry.failed).most_common(1)
    mended = [entry for entry in members if entry.worked]
    text = f"{len(members)} tasks failed like this: {failure[:300]}."
    text += (
        f" The latest to get past it said: {mended[-1].rationale[:400]}" if mended else " None got past it."
    )
    trust = lowest_trust("first-party", *(entry.trust for entry in members))
    name = fingerprint([members[0].run, members[0].task])[:10]
    lesson = Lesson(name, text, tags, trust, "synthesis", members[-1].at)
    return Theme(lesson, tuple(entry.task for entry in members), len(mended))
