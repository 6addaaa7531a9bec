"""The lessons of a repository, and which of them a task gets."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache

from pydantic import TypeAdapter, ValidationError

from bernstein.core.knowledge import ROOT, Lesson
from bernstein.journal.disk import Disk
from bernstein.knowledge import lines, tokens

FILE = "knowledge/lessons.jsonl"
FAINTEST = 0.1
MOST_CONSIDERED = 40
DAY = 86400


@dataclass
class Remembered:
    lesson: Lesson
    confirmed_at: float
    sources: set[str] = field(default_factory=set)
    """The tasks that taught or confirmed it. Each counts once."""

    def confidence(self, now: float, half_life_days: float) -> float:
        if self.lesson.source == "user":
            return 1.0
        age = max(0.0, now - self.confirmed_at) / DAY
        return float((1 - 0.5 ** len(self.sources)) * 0.5 ** (age / half_life_days))


class Lessons:
    """The file has a line for each time that a lesson was taught, confirmed or forgotten."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._size = 0
        self._known: dict[str, Remembered] = {}
        self._forgotten: dict[str, float] = {}
        self._by_tag: dict[str, list[Remembered]] = defaultdict(list)

    def all(self) -> list[Remembered]:
        self._catch_up()
        return list(self._known.values())

    def learn(self, lesson: Lesson) -> None:
        """Learning it again from another task confirms it. From the same task, it changes nothing."""
        self._catch_up()
        known = self._known.get(lesson.id)
        if lesson.at > self._forgotten.get(lesson.id, -math.inf) and not (
            known and lesson.source in known.sources
        ):
            self._write(asdict(lesson))

    def confirm(self, name: str, source: str, at: float) -> None:
        self._catch_up()
        if name in self._known and source not in self._known[name].sources:
            self._write({"confirms": name, "source": source, "at": at})

    def forget(self, names: Collection[str], at: float) -> None:
        """The text goes. A mark stays, so that a run that is still live does not teach it again."""
        kept = [it for it in lines.entries(self._disk, FILE) if it.get("id", it.get("confirms")) not in names]
        kept += [{"forgets": name, "at": at} for name in names]
        self._disk.write(FILE, b"".join(map(lines.line, kept)))

    def best_for(self, tags: Collection[str], now: float, half_life_days: float, budget: int) -> list[Lesson]:
        """In priority order: the closer match, weighted by confidence."""
        self._catch_up()
        wanted = _Tags(tags)
        fits: dict[tuple[str, ...], float] = {}
        scored = {}
        for tag in (*wanted.lookups(self._by_tag), ""):
            for it in self._by_tag.get(tag, ()):
                own = it.lesson.tags
                fit = fits[own] if own in fits else fits.setdefault(own, wanted.fit(own))
                if (
                    fit
                    and it.lesson.id not in scored
                    and (sure := it.confidence(now, half_life_days)) >= FAINTEST
                ):
                    scored[it.lesson.id] = (fit * sure, it.confirmed_at, it.lesson.id)
        best = (self._known[name].lesson for *_, name in heapq.nlargest(MOST_CONSIDERED, scored.values()))
        return tokens.within(budget, best, lambda lesson: lesson.text)

    def _write(self, entry: dict[str, object]) -> None:
        lines.append(self._disk, FILE, entry)
        # Our own line needs no second reading, unless someone else has written too.
        if self._disk.size(FILE) == self._size + len(lines.line(entry)):
            self._size = self._disk.size(FILE)
            self._take(entry)

    def _catch_up(self) -> None:
        if (size := self._disk.size(FILE)) != self._size:
            self._size, self._known, self._forgotten, self._by_tag = size, {}, {}, defaultdict(list)
            for entry in lines.entries(self._disk, FILE):
                self._take(entry)

    def _take(self, entry: dict[str, object]) -> None:
        at = entry.get("at")
        if not isinstance(at, int | float):
            return
        if "forgets" in entry:
            self._forgotten[str(entry["forgets"])] = at
        elif known := self._known.get(str(entry.get("confirms", entry.get("id")))):
            known.confirmed_at = max(known.confirmed_at, at)
            known.sources.add(str(entry.get("source")))
        elif lesson := _lesson(entry):
            self._known[lesson.id] = Remembered(lesson, at, {lesson.source})
            for tag in lesson.tags or ("",):
                self._by_tag[tag].append(self._known[lesson.id])


class _Tags:
    """A task's tags, and how well a lesson's fit them."""

    def __init__(self, tags: Collection[str]) -> None:
        self._all = set(tags)
        self._folders = _of_kind(tags, "folder:")

    def lookups(self, known: Iterable[str]) -> list[str]:
        return [tag for tag in known if tag in self._all or self._is_near(tag)]

    def fit(self, tags: Collection[str]) -> float:
        """Zero if unrelated. A role alone relates them only where one of the two does not say where it works."""
        folders, roles = _of_kind(tags, "folder:"), _of_kind(tags, "role:")
        same_role, same_gate = (
            not self._all.isdisjoint(roles),
            not self._all.isdisjoint(_of_kind(tags, "gate:")),
        )
        near = any(self._is_near(tag) and (tag != ROOT or same_role or not roles) for tag in folders)
        elsewhere = bool(folders and self._folders) and not near
        if (
            near
            or (same_role and (same_gate or not elsewhere))
            or (same_gate and not roles and not elsewhere)
        ):
            return 2 * near + 2 * same_gate + same_role
        return 0 if tags else 1

    def _is_near(self, tag: str) -> bool:
        return any(f"{tag}/".startswith(f"{own}/") or own.startswith(f"{tag}/") for own in self._folders)


def _of_kind(tags: Iterable[str], prefix: str) -> list[str]:
    return [tag for tag in tags if tag.startswith(prefix)]


@cache
def _reader() -> TypeAdapter[Lesson]:
    return TypeAdapter(Lesson)


def _lesson(entry: dict[str, object]) -> Lesson | None:
    try:
        return _reader().validate_python(entry)
    except ValidationError:
        return None
