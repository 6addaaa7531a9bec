"""The lessons of a repository, and which of them a task gets."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from bernstein.core.knowledge import ROOT, Lesson
from bernstein.extras.knowledge import lines
from bernstein.journal.disk import Disk
from bernstein.plan.model import TRUST_ORDER, Trust
from bernstein.runtime.ports import World
from bernstein.runtime.prompts.sections import estimate_tokens

FILE = "knowledge/lessons.jsonl"
FAINTEST = 0.1
MOST_CONSIDERED = 40
DAY = 86400

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class LessonTags:
    """Those of a lesson or a task, and how well the two fit."""

    roles: frozenset[str]
    folders: frozenset[str]
    gates: frozenset[str]

    @staticmethod
    def of(tags: Collection[str]) -> "LessonTags":
        kinds = ("role:", "folder:", "gate:")
        return LessonTags(*(frozenset([tag for tag in tags if tag.startswith(kind)]) for kind in kinds))

    def with_neighbours(self, folders: Iterable[str]) -> "LessonTags":
        """With those of the folders that lie inside its own, or hold them."""
        own = [f"{folder}/" for folder in self.folders]
        near = (
            it
            for it in folders
            if any(f"{it}/".startswith(mine) or mine.startswith(f"{it}/") for mine in own)
        )
        return replace(self, folders=self.folders.union(near))

    def fit(self, lesson: "LessonTags") -> int:
        """Zero if unrelated. A role alone relates them only where one of the two does not say where it works."""
        same_role = not self.roles.isdisjoint(lesson.roles)
        same_gate = not self.gates.isdisjoint(lesson.gates)
        for_this_role = same_role or not lesson.roles
        # Too much lies at the top of a repository for that alone to relate two tasks.
        if not self.folders.isdisjoint(lesson.folders) and (
            for_this_role or self.folders & lesson.folders != {ROOT}
        ):
            return 2 + 2 * same_gate + same_role
        if same_gate and for_this_role:
            return 2 + same_role
        if same_role:
            return not (self.folders and lesson.folders)
        return not (lesson.roles or lesson.folders or lesson.gates)


@dataclass(slots=True)
class KnownLesson:
    lesson: Lesson
    confirmed_at: float
    sources: set[str] = field(default_factory=set)
    """The tasks that taught or confirmed it. Each counts once."""
    halvings: float = 1.0
    """How far below certainty it stood when it was last confirmed."""

    def confirmed(self, source: str, at: float) -> None:
        self.sources.add(source)
        self.confirmed_at = max(self.confirmed_at, at)
        self.halvings = (
            -math.inf if self.lesson.source == "user" else -math.log2(1 - 0.5 ** len(self.sources))
        )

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
        self._known: dict[str, KnownLesson] = {}
        self._forgotten: dict[str, float] = {}
        self._folders: set[str] = set()
        self._by_tags: dict[tuple[str, ...], tuple[LessonTags, list[KnownLesson]]] = {}

    @staticmethod
    def of(world: World) -> "Lessons":
        """One for a whole run, since loading many lessons takes a while."""
        lessons: Lessons = world.cache.setdefault("knowledge", Lessons(world.disk))
        return lessons

    def all(self) -> list[KnownLesson]:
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
        self._rewrite(kept)

    def revise(self, lesson: Lesson, *, unless_forgotten: bool = False) -> None:
        """In place of any with its id. Confirmations stay."""
        self._catch_up()
        if unless_forgotten and lesson.id in self._forgotten:
            return
        others = (
            it for it in lines.entries(self._disk, FILE) if lesson.id not in (it.get("id"), it.get("forgets"))
        )
        self._rewrite([asdict(lesson), *others])

    def best_for(
        self,
        tags: Collection[str],
        now: float,
        half_life_days: float,
        budget: int,
        trusted: Collection[Trust] = TRUST_ORDER,
    ) -> list[Lesson]:
        """In priority order: the closer match, weighted by confidence."""
        self._catch_up()
        wanted = LessonTags.of(tags).with_neighbours(self._folders)
        best: list[tuple[float, float, str]] = []
        lowest, half_life = FAINTEST, half_life_days * DAY
        for theirs, alike in self._by_tags.values():
            if (fit := wanted.fit(theirs)) < lowest:
                continue
            # Most have faded too far to beat the weakest so far, which this shows without the dearer sum.
            room = math.log2(fit / lowest) + 1e-9
            for it in alike:
                if it.halvings + (now - it.confirmed_at) / half_life > room:
                    continue
                sure = it.confidence(now, half_life_days)
                if fit * sure >= lowest and sure >= FAINTEST and it.lesson.trust in trusted:
                    heapq.heappush(best, (fit * sure, it.confirmed_at, it.lesson.id))
                    if len(best) > MOST_CONSIDERED:
                        lowest = heapq.heappop(best)[0]
        ranked = (self._known[name].lesson for *_, name in sorted(best, reverse=True))
        return within(budget, ranked, lambda lesson: lesson.text)

    def _rewrite(self, entries: list[dict[str, object]]) -> None:
        self._disk.write(FILE, b"".join(map(lines.line, entries)))
        self._size = -1

    def _write(self, entry: dict[str, object]) -> None:
        lines.append(self._disk, FILE, entry)
        # Our own line needs no second reading, unless someone else has written too.
        if self._disk.size(FILE) == self._size + len(lines.line(entry)):
            self._size = self._disk.size(FILE)
            self._take(entry)

    def _catch_up(self) -> None:
        if (size := self._disk.size(FILE)) != self._size:
            self._size, self._known, self._forgotten, self._folders = size, {}, {}, set()
            self._by_tags = {}
            for entry in lines.entries(self._disk, FILE):
                self._take(entry)

    def _take(self, entry: dict[str, object]) -> None:
        at = entry.get("at")
        if not isinstance(at, int | float):
            return
        if "forgets" in entry:
            self._forgotten[str(entry["forgets"])] = at
        elif known := self._known.get(str(entry.get("confirms", entry.get("id")))):
            known.confirmed(str(entry.get("source")), at)
        elif lesson := _lesson(entry):
            self._known[lesson.id] = KnownLesson(lesson, at)
            self._known[lesson.id].confirmed(lesson.source, at)
            if lesson.tags not in self._by_tags:
                self._by_tags[lesson.tags] = (tags := LessonTags.of(lesson.tags)), []
                self._folders |= tags.folders
            self._by_tags[lesson.tags][1].append(self._known[lesson.id])


def within(budget: int, items: Iterable[_T], text: Callable[[_T], str]) -> list[_T]:
    """The first items that fit. One that is too large does not keep out smaller ones behind it."""
    chosen = []
    for item in items:
        if (size := estimate_tokens(text(item))) <= budget:
            chosen.append(item)
            budget -= size
    return chosen


@cache
def _reader() -> TypeAdapter[Lesson]:
    return TypeAdapter(Lesson)


def _lesson(entry: dict[str, object]) -> Lesson | None:
    try:
        return _reader().validate_python(entry)
    except ValidationError:
        return None
