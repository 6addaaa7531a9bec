"""What every run ends with: its receipt, and its evidence bundle if the settings ask for one."""

from collections.abc import Mapping
from pathlib import Path

import anyio.to_thread

from bernstein.core.state import RunState
from bernstein.extras.audit import stores
from bernstein.extras.audit.receipts import RecordedRun, make_receipt, store_receipt
from bernstein.extras.audit.signing import Signer
from bernstein.folders import absolute
from bernstein.journal import entries, head
from bernstein.runtime.ports import World


def bundle_address(where: str, run: str, root: Path, environment: Mapping[str, str]) -> str:
    if stores.is_remote(where):
        return f"{where.rstrip('/')}/{run}"
    return str(absolute(where, root, environment) / run)


async def write_receipt_and_evidence(world: World, run: RunState) -> list[str]:
    disk, signer, settings = world.disk, Signer(world.key), world.settings.audit

    def read() -> RecordedRun:
        since = entries.lines(disk, world.key, head.load(disk, world.key).run_start)
        return RecordedRun(run, [line for line in since if line.run == run.id], entries.chain_id(disk))

    try:
        recorded = await anyio.to_thread.run_sync(read)
        receipt = await make_receipt(recorded, world.repository, signer, world.redact)
        await anyio.to_thread.run_sync(store_receipt, disk, run.id, receipt)
    except Exception as error:
        return [f"The run has no receipt yet, and `bernstein audit receipt` makes one. {error}"]
    if not settings.evidence:
        return []

    from bernstein.extras.audit.bundles import write_bundle

    try:
        address = bundle_address(settings.evidence, run.id, world.repository.root, world.environment)
        store = await anyio.to_thread.run_sync(
            stores.open_store, address, world.environment, settings.s3_endpoint
        )
        await write_bundle(
            store,
            recorded,
            receipt,
            disk=disk,
            repository=world.repository,
            signer=signer,
            redact=world.redact,
        )
    except Exception as error:
        return [f"The evidence was not stored, and `bernstein audit bundle` tries again. {error}"]
    return []
