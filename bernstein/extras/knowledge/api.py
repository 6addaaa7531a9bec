"""A repository's lessons, diaries, facts and skills."""

import os
import posixpath
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bernstein.api import client
from bernstein.config.reader.suggest import did_you_mean
from bernstein.core import events as ev
from bernstein.core.knowledge import Lesson, SharedFact, folder_tags
from bernstein.core.values import fingerprint
from bernstein.errors import BernsteinError, InputError
from bernstein.extension import Skill
from bernstein.extras.instructions import own_files
from bernstein.extras.knowledge import diaries, facts
from bernstein.extras.knowledge.diaries import Theme
from bernstein.extras.knowledge.lessons import Lessons
from bernstein.extras.team import manifest
from bernstein.gates.catalog import ALIASES, CHECKS, KINDS
from bernstein.plan.model import Trust
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

REPORT = "knowledge/themes.md"
LONGEST_LESSON = 2000


@dataclass(frozen=True)
class LessonReport:
    id: str
    text: str
    tags: tuple[str, ...]
    trust: Trust
    source: str
    confidence: float
    confirmations: int


@dataclass(frozen=True)
class Synthesis:
    themes: list[Theme]
    report: str
    path: str
    applied: bool


class Knowledge:
    def __init__(self, project: Project) -> None:
        self._project, self._lessons = project, Lessons(project.disk)
        self._redact = Redactor(project.environment)

    def lessons(self) -> list[LessonReport]:
        """The most confident first."""
        now, half_life = time.time(), self._project.config().settings.knowledge.half_life_days
        found = [
            LessonReport(
                it.lesson.id,
                it.lesson.text,
                it.lesson.tags,
                it.lesson.trust,
                it.lesson.source,
                confidence=round(it.confidence(now, half_life), 3),
                confirmations=len(it.sources) - 1,
            )
            for it in self._lessons.all()
        ]
        return sorted(found, key=lambda it: -it.confidence)

    def add(
        self, text: str, *, roles: Iterable[str] = (), folders: Iterable[str] = (), gates: Iterable[str] = ()
    ) -> LessonReport:
        """A lesson of the user's own, which does not fade. With no tag, every task gets it."""
        if not text.strip() or len(text) > LONGEST_LESSON:
            raise InputError(f"A lesson needs a text of at most {LONGEST_LESSON} characters.")
        inside = (f"{self._inside(folder)}/" for folder in _each(folders))
        tags = (
            *(f"role:{it.lower()}" for it in _each(roles)),
            *folder_tags(inside),
            *(f"gate:{_gate(it)}" for it in _each(gates)),
        )
        text = self._redact(text.strip())
        lesson = Lesson(fingerprint([text, tags])[:10], text, tags, "operator", "user", time.time())
        self._project.check_is_user()
        self._project.disk.create()
        self._lessons.learn(lesson)
        return next(it for it in self.lessons() if it.id == lesson.id)

    def likely_typos(self, tags: Iterable[str]) -> list[str]:
        """A plan may name any role and make any folder, so these are warnings. A mistyped tag matches no task."""
        settings, found = self._project.config().settings, []
        known = {
            "role": {*self.skills(), *settings.roles},
            "gate": {*KINDS, *CHECKS, *(it.name for it in settings.quality_gates.pipeline)},
        }
        for kind, _, name in (tag.partition(":") for tag in tags):
            if kind == "folder" and not os.path.isdir(self._project.repository.root / name):
                found.append(f"There is no folder {name!r} in the repository.")
            elif kind in known and name not in known[kind] and (hint := did_you_mean(name, known[kind])):
                found.append(f"The {kind} {name!r} is not known here. {hint}")
        return found

    def _inside(self, folder: str) -> str:
        root = self._project.repository.root
        path = os.path.relpath(os.path.realpath(folder), root) if os.path.isabs(folder) else folder
        path = posixpath.normpath(path.replace("\\", "/"))
        if path.partition("/")[0] in ("..", "~"):
            raise InputError(f"The folder {folder!r} is outside the repository. Name it from the root.")
        return posixpath.dirname(path) if os.path.isfile(root / path) else path

    def forget(self, *names: str) -> None:
        known = {it.lesson.id for it in self._lessons.all()}
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"There is no lesson {unknown[0]!r}. `bernstein knowledge list` shows them.")
        self._project.check_is_user()
        self._lessons.forget(names, time.time())

    def diaries(self) -> list[diaries.DiaryEntry]:
        return diaries.read(self._project.disk)

    def synthesize(self, *, apply: bool = False) -> Synthesis:
        """Gather the diaries into themes. `apply` makes a lesson of every one, even if it was forgotten."""
        if apply:
            self._project.check_is_user()
        entries = self.diaries()
        found = diaries.themes(entries)
        report = diaries.report(found, len(entries))
        self._project.disk.create()
        self._project.disk.write(REPORT, report.encode())
        for theme in found if apply else ():
            self._lessons.revise(replace(theme.lesson, at=time.time()))
        return Synthesis(found, report, f".sdd/{REPORT}", apply)

    def facts(self, tags: Sequence[str] = ()) -> list[SharedFact]:
        return facts.tagged(self._project.state().facts.values(), tags)

    async def publish(self, text: str, tags: Sequence[str]) -> None:
        """As the user. An agent publishes through its session, which says who it is."""
        fact = ev.FactPublished("", *facts.checked(self._redact(text), map(self._redact, tags)))
        if self._project.state().run is None:
            raise BernsteinError(
                "A fact belongs to a run, and there has been none. Use `bernstein knowledge add`."
            )
        await client.submit(self._project, fact)

    def skills(self) -> dict[str, Skill]:
        return self._project.skills(self._project.config().settings)

    async def instructions(self, clis: Sequence[str] = (), *, write: bool = False) -> list[own_files.OwnFile]:
        """What each CLI's own file needs in order to load AGENTS.md. With `write`, it is then given that."""
        found = await own_files.survey(self._project, clis)
        for file in found if write else ():
            own_files.mend(self._project.repository.root, file)
        return found

    async def pin(self, *, write: bool = False) -> list[str]:
        """What has drifted from the team's manifest. With `write`, the manifest then accepts it."""
        return await manifest.pin(self._project, write=write)


def _each(given: Iterable[str]) -> list[str]:
    names = [name.strip() for text in given for name in text.split(",")]
    if "" in names:
        raise InputError("A role, folder or gate is empty. Name it, or leave the option out.")
    return list(dict.fromkeys(names))


def _gate(name: str) -> str:
    """Under the name that a run gives it."""
    usual = ALIASES.get(name.lower(), name.lower())
    return usual if usual in KINDS else name
