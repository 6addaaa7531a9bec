"""Checking a receipt. Its signature needs nothing else; a repository and a journal are used if they are there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from bernstein.extras.audit.signing import NotVerified, Signed
from bernstein.git.repository import Repository
from bernstein.journal import chain, entries, layout
from bernstein.journal.disk import Disk

ObjectId = Annotated[str, Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]


@dataclass(frozen=True)
class Check:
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


class ReceiptApproval(_Part):
    kind: str
    task: str
    outcome: str
    by: str


class ReceiptChain(_Part):
    id: str
    last: int
    head: str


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


@contextmanager
def well_formed(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError):
        raise NotVerified(f"{name} is signed, but its content is not what Bernstein writes.") from None


def check_signer(signed: Signed, pins: Mapping[str, str]) -> Check:
    """`pins` says of each trusted key where it was pinned."""
    if signed.signer in pins:
        return Check("key", "ok", f"pinned: it is {pins[signed.signer]}")
    known = " or ".join(dict.fromkeys(pins.values())) or "known here"
    fix = "If you trust the signer, get their `bernstein audit key` and pass it with --key"
    return Check("key", "failed", f"the signer is not {known}, so anyone could have signed it. {fix}")


async def check_repository(receipt: Receipt, repository: Repository, *, required: bool) -> Check:
    if not await repository.resolve(f"{receipt.base}^{{commit}}"):
        detail = f"{repository.root} lacks the commit that the run began from, {receipt.base[:12]}"
        return Check("repository", "failed" if required else "skipped", detail)
    landed = {task.commit: task for task in receipt.tasks if task.commit}
    for commit, task in landed.items():
        tree = await repository.resolve(f"{commit}^{{tree}}")
        if tree is None:
            detail = f"{task.id}'s commit {commit[:12]} is not here. Fetch it, or pass --no-repo"
            return Check("repository", "failed", detail)
        if tree != task.tree:
            return Check(
                "repository", "failed", f"{task.id}'s commit {commit[:12]} is not the tree that was gated"
            )
    tip = await repository.resolve(f"refs/heads/{receipt.branch}")
    where = receipt.branch if tip else "HEAD"
    tip = tip or await repository.resolve("HEAD")
    present = {it.commit: it for it in await repository.landings(tip, receipt.base)} if tip else {}
    for commit in landed.keys() & present.keys():
        if (present[commit].run, present[commit].task) != (receipt.run, landed[commit].id):
            return Check("repository", "failed", f"commit {commit[:12]} is not that of {landed[commit].id}")
    matches = f"{len(landed)} of {len(landed)} landed commits are here, each with the tree that was gated"
    if away := [task.id for commit, task in landed.items() if commit not in present]:
        return Check("repository", "warning", f"{matches}. Not on {where}: {', '.join(away[:10])}")
    return Check(
        "repository", "ok", f"{matches}, on {where}" if landed else "it has the run's base; nothing landed"
    )


def check_journal(receipt: Receipt, disk: Disk, key: bytes | None) -> Check:
    if not disk.size(layout.LOG) or entries.chain_id(disk) != receipt.chain.id:
        return Check("journal", "skipped", "the run's audit chain is not here")
    if key is None:
        return Check("journal", "skipped", "the key of the run's audit chain is not here")
    try:
        heads = [line.hmac for line in entries.lines(disk, key) if line.seq == receipt.chain.last]
    except chain.BrokenChain as broken:
        return Check("journal", "failed", f"{broken.place}: {broken.cause}")
    if heads != [receipt.chain.head]:
        detail = f"it lacks the receipt's record {receipt.chain.last}, so it was rolled back or rewritten"
        return Check("journal", "failed", detail)
    return Check(
        "journal", "ok", f"the chain holds, and its record {receipt.chain.last} is the receipt's head"
    )
