"""Where code came from, and how far all that went into it can be trusted.

The answers hold no clock, locale or folder of this machine: one commit and one journal give the same bytes.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from bernstein.extras.audit.changes import PathCommit, changes_to, is_shallow
from bernstein.git.repository import Repository
from bernstein.journal.entries import Line
from bernstein.journal.history import ApprovalHistory, SessionHistory, TaskHistory, histories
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
    sessions: list[SessionHistory]
    workers: list[str]
    gates: dict[str, str]
    approvals: list[ApprovalHistory]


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


class AllTasks:
    """The tasks of every run, by run and id and by the commits that they made."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._runs = histories(lines)
        self.tasks = {(run.id, name): it for run in self._runs.values() for name, it in run.tasks.items()}
        self.by_commit = {commit: it for run in self._runs.values() for commit, it in run.by_commit.items()}

    def approvals_of(self, task: TaskHistory) -> list[ApprovalHistory]:
        """Those of its plan come first."""
        return [*(it for it in self._runs[task.run].approvals.values() if not it.task), *task.approvals]


def tasks_behind(change: PathCommit, known: AllTasks) -> tuple[list[TaskHistory], list[str]]:
    """A rebase or a squash keeps only the trailers. Those that the journal does not bear out come second."""
    if (exact := known.by_commit.get(change.commit)) and exact.commit == change.commit:
        return [exact], []
    found = {claim: known.tasks.get(claim) for claim in change.claims}
    return (
        [it for it in found.values() if it and it.commit],
        [f"{task} of run {run or '(none)'}" for (run, task), it in found.items() if not (it and it.commit)],
    )


def _carried_from(past: TaskHistory, known: AllTasks) -> TaskHistory | None:
    work = past.carried.get("work")
    return known.by_commit.get(work["commit"]) if work else None


def origin_of(change: PathCommit, known: AllTasks) -> Origin:
    found, unrecorded = tasks_behind(change, known)
    for past in found:
        if (earlier := _carried_from(past, known)) and earlier not in found:
            found.append(earlier)
    tasks = [
        OriginTask(
            *(it.run, it.task, it.title, it.trust, it.commit),
            sessions=[session for session in it.sessions.values() if session.line or session.work],
            workers=it.workers,
            gates=it.gate_results(),
            approvals=known.approvals_of(it),
        )
        for it in found
    ]
    return Origin(change.commit, change.author, change.subject, tasks, unrecorded)


@dataclass
class _Walk:
    repository: Repository
    commit: str
    known: AllTasks
    sources: set[Source] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)
    pending: deque[TaskHistory] = field(default_factory=deque)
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
            tasks, unrecorded = tasks_behind(change, self.known)
            self.missing.update(
                f"commit {change.commit[:12]} names {it}, which the journal lacks" for it in unrecorded
            )
            if [it.commit for it in tasks] != [change.commit]:
                self.sources.add(Source("commits", path, "workspace"))
            for task in tasks:
                if (task.line or 0) < before:
                    self.reach(task)

    def reach(self, past: TaskHistory) -> None:
        if (past.run, past.task) not in self.seen:
            self.seen.add((past.run, past.task))
            self.pending.append(past)

    async def task(self, past: TaskHistory) -> None:
        where = f"{past.task} of run {past.run}"
        related = [*past.depends_on, *filter(None, [past.parent])]
        self.sources.add(Source("task", past.task, past.trust, past.run, past.task))
        self.missing.update(f"{where} has work by the outside worker {it}" for it in past.workers)
        # Any attempt counts, since each is shown how the last one failed. So does a review.
        for session in past.sessions.values():
            if (session.line or session.work) and not session.inputs:
                self.missing.add(f"the inputs of {session.id} in run {past.run} were not recorded")
            for given in (*session.inputs, *session.looked_up):
                trust = given["trust"] if given["trust"] in TRUST_ORDER else UNKNOWN
                self.sources.add(Source(given["kind"], given["name"], trust, past.run, past.task))
                if given["kind"] == "dependency":
                    related.append(given["name"])
                elif given["kind"] == "context" and (path := _inside(given["name"])):
                    await self.file(path, session.line or inf)
        for name in related:
            if other := self.known.tasks.get((past.run, name)):
                self.reach(other)
        if earlier := _carried_from(past, self.known) or self._landed_earlier(past):
            self.reach(earlier)
        elif past.carried.get("landed") or (past.carried.get("work") and not past.carried["undoes"]):
            self.missing.add(f"{where} took over work that the journal lacks")

    def _landed_earlier(self, past: TaskHistory) -> TaskHistory | None:
        if not (commit := past.carried.get("landed")):
            return None
        if exact := self.known.by_commit.get(commit):
            return exact
        latest = None
        for other in self.known.tasks.values():  # The user rebased it.
            if other is past:
                break
            if other.task == past.task and other.commit:
                latest = other
        return latest


def _inside(path: str) -> str | None:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return None if ".." in parts else "/".join(parts)


async def taint_of(repository: Repository, commit: str, path: str, known: AllTasks) -> Taint:
    walk = _Walk(repository, commit, known)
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
