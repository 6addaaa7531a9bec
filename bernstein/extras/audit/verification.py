"""Checking a receipt anywhere: no repository or `.sdd/` is needed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.audit import bundles, receipts, verifying
from bernstein.extras.audit.signing import Signer, open_signed, read_public_key
from bernstein.extras.audit.stores import is_remote, open_store, read_file
from bernstein.extras.audit.verifying import Check, Receipt
from bernstein.git.repository import Repository
from bernstein.journal import chain, layout
from bernstein.runtime.project import Project


@dataclass(frozen=True)
class Verification:
    verified: bool
    """No check failed. That of the signer passes only for a key that was named."""
    pinned: bool
    signer: str
    checks: list[Check]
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
    pinned = _given_key(key) if key is not None else None
    project = await _project(repository, environment)
    try:
        return await _verify(os.fspath(address), pinned, project, repository is not True, environment)
    finally:
        if project:
            project.repository.close()


async def _verify(
    address: str, key: str | None, project: Project | None, required: bool, environment: Mapping[str, str]
) -> Verification:
    store = None
    if is_remote(address) or Path(address).is_dir():
        endpoint = project.config().settings.audit.s3_endpoint if project and is_remote(address) else None
        store = await anyio.to_thread.run_sync(open_store, address, environment, endpoint)
        data = await anyio.to_thread.run_sync(bundles.read_receipt, store)
    elif Path(address).exists():
        data = read_file(Path(address))
    else:
        raise InputError(f"{address} does not exist. A repository's receipts are in .sdd/receipts/.")
    signed = open_signed(receipts.KIND, data, address)
    with verifying.well_formed(address):
        receipt = Receipt.model_validate(signed.content)
        bundle = await anyio.to_thread.run_sync(bundles.check_bundle, store, data, signed) if store else None

    audit_key = _audit_key(project)
    pins = {key: "the key that you gave"} if key else await _pins(project, audit_key)
    checks = [Check("signature", "ok", signed.signer), verifying.check_signer(signed, pins)]
    if bundle:
        gone = (
            f". Gone before it was made: {', '.join(map(str, bundle.missing[:5]))}" if bundle.missing else ""
        )
        checks.append(Check("evidence", "warning" if gone else "ok", f"all {bundle.items} items match{gone}"))
    if project:
        checks.append(await verifying.check_repository(receipt, project.repository, required=required))
        checks.append(verifying.check_journal(receipt, project.disk, audit_key))
    else:
        checks.append(Check("repository", "skipped", "none was looked at"))
    verified = all(check.result != "failed" for check in checks)
    return Verification(verified, signed.signer in pins, signed.signer, checks, receipt)


async def _project(where: str | os.PathLike[str] | bool, environment: Mapping[str, str]) -> Project | None:
    if where is False:
        return None
    try:
        path = Path("." if where is True else where).absolute()
        return Project(await Repository.discover(path, environment), environment)
    except BernsteinError:
        if where is True:
            return None
        raise


def _given_key(key: str) -> str:
    if os.path.isfile(key):
        return read_public_key(read_file(Path(key)).decode(errors="replace"), key)
    return read_public_key(key, "The key that you gave names no file, and")


def _audit_key(project: Project | None) -> bytes | None:
    path = project and chain.key_path(project.disk.path, project.environment)
    return path.read_bytes().strip() if path and path.is_file() else None


async def _pins(project: Project | None, audit_key: bytes | None) -> dict[str, str]:
    if project is None:
        return {}
    if signers := project.config().settings.audit.signers:
        return {read_public_key(it, f"{it!r} in audit.signers"): "in audit.signers" for it in signers}
    # A key that came with the clone is known to everyone who has the clone.
    if not audit_key or await project.repository.resolve(f"HEAD:{layout.FOLDER}/{layout.KEY}"):
        return {}
    return {Signer(audit_key).public_key: "this repository's own"}
