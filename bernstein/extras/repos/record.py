"""`.sdd/repos/RUN.json`: which repositories a run works in, and what was asked of it.

Each of them has a copy, as has the one where it was started. How the run stands is in their journals alone, where
its parts all have its id.
"""

from pathlib import Path

import orjson

from bernstein.config.fields import Model
from bernstein.config.model import Overrides
from bernstein.errors import BernsteinError, NoRunYet
from bernstein.extras.repos.layout import FOLDER, LATEST, record_of
from bernstein.extras.repos.parts import Member, with_tasks
from bernstein.journal import layout
from bernstein.journal.disk import Folder, read
from bernstein.plan.model import Plan
from bernstein.runtime.project import Project
from bernstein.workspaces.linked import LinkedRepository

FORMAT_VERSION = 1


class RunRecord(Model):
    version: int
    run: str
    started_at: float
    home: Member
    """Where it was started."""
    members: tuple[Member, ...]
    plan: Plan
    overrides: Overrides
    target: str | None
    fresh: bool
    follows: dict[Path, str | None]
    """By each folder that has a copy, its latest run before this one."""

    @property
    def working(self) -> list[Member]:
        return with_tasks(self.plan, self.members)

    def linked_to(self, root: Path) -> list[LinkedRepository]:
        if all(it.root != root for it in self.members):
            return []
        others = [it for it in self.members if it.root != root and it.git_dir.exists()]
        return [
            LinkedRepository(it.name, place, it.root, it.git_dir, it.common, it.branch or it.target or "")
            for it, place in zip(others, _places(root, [it.root for it in others]), strict=True)
        ]

    async def save(self) -> None:
        data = self.model_dump_json(exclude_defaults=True).encode()
        for root in self.follows:
            (disk := Folder(root / layout.FOLDER)).create()
            for name in (record_of(self.run), LATEST):
                disk.write(name, data)
                await disk.sync(name)


def _places(root: Path, others: list[Path]) -> list[str]:
    """Where `..` leads to each from the checkout. One that it does not lead to goes by its folder's name."""

    def is_beside(other: Path) -> bool:
        nested = any(other != it and other.is_relative_to(it) for it in (root, *others))
        return other.is_relative_to(root.parent) and other != root.parent and not nested

    places = {it: str(it.relative_to(root.parent)) for it in others if is_beside(it)}
    taken = {root.name, *(place.partition("/")[0] for place in places.values())}
    for other in (it for it in others if it not in places):
        places[other] = other.name
        while places[other] in taken:
            places[other] += "_"
        taken.add(places[other])
    return [places[it] for it in others]


def latest_id(project: Project) -> str | None:
    try:
        return project.latest_run().id
    except NoRunYet:
        return None


def find(project: Project, name: str | None = None) -> RunRecord | None:
    """By its id. Otherwise it is the latest, unless this repository has had a run of its own since."""
    if name and name != "latest" and f"{name}.json" in project.disk.names(FOLDER):
        return _load(project, record_of(name))
    record = _load(project, LATEST)
    if record is None or not (name in (None, "latest") or any(it.id == name for it in record.plan.tasks)):
        return None
    if all(it.root != project.repository.root for it in record.working) and project.is_live():
        return None  # It was only started here, and a run of this repository's own goes first.
    try:
        return record if latest_id(project) in (record.run, record.follows[project.repository.root]) else None
    except BernsteinError:  # A broken chain is for the commands that read it to report.
        return None


def _load(project: Project, name: str) -> RunRecord | None:
    """None also in a repository that has been moved or copied, whose part then stands alone."""
    if not (data := read(project.disk, name)):
        return None
    known: tuple[bytes, RunRecord] | None = project.cache.get(__name__)
    if known is None or known[0] != data:
        try:
            if orjson.loads(data)["version"] > FORMAT_VERSION:
                raise BernsteinError(f"A newer version of Bernstein wrote .sdd/{name}. Upgrade to read it.")
            known = project.cache[__name__] = data, RunRecord.model_validate_json(data)
        except (ValueError, KeyError, TypeError):
            raise BernsteinError(
                f"{project.disk.path / name} is damaged. Delete it, and run the plan again: what has landed is skipped."
            ) from None
    return known[1] if project.repository.root in known[1].follows else None
