"""Checking and querying the record of every run. Signing and lineage load only when they are used."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from bernstein.api.history import History, Signature
from bernstein.config.model import Overrides
from bernstein.core.events import EVENT_TYPES, ChainRestarted
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.audit import diagnosis, stores
from bernstein.extras.audit.fork import fork_of
from bernstein.extras.audit.run_end import bundle_address
from bernstein.git.command import GitError
from bernstein.journal import chain, entries, layout, log
from bernstein.journal.entries import Line
from bernstein.journal.history import histories
from bernstein.journal.replay import Replay, Step, replay, restore
from bernstein.redaction import Redactor
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.run import record

if TYPE_CHECKING:
    from bernstein.extras.audit.bundles import Bundle
    from bernstein.extras.audit.compliance import ComplianceReport
    from bernstein.extras.audit.lineage import AllTasks, Origin, Taint
    from bernstein.extras.audit.receipts import RecordedRun
    from bernstein.extras.audit.signing import Signer


@dataclass(frozen=True)
class Intact:
    records: int
    notes: list[str]


class Audit:
    """A `run` is an id or an unambiguous part of one. Without one, it is the latest."""

    def __init__(self, project: Project) -> None:
        self._project, self._disk = project, project.disk

    async def verify(self) -> Intact:
        """Check the whole chain and its signed head. Raises `BrokenChain`."""
        if not self._has_chain():
            return Intact(0, [])
        records = await anyio.to_thread.run_sync(log.verify, self._disk, self._project.key())
        return Intact(records, await anyio.to_thread.run_sync(diagnosis.origin, self._disk))

    def diagnose(self) -> diagnosis.Diagnosis:
        return diagnosis.diagnose(self._disk, chain.key_path(self._disk.path, self._project.environment))

    async def restart(self, reason: str) -> str:
        """Start a new chain. Returns the name under which the old one is kept."""
        return await _restart_chain(self._project, reason)

    def lines(
        self,
        *,
        run: str | None = None,
        task: str | None = None,
        types: Sequence[str] = (),
        since: float | None = None,
    ) -> Iterator[Line]:
        """The records of every run, unless one is named. `types` may hold `*`."""
        wanted = set()
        for pattern in types:
            if not (matches := [name for name in EVENT_TYPES if fnmatchcase(name, pattern)]):
                near = [it for it in EVENT_TYPES if pattern in it] or get_close_matches(
                    pattern, EVENT_TYPES, 1, 0
                )
                raise InputError(f"There is no record type {pattern!r}. Did you mean {near[0]!r}?")
            wanted.update(matches)
        run = self.find_run(run) if run else None
        return (
            line
            for line in self._lines()
            if run in (None, line.run)
            and (task is None or task == line.task)
            and (not wanted or line.type in wanted)
            and line.at >= (since or 0)
        )

    def shareable(self, lines: Iterator[Line]) -> Iterator[str]:
        """Each record's own line, with any secret masked."""
        from bernstein.extras.audit.bundles import shareable

        redact = Redactor(self._project.environment)
        return (shareable(line, redact) for line in lines)

    def find_run(self, run: str | None) -> str:
        return History(self._project).find_run(run)

    def steps(self) -> Iterator[Step]:
        """Every decision in the journal: its input, then what followed."""
        reader = log.Reader(self._disk, self._project.key()) if self._has_chain() else None
        return (records for records, _ in (reader.decisions() if reader else ()))

    def replay(self, run: str | None = None, *, every_run: bool = False) -> Replay:
        name = self.find_run(run)
        return replay(self.steps(), None if every_run else name)

    def restore(self, run: str | None = None, step: int | None = None) -> Replay:
        """The state just after a step of a run, or after its last."""
        name = self.find_run(run)
        restored = restore(self.steps(), name, until=step)
        if step not in (None, restored.steps):
            raise InputError(
                f"Run {name} has steps 1 to {restored.steps}. `bernstein replay --steps` lists them."
            )
        return restored

    async def prepare_fork(
        self, run: str | None, step: int, branch: str | None, overrides: Overrides
    ) -> start.RunRequest:
        """Makes the fork's branch. `Orchestrator.fork` then starts the run."""
        restored, repository = self.restore(run, step), self._project.repository
        old = restored.state.run
        assert old
        branch = branch or f"bernstein-fork/{old.id}-{step}"
        if not await repository.is_branch_name(branch):
            raise InputError(f"{branch!r} is not a valid name for a branch.")
        if not await repository.resolve(restored.commit):
            raise InputError(
                f"Commit {restored.commit[:12]}, where step {step} stood, is no longer in the repository."
            )
        tip = await repository.resolve(f"refs/heads/{branch}")
        if tip not in (None, restored.commit):
            raise InputError(
                f"The branch {branch} exists, and has other commits. Name a new one with --branch."
            )
        plan, carried = fork_of(restored.state)
        for name, it in list(carried.items()):
            if it.work and not await repository.resolve(it.work.commit):
                del carried[name]
        if tip is None:
            try:
                await repository.create_branch(branch, restored.commit)
            except GitError as error:
                raise InputError(f"The branch {branch} cannot be made: {error.said}") from None
        overrides = old.overrides.model_copy(update=overrides.model_dump(exclude_none=True))
        return start.RunRequest(plan, overrides, branch, fresh=True, carried=carried, with_backlog=False)

    def public_key(self, *, pem: bool = False) -> str:
        """It makes the audit key if there is none, so that it can be pinned before the first run."""
        from bernstein.extras.audit.signing import as_pem

        key = self._signer().public_key
        return as_pem(key) if pem else key

    def signature_of(self, run: str) -> Signature:
        from bernstein.extras.audit import receipts, signing

        path = self._disk.path / layout.receipt(run)
        try:
            signed = signing.open_signed(receipts.KIND, path.read_bytes(), path.name)
        except FileNotFoundError:
            return "none"
        except BernsteinError:
            return "invalid"
        return "signed" if signed.signer == self._signer().public_key else "invalid"

    async def receipt(self, run: str | None = None) -> tuple[Path, bytes]:
        """Make a run's receipt from the journal, and keep it in `.sdd/receipts/`."""
        from bernstein.extras.audit.receipts import store_receipt

        recorded = self._recorded(run)
        store_receipt(self._disk, recorded.run.id, receipt := await self._receipt(recorded))
        return self._disk.path / layout.receipt(recorded.run.id), receipt

    async def bundle(self, run: str | None = None, to: str | None = None) -> "Bundle":
        """Store a run's evidence under `to`, the settings' `audit.evidence`, or `.sdd/evidence/`."""
        from bernstein.extras.audit.bundles import write_bundle

        project, recorded = self._project, self._recorded(run)
        settings, root = project.config().settings.audit, project.repository.root
        where = to or settings.evidence or f"{layout.FOLDER}/{layout.EVIDENCE}"
        stores.check_address(where)
        address = bundle_address(where, recorded.run.id, Path.cwd() if to else root, project.environment)
        return await write_bundle(
            await anyio.to_thread.run_sync(
                stores.open_store, address, project.environment, settings.s3_endpoint
            ),
            recorded,
            await self._receipt(recorded),
            disk=self._disk,
            repository=project.repository,
            signer=self._signer(),
            redact=Redactor(project.environment),
        )

    async def report(
        self,
        *,
        since: float | None = None,
        until: float | None = None,
        key: str | None = None,
        receipts: Sequence[str] = (),
    ) -> "ComplianceReport":
        """The period's changes, held against change-management controls. Raises `BrokenChain`."""
        from bernstein.extras.audit.compliance import compliance_report

        notes = (await self.verify()).notes
        runs = await anyio.to_thread.run_sync(histories, self._lines())
        return await compliance_report(
            self._project, runs, notes, since=since, until=until, key=key, more=receipts
        )

    async def why(self, path: str, line: int | None = None, *, revision: str | None = None) -> list["Origin"]:
        """The commits behind a path, newest first, or the one behind a line. Paths start at the root."""
        from bernstein.extras.audit.changes import change_of_line, changes_to
        from bernstein.extras.audit.lineage import origin_of

        repository, path, commit = self._project.repository, self._inside(path), await self._commit(revision)
        if line is None:
            changes = await changes_to(repository, commit, path)
        else:
            change = await change_of_line(repository, revision and commit, path, line)
            changes = [change] if change else []
        if not changes:
            raise InputError(f"{path}{f':{line}' if line else ''} is in no commit of {revision or 'HEAD'}.")
        known = await self._all_tasks()
        return [origin_of(change, known) for change in changes]

    async def taint(self, path: str, *, revision: str | None = None) -> "Taint":
        """The lowest trust class over a path's whole lineage."""
        from bernstein.extras.audit.lineage import taint_of

        path, commit = self._inside(path), await self._commit(revision)
        return await taint_of(self._project.repository, commit, path, await self._all_tasks())

    def _has_chain(self) -> bool:
        return bool(self._disk.size(layout.LOG) or self._disk.size(layout.HEAD))

    def _lines(self) -> Iterator[Line]:
        return entries.lines(self._disk, self._project.key()) if self._has_chain() else iter(())

    async def _all_tasks(self) -> "AllTasks":
        from bernstein.extras.audit.lineage import AllTasks

        return await anyio.to_thread.run_sync(AllTasks, self._lines())

    def _signer(self) -> "Signer":
        from bernstein.extras.audit.signing import Signer

        return Signer(self._project.key())

    def _recorded(self, run: str | None) -> "RecordedRun":
        from bernstein.extras.audit.receipts import RecordedRun

        restored = self.restore(run)
        state = restored.state.run
        assert state
        # A live run may have gone on meanwhile.
        lines = [line for line in self._lines() if line.run == state.id][: restored.records]
        return RecordedRun(state, lines, entries.chain_id(self._disk))

    async def _receipt(self, recorded: "RecordedRun") -> bytes:
        from bernstein.extras.audit.receipts import make_receipt

        project, run = self._project, recorded.run.id
        # A receipt that is up to date stays, since git may no longer have the commits that it was made from.
        if self.signature_of(run) == "signed":
            stored = (self._disk.path / layout.receipt(run)).read_bytes()
            if json.loads(stored)["content"]["chain"]["head"] == recorded.lines[-1].hmac:
                return stored
        return await make_receipt(recorded, project.repository, self._signer(), Redactor(project.environment))

    def _inside(self, path: str) -> str:
        root = self._project.repository.root
        whole = Path(os.path.normpath(root / path))
        # The last part is left alone: git tracks a link, not what it points to.
        whole = root if whole.resolve() == root else whole.parent.resolve() / whole.name
        if not whole.is_relative_to(root):
            raise InputError(f"{path} is outside the repository.")
        inside = whole.relative_to(root).as_posix()
        if inside.encode(errors="replace").decode() != inside:
            raise InputError(f"{inside!a} is not valid UTF-8. Ask about its folder instead.")
        return inside

    async def _commit(self, revision: str | None) -> str:
        if commit := await self._project.repository.resolve(f"{revision or 'HEAD'}^{{commit}}"):
            return commit
        raise InputError(f"{revision or 'HEAD'} is not a commit.")


async def _restart_chain(project: Project, reason: str) -> str:
    """Keep the old log beside the new one, whose first record names it. Returns the old one's new name."""
    disk, reason = project.disk, Redactor(project.environment)(reason.encode(errors="replace").decode())
    with await project.lock():
        if not disk.size(layout.LOG) and not disk.size(layout.HEAD):
            raise BernsteinError("There is no audit chain here yet.")
        digest = hashlib.sha256()
        for chunk in disk.chunks(layout.LOG):
            digest.update(chunk)
        kept = f"audit.{time.strftime('%Y%m%d-%H%M%S')}-{digest.hexdigest()[:8]}.log"
        # The head goes first: a crash in between leaves a chain that is still broken, not one that is gone.
        for name, suffix in ((layout.HEAD, ".head"), (layout.LOG, ".log")):
            with contextlib.suppress(FileNotFoundError):
                (disk.path / name).rename((disk.path / kept).with_suffix(suffix))
        (disk.path / kept).touch()
        disk.remove(layout.CHECKPOINT)
        await record(
            await project.open_journal(), ChainRestarted(kept, digest.hexdigest(), reason), time.time()
        )
    return kept
