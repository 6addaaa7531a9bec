"""Checking a receipt anywhere: no repository or `.sdd/` is needed."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
from pydantic import BaseModel, ConfigDict, Field

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.audit import bundles, manifests, receipts
from bernstein.extras.audit.dependencies import dependency_changes
from bernstein.extras.audit.signing import NotVerified, Signed, Signer, open_signed, read_public_key
from bernstein.extras.audit.stores import is_remote, open_store, read_file
from bernstein.git.repository import Repository
from bernstein.journal import chain, entries, layout
from bernstein.journal.disk import Disk
from bernstein.redaction import MASK
from bernstein.runtime.project import Project
from bernstein.text import counted, listed
from bernstein.workspaces.task_folders import users_repository

ObjectId = Annotated[str, Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]


@dataclass(frozen=True)
class ReceiptCheck:
    name: str
    result: Literal["ok", "warning", "skipped", "failed"]
    detail: str


class _Part(BaseModel):
    """Anyone can sign a receipt, so even a signed one is read with care."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class ReceiptSession(_Part):
    purpose: str
    agent: str | None
    model: str | None


class ReceiptTask(_Part):
    id: str
    status: str
    commit: ObjectId | None
    tree: ObjectId | None
    landed_earlier: str | None
    gates: dict[str, str]
    sessions: list[ReceiptSession]
    proof: list[str] | None = None
    """None in a receipt that does not record it."""
    unchanged: bool = False
    by: str | None = None
    done_elsewhere: bool = False
    title: str = ""
    trust: str = ""
    findings: list[str] = []
    asked_by: str | None = None

    @property
    def skipped(self) -> bool:
        return self.status == "closed" and not (self.commit or self.unchanged or self.done_elsewhere)


class ReceiptApproval(_Part):
    kind: str
    task: str
    outcome: str
    by: str


class ReceiptChain(_Part):
    id: str
    last: int
    head: str


class DependencyChange(_Part):
    task: str
    file: str
    ecosystem: str
    name: str
    change: str
    before: list[str]
    after: list[str]

    def __str__(self) -> str:
        versions = " to ".join(filter(None, (", ".join(self.before), ", ".join(self.after))))
        return f"{self.change} {self.name} {versions}".rstrip() + f" in {self.file}"


class UnreadFile(_Part):
    task: str
    file: str
    reason: str

    def __str__(self) -> str:
        return f"{self.file or 'a file'} was not read, since {self.reason}"


class ReceiptDependencies(_Part):
    version: int
    changes: list[DependencyChange]
    unread: list[UnreadFile]


class ReceiptStep(_Part):
    id: str
    stage: str = ""


class ReceiptPlan(_Part):
    name: str = ""
    source: str | None = None
    description: str = Field(default="", exclude=True)
    notes: dict[str, str] = Field(default={}, exclude=True)
    tasks: list[ReceiptStep] = Field(default=[], exclude=True)


class ReceiptGate(_Part):
    name: str


class ReceiptSettings(_Part):
    gates: list[ReceiptGate] = []


class Receipt(_Part):
    """The part of a receipt's content that is checked or shown."""

    run: str
    state: str
    ended_at: str | None
    branch: str
    base: ObjectId
    cost_usd: float | None
    tasks: list[ReceiptTask]
    approvals: list[ReceiptApproval]
    chain: ReceiptChain
    started_at: str | None = None
    started_by: str | None = None
    plan: ReceiptPlan = Field(default_factory=ReceiptPlan)
    settings: list[ReceiptSettings] = Field(default=[], exclude=True)
    dependencies: ReceiptDependencies | None = None
    """None in a receipt that does not record them."""


@contextmanager
def well_formed(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError):
        raise NotVerified(f"{name} is signed, but its content is not what Bernstein writes.") from None


def check_signer(signed: Signed, pins: Mapping[str, str]) -> ReceiptCheck:
    """`pins` says of each trusted key where it was pinned."""
    if signed.signer in pins:
        return ReceiptCheck("key", "ok", f"pinned: it is {pins[signed.signer]}")
    known = " or ".join(dict.fromkeys(pins.values())) or "known here"
    fix = "If you trust the signer, get their `bernstein audit key` and pass it with --key"
    return ReceiptCheck("key", "failed", f"the signer is not {known}, so anyone could have signed it. {fix}")


async def check_repository(receipt: Receipt, repository: Repository, *, required: bool) -> ReceiptCheck:
    if not await repository.resolve(f"{receipt.base}^{{commit}}"):
        detail = f"{repository.root} lacks the commit that the run began from, {receipt.base[:12]}"
        return ReceiptCheck("repository", "failed" if required else "skipped", detail)
    landed = {task.commit: task for task in receipt.tasks if task.commit}
    for commit, task in landed.items():
        tree = await repository.resolve(f"{commit}^{{tree}}")
        if tree is None:
            detail = f"{task.id}'s commit {commit[:12]} is not here. Fetch it, or run this where it landed"
            return ReceiptCheck("repository", "failed", detail)
        if tree != task.tree:
            return ReceiptCheck(
                "repository", "failed", f"{task.id}'s commit {commit[:12]} is not the tree that was gated"
            )
    tip = await repository.resolve(f"refs/heads/{receipt.branch}")
    where = receipt.branch if tip else "HEAD"
    tip = tip or await repository.resolve("HEAD")
    present = {it.commit: it for it in await repository.landings(tip, receipt.base)} if tip else {}
    for commit in landed.keys() & present.keys():
        if (present[commit].run, present[commit].task) != (receipt.run, landed[commit].id):
            return ReceiptCheck(
                "repository", "failed", f"commit {commit[:12]} is not that of {landed[commit].id}"
            )
    matches = f"{len(landed)} of {len(landed)} landed commits are here, each with the tree that was gated"
    if away := [task.id for commit, task in landed.items() if commit not in present]:
        return ReceiptCheck("repository", "warning", f"{matches}. Not on {where}: {', '.join(away[:10])}")
    return ReceiptCheck(
        "repository", "ok", f"{matches}, on {where}" if landed else "it has the run's base; nothing landed"
    )


async def check_dependencies(
    receipt: Receipt, signed: ReceiptDependencies, repository: Repository
) -> ReceiptCheck:
    if signed.version != manifests.VERSION:
        return ReceiptCheck(
            "dependencies", "skipped", "another release of Bernstein read them in its own way"
        )
    landed = [(it.id, it.commit) for it in receipt.tasks if it.commit]
    for task, commit in landed:
        if not await repository.resolve(f"{commit}^"):
            return ReceiptCheck("dependencies", "skipped", f"the commit before that of {task} is not here")
    if not _is_masked_copy(signed.model_dump(), await dependency_changes(repository, landed)):
        return ReceiptCheck(
            "dependencies", "failed", "the landed commits do not have the changes that it lists"
        )
    detail = f"the landed commits have exactly the {counted(len(signed.changes), 'change')} that it lists"
    if unread := list(dict.fromkeys(it.file for it in signed.unread)):
        return ReceiptCheck("dependencies", "warning", f"{detail}. Changed, but not read: {listed(unread)}")
    return ReceiptCheck("dependencies", "ok", detail)


def _is_masked_copy(signed: Any, found: Any) -> bool:
    """Which secrets the signer knew is not known here, so a mask stands for any text."""
    if isinstance(signed, dict):
        return all(_is_masked_copy(it, found[name]) for name, it in signed.items())
    if isinstance(signed, list):
        return len(signed) == len(found) and all(map(_is_masked_copy, signed, found))
    if isinstance(signed, str) and MASK in signed:
        return fnmatchcase(found, "*".join(map(glob.escape, signed.split(MASK))))
    return bool(signed == found)


def check_journal(
    receipt: Receipt, disk: Disk, key: bytes | None, hmacs: Callable[[bytes], Mapping[int, str]]
) -> ReceiptCheck:
    if not disk.size(layout.LOG) or entries.chain_id(disk) != receipt.chain.id:
        return ReceiptCheck("journal", "skipped", "the run's audit chain is not here")
    if key is None:
        return ReceiptCheck("journal", "skipped", "the key of the run's audit chain is not here")
    try:
        head = hmacs(key).get(receipt.chain.last)
    except chain.BrokenChain as broken:
        return ReceiptCheck("journal", "failed", f"{broken.place}: {broken.cause}")
    if head != receipt.chain.head:
        detail = f"it lacks the receipt's record {receipt.chain.last}, so it was rolled back or rewritten"
        return ReceiptCheck("journal", "failed", detail)
    return ReceiptCheck(
        "journal", "ok", f"the chain holds, and its record {receipt.chain.last} is the receipt's head"
    )


@dataclass(frozen=True)
class Verification:
    verified: bool
    """No check failed. That of the signer passes only for a key that was named."""
    pinned: bool
    signer: str
    checks: list[ReceiptCheck]
    receipt: Receipt


async def verify_receipt(
    address: str | os.PathLike[str],
    *,
    key: str | None = None,
    repository: str | os.PathLike[str] | bool = True,
    environment: Mapping[str, str] | None = None,
) -> Verification:
    """Check a receipt's file, or a bundle's folder or s3:// address. Raises `NotVerified` if it was changed.

    `key` is the only public key to accept, or its file. `repository` is one that must hold the run; True uses
    the current folder's if it does, and False none.
    """
    environment = dict(os.environ if environment is None else environment)
    pinned = given_key(key) if key is not None else None
    project = await _project(repository, environment)
    try:
        return await Verifier(project, pinned, environment).verify(
            os.fspath(address), required=repository is not True
        )
    finally:
        if project:
            project.repository.close()


class Verifier:
    """For any number of receipts. It reads the journal once."""

    def __init__(self, project: Project | None, key: str | None, environment: Mapping[str, str]) -> None:
        self._project, self._key, self._environment = project, key, environment
        self._known: dict[int, str] = {}

    def _hmacs(self, key: bytes) -> Mapping[int, str]:
        assert self._project
        self._known = self._known or {it.seq: it.hmac for it in entries.lines(self._project.disk, key)}
        return self._known

    async def verify(self, address: str, *, required: bool = False) -> Verification:
        project, key, environment = self._project, self._key, self._environment
        store = None
        if is_remote(address) or Path(address).is_dir():
            endpoint = project.config().settings.audit.s3_endpoint if project and is_remote(address) else None
            store = await anyio.to_thread.run_sync(open_store, address, environment, endpoint)
            data = await anyio.to_thread.run_sync(bundles.read_receipt, store)
        elif Path(address).exists():
            data = read_file(Path(address))
        elif project and (in_repository := project.repository.root / address).is_file():
            data = read_file(in_repository)  # As a summary names it, from wherever the user is.
        else:
            raise InputError(f"{address} does not exist. A repository's receipts are in .sdd/receipts/.")
        signed = open_signed(receipts.KIND, data, address)
        with well_formed(address):
            receipt = Receipt.model_validate(signed.content)
            bundle = (
                await anyio.to_thread.run_sync(bundles.check_bundle, store, data, signed) if store else None
            )

        audit_key = _audit_key(project)
        pins = {key: "the key that you gave"} if key else await _pins(project, audit_key)
        checks = [ReceiptCheck("signature", "ok", signed.signer), check_signer(signed, pins)]
        if bundle:
            gone = (
                f". Gone before it was made: {', '.join(map(str, bundle.missing[:5]))}"
                if bundle.missing
                else ""
            )
            checks.append(
                ReceiptCheck("evidence", "warning" if gone else "ok", f"all {bundle.items} items match{gone}")
            )
        if project:
            checks.append(commits := await check_repository(receipt, project.repository, required=required))
            if receipt.dependencies and commits.result in ("ok", "warning"):
                checks.append(await check_dependencies(receipt, receipt.dependencies, project.repository))
            checks.append(check_journal(receipt, project.disk, audit_key, self._hmacs))
        else:
            checks.append(ReceiptCheck("repository", "skipped", "none was looked at"))
        verified = all(check.result != "failed" for check in checks)
        return Verification(verified, signed.signer in pins, signed.signer, checks, receipt)


async def _project(where: str | os.PathLike[str] | bool, environment: Mapping[str, str]) -> Project | None:
    if where is False:
        return None
    try:
        path = Path("." if where is True else where).absolute()
        return Project(await users_repository(path, environment), environment)
    except BernsteinError:
        if where is True:
            return None
        raise


def given_key(key: str) -> str:
    if os.path.isfile(key):
        return read_public_key(read_file(Path(key)).decode(errors="replace"), key)
    return read_public_key(key, "The key that you gave names no file, and")


def _audit_key(project: Project | None) -> bytes | None:
    if project is None:
        return None
    return chain.find_key(project.disk.path, project.environment, project.key_copy) or None


async def _pins(project: Project | None, audit_key: bytes | None) -> dict[str, str]:
    if project is None:
        return {}
    if signers := project.config().settings.audit.signers:
        return {read_public_key(it, f"{it!r} in audit.signers"): "in audit.signers" for it in signers}
    if not audit_key or await project.key_is_committed():
        return {}
    return {Signer(audit_key).public_key: "this repository's own"}
