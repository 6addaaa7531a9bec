"""The lessons of a repository, and which of them a task gets."""

import heapq
import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from functools import cache

from pydantic import TypeAdapter, ValidationError

from bernstein.core.knowledge import Lesson
from bernstein.journal.disk import Disk
from bernstein.knowledge import lines, tokens
from bernstein.knowledge.tags import Tags

FILE = "knowledge/lessons.jsonl"
FAINTEST = 0.1
MOST_CONSIDERED = 40
DAY = 86400


@dataclass(slots=True)
class Remembered:
    lesson: Lesson
    tags: Tags
    confirmed_at: float
    sources: set[str] = field(default_factory=set)
    """The tasks that taught or confirmed it. Each counts once."""

    def confidence(self, now: float, half_life_days: float) -> float:
        if self.lesson.source == "user":
            return 1.0
        age = (now - self.confirmed_at) / DAY if now > self.confirmed_at else 0.0
        return float((1 - 0.5 ** len(self.sources)) * 0.5 ** (age / half_life_days))


class Lessons:
    """The file has a line for each time that a lesson was taught, confirmed or forgotten."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._size = 0
        self._known: dict[str, Remembered] = {}
        self._forgotten: dict[str, float] = {}
        self._folders: set[str] = set()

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
        wanted = Tags.of(tags).with_neighbours(self._folders)
        scored = [
            (fit * sure, it.confirmed_at, name)
            for name, it in self._known.items()
            if (fit := wanted.fit(it.tags)) and (sure := it.confidence(now, half_life_days)) >= FAINTEST
        ]
        best = (self._known[name].lesson for *_, name in heapq.nlargest(MOST_CONSIDERED, scored))
        return tokens.within(budget, best, lambda lesson: lesson.text)

    def _write(self, entry: dict[str, object]) -> None:
        lines.append(self._disk, FILE, entry)
        # Our own line needs no second reading, unless someone else has written too.
        if self._disk.size(FILE) == self._size + len(lines.line(entry)):
            self._size = self._disk.size(FILE)
            self._take(entry)

    def _catch_up(self) -> None:
        if (size := self._disk.size(FILE)) != self._size:
            self._size, self._known, self._forgotten, self._folders = size, {}, {}, set()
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
            self._known[lesson.id] = Remembered(lesson, Tags.of(lesson.tags), at, {lesson.source})
            self._folders |= self._known[lesson.id].tags.folders


@cache
def _reader() -> TypeAdapter[Lesson]:
    return TypeAdapter(Lesson)


def _lesson(entry: dict[str, object]) -> Lesson | None:
    try:
        return _reader().validate_python(entry)
    except ValidationError:
        return None
