"""An evidence bundle: a receipt, and the prompts, diffs, gate output and records behind it.

Each item is stored under its SHA-256, and a signed manifest lists them. The manifest is written last.
"""

import hashlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import anyio.to_thread
import orjson

from bernstein.extras.audit.receipts import RecordedRun
from bernstein.extras.audit.signing import (
    NotVerified,
    Signed,
    Signer,
    open_signed,
    scrubbed,
    without_credentials,
)
from bernstein.extras.audit.stores import Store
from bernstein.journal import layout
from bernstein.journal.disk import Disk, read
from bernstein.journal.entries import Line
from bernstein.journal.history import Json, RunHistory
from bernstein.redaction import publishable
from bernstein.runtime.ports import Repository

KIND = "manifest"
RECEIPT, MANIFEST = "receipt.json", "manifest.json"


@dataclass(frozen=True)
class Bundle:
    address: str
    items: int
    missing: tuple[str, ...]
    """What the run had, and is no longer there to be stored."""


@dataclass(frozen=True)
class _Item:
    kind: str
    name: str
    task: str | None
    text: str | None
    """None if it is gone, or is no longer what the journal says it was."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


async def write_bundle(
    store: Store,
    recorded: RecordedRun,
    receipt: bytes,
    *,
    disk: Disk,
    repository: Repository,
    signer: Signer,
    redact: Callable[[str], str],
) -> Bundle:
    items: list[Json] = []
    missing: list[str] = []
    async for item in _items(recorded, disk, repository, redact):
        if item.text is None:
            missing.append(f"{item.kind} {item.name}")
            continue
        data = publishable(item.text, redact).encode(errors="replace")
        await anyio.to_thread.run_sync(store.put, f"objects/{sha256(data)}", data)
        items.append({"kind": item.kind, "name": item.name, "task": item.task, "sha256": sha256(data)})
    content = {"run": recorded.run.id, "receipt": sha256(receipt), "items": items, "missing": missing}
    await anyio.to_thread.run_sync(store.put, RECEIPT, receipt)
    await anyio.to_thread.run_sync(store.put, MANIFEST, signer.sign(KIND, scrubbed(content, redact)))
    return Bundle(store.address, len(items), tuple(missing))


async def _items(
    recorded: RecordedRun, disk: Disk, repository: Repository, redact: Callable[[str], str]
) -> AsyncIterator[_Item]:
    run = recorded.run.id
    yield _Item(
        "records", "records.jsonl", None, "".join(shareable(it, redact) + "\n" for it in recorded.lines)
    )
    for past in RunHistory.of(recorded.lines).tasks.values():
        for session in past.sessions.values():
            if session.line:
                data = read(disk, layout.prompt(run, session.id))
                intact = data and session.prompt in (None, sha256(data))
                yield _Item("prompt", session.id, past.task, _text(data) if intact else None)
        work = recorded.run.tasks[past.task].work
        if commit := past.commit or (work and not past.carried.get("landed") and work.commit):
            there = await repository.resolve(f"{commit}^")
            patch = await repository.patch(there, commit) if there else None
            yield _Item("diff" if past.commit else "unlanded-diff", commit, past.task, patch)
    gated = (it for it in recorded.lines if it.type in ("change.verified", "change.rejected"))
    was_cleaned = not disk.names(f"runs/{run}")
    for task, ticket in dict.fromkeys((it.data["task"], it.data["ticket"]) for it in gated):
        # Gates that print nothing leave no log.
        if (data := read(disk, name := layout.gate_log(run, task, ticket))) or was_cleaned:
            yield _Item("gate-output", name.rpartition("/")[2], task, _text(data) or None)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def shareable(line: Line, redact: Callable[[str], str]) -> str:
    """A record's own line, unless it holds a secret."""
    text = line.raw.decode()
    data = line.data
    if "settings" in data:
        data = data | {"settings": without_credentials(data["settings"])}
    elif "://" not in text and redact(text) == text:
        return text
    if (data := scrubbed(data, redact)) == line.data:
        return text
    return orjson.dumps(orjson.loads(line.raw) | {"data": data, "redacted": True}).decode()


def read_receipt(store: Store) -> bytes:
    if (receipt := store.get(RECEIPT)) is None:
        raise NotVerified(f"{store.address} holds no {RECEIPT}, so it is not an evidence bundle.")
    return receipt


def check_bundle(store: Store, receipt: bytes, signed: Signed) -> Bundle:
    """Raises `NotVerified` unless every item is there as the receipt's signer listed it."""
    if (data := store.get(MANIFEST)) is None:
        raise NotVerified(f"{store.address} holds no {MANIFEST}, so the bundle is incomplete.")
    manifest = open_signed(KIND, data, f"{store.address}/{MANIFEST}")
    if manifest.signer != signed.signer or manifest.content["receipt"] != sha256(receipt):
        raise NotVerified(f"{store.address}: the manifest is that of another receipt.")
    for item in manifest.content["items"]:
        name = f"objects/{item['sha256']}"
        found = store.get(name) if re.fullmatch("[0-9a-f]{64}", item["sha256"]) else None
        if found is None or sha256(found) != item["sha256"]:
            what = "is missing" if found is None else "was changed"
            raise NotVerified(f"{store.address}/{name}, the {item['kind']} {item['name']}, {what}.")
    return Bundle(store.address, len(manifest.content["items"]), tuple(manifest.content["missing"]))
