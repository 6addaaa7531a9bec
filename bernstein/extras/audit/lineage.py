"""Where code came from, and how far all that went into it can be trusted.

The answers hold no clock, locale or folder of this machine: one commit and one journal give the same bytes.
"""

from collections import deque
from dataclasses import dataclass, field
from math import inf

from bernstein.extras.audit.changes import PathCommit, changes_to, is_shallow
from bernstein.extras.audit.dossiers import Approval, Dossier, Dossiers, Session
from bernstein.git.repository import Repository
from bernstein.plan.model import TRUST_ORDER, Trust, lowest_trust

FORMAT_VERSION = 1
UNKNOWN = TRUST_ORDER[-1]
"""What is assumed where provenance is missing."""


@dataclass(frozen=True)
class OriginTask:
    """A task that went into a commit."""

    run: str
    task: str
    title: str
    trust: Trust
    landed_as: str | None
    sessions: list[Session]
    workers: list[str]
    gates: dict[str, str]
    approvals: list[Approval]


@dataclass(frozen=True)
class Origin:
    commit: str
    author: str
    subject: str
    tasks: list[OriginTask]
    """Empty for a person's commit. Earlier runs' tasks whose work was carried on come after the one that landed."""
    unrecorded: list[str]
    """Tasks that its message names and the journal does not."""


@dataclass(frozen=True, order=True)
class Source:
    kind: str
    name: str
    trust: Trust
    run: str = ""
    task: str = ""
    """That it went into."""


@dataclass(frozen=True)
class Taint:
    path: str
    commit: str
    trust: Trust
    sources: list[Source]
    """The least trusted first."""
    missing: list[str]
    version: int = FORMAT_VERSION


def tasks_behind(change: PathCommit, dossiers: Dossiers) -> tuple[list[Dossier], list[str]]:
    """A rebase or a squash keeps only the trailers. Those that the journal does not bear out come second."""
    if (exact := dossiers.by_commit.get(change.commit)) and exact.commit == change.commit:
        return [exact], []
    found = {claim: dossiers.tasks.get(claim) for claim in change.claims}
    return (
        [it for it in found.values() if it and it.commit],
        [f"{task} of run {run or '(none)'}" for (run, task), it in found.items() if not (it and it.commit)],
    )


def _carried_from(dossier: Dossier, dossiers: Dossiers) -> Dossier | None:
    work = dossier.carried.get("work")
    return dossiers.by_commit.get(work["commit"]) if work else None


def origin_of(change: PathCommit, dossiers: Dossiers) -> Origin:
    found, unrecorded = tasks_behind(change, dossiers)
    for dossier in found:
        if (earlier := _carried_from(dossier, dossiers)) and earlier not in found:
            found.append(earlier)
    tasks = [
        OriginTask(
            *(it.run, it.task, it.title, it.trust, it.commit),
            sessions=[session for session in it.sessions.values() if session.line or session.work],
            workers=it.workers,
            gates=it.gate_results(),
            approvals=dossiers.approvals_of(it),
        )
        for it in found
    ]
    return Origin(change.commit, change.author, change.subject, tasks, unrecorded)


@dataclass
class _Walk:
    repository: Repository
    commit: str
    dossiers: Dossiers
    sources: set[Source] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)
    pending: deque[Dossier] = field(default_factory=deque)
    seen: set[tuple[str, str]] = field(default_factory=set)
    files: dict[str, float] = field(default_factory=dict)
    histories: dict[str, list[PathCommit]] = field(default_factory=dict)

    async def file(self, path: str, before: float = inf) -> None:
        """As it was at a line of the journal. Commits that the journal cannot place in time all count."""
        if self.files.get(path, 0) >= before:
            return
        self.files[path] = before
        if path not in self.histories:
            self.histories[path] = await changes_to(self.repository, self.commit, path)
        for change in self.histories[path]:
            tasks, unrecorded = tasks_behind(change, self.dossiers)
            self.missing.update(
                f"commit {change.commit[:12]} names {it}, which the journal lacks" for it in unrecorded
            )
            if [it.commit for it in tasks] != [change.commit]:
                self.sources.add(Source("commits", path, "workspace"))
            for task in tasks:
                if (task.line or 0) < before:
                    self.reach(task)

    def reach(self, dossier: Dossier) -> None:
        if (dossier.run, dossier.task) not in self.seen:
            self.seen.add((dossier.run, dossier.task))
            self.pending.append(dossier)

    async def task(self, dossier: Dossier) -> None:
        where = f"{dossier.task} of run {dossier.run}"
        related = [*dossier.depends_on, *filter(None, [dossier.parent])]
        self.sources.add(Source("task", dossier.task, dossier.trust, dossier.run, dossier.task))
        self.missing.update(f"{where} has work by the outside worker {it}" for it in dossier.workers)
        # Any attempt counts, since each is shown how the last one failed. So does a review.
        for session in dossier.sessions.values():
            if (session.line or session.work) and not session.inputs:
                self.missing.add(f"the inputs of {session.id} in run {dossier.run} were not recorded")
            for given in (*session.inputs, *session.looked_up):
                trust = given["trust"] if given["trust"] in TRUST_ORDER else UNKNOWN
                self.sources.add(Source(given["kind"], given["name"], trust, dossier.run, dossier.task))
                if given["kind"] == "dependency":
                    related.append(given["name"])
                elif given["kind"] == "context" and (path := _inside(given["name"])):
                    await self.file(path, session.line or inf)
        for name in related:
            if other := self.dossiers.tasks.get((dossier.run, name)):
                self.reach(other)
        if earlier := _carried_from(dossier, self.dossiers) or self._landed_earlier(dossier):
            self.reach(earlier)
        elif dossier.carried.get("landed") or (dossier.carried.get("work") and not dossier.carried["undoes"]):
            self.missing.add(f"{where} took over work that the journal lacks")

    def _landed_earlier(self, dossier: Dossier) -> Dossier | None:
        if not (commit := dossier.carried.get("landed")):
            return None
        if exact := self.dossiers.by_commit.get(commit):
            return exact
        latest = None
        for other in self.dossiers.tasks.values():  # The user rebased it.
            if other is dossier:
                break
            if other.task == dossier.task and other.commit:
                latest = other
        return latest


def _inside(path: str) -> str | None:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return None if ".." in parts else "/".join(parts)


async def taint_of(repository: Repository, commit: str, path: str, dossiers: Dossiers) -> Taint:
    walk = _Walk(repository, commit, dossiers)
    await walk.file(path)
    while walk.pending:
        await walk.task(walk.pending.popleft())
    if not walk.histories[path]:
        walk.missing.add(f"no commit has touched {path}")
    if await is_shallow(repository):
        walk.missing.add("the clone is shallow, so earlier commits cannot be seen")
    trust = UNKNOWN if walk.missing else lowest_trust(*(source.trust for source in walk.sources))
    sources = sorted(walk.sources, key=lambda source: (-TRUST_ORDER.index(source.trust), source))
    return Taint(path, commit, trust, sources, sorted(walk.missing))
