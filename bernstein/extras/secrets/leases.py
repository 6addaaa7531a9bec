"""Getting a secret and giving it back. What is needed to revoke it is on disk before the secret exists."""

import contextlib
import math
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import anyio
import anyio.to_thread
import orjson

from bernstein.errors import BernsteinError
from bernstein.extras.secrets.names import LEASES
from bernstein.extras.secrets.settings import Grant, VaultSettings
from bernstein.extras.secrets.vault import Vault, VaultAddress
from bernstein.journal.disk import Folder
from bernstein.process import command
from bernstein.process.bridge import Versioned
from bernstein.redaction import MASK, Redactor
from bernstein.tls import TlsSource

COMMAND_SECONDS = 60


@dataclass(frozen=True)
class Lease(Versioned):
    """It holds no secret."""

    id: str
    grant: str
    task: str
    session: str
    seconds: int
    revoke_command: str | None = None
    vault: VaultAddress | None = None
    accessor: str = ""
    expires: float | None = None
    """When Vault ends it by itself."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        if vault := fields["vault"]:
            fields["vault"] = VaultAddress(**vault | {"tls": TlsSource(**vault["tls"])})
        return cls(**fields)


class Leases:
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root, self._environment, self._disk = root, environment, Folder(root / LEASES)

    async def take(
        self, name: str, grant: Grant, vault: VaultSettings, task: str, session: str, seconds: float
    ) -> tuple[Mapping[str, Any], float]:
        """The secret's fields, and for how many seconds they hold."""
        lease = Lease(secrets.token_hex(12), name, task, session, math.ceil(seconds), grant.revoke_command)
        if not grant.command:
            address = VaultAddress.of(vault, self._root, self._environment)
            return await self._from_vault(grant, address, lease)
        if lease.revoke_command:
            await self._keep(lease)
        printed = await self._run("command", grant.command, lease)
        try:
            fields = {"output": printed.decode().removesuffix("\n")}
        except UnicodeError:
            raise BernsteinError("its command printed something that is not UTF-8 text.") from None
        with contextlib.suppress(ValueError, TypeError):
            fields |= orjson.loads(printed) if printed.lstrip().startswith(b"{") else {}
        return fields, math.inf

    async def revoke(self, is_over: Callable[[str], bool]) -> list[str]:
        """Those of the sessions that are over. Returns what could not be revoked, which stays on disk."""
        problems: list[str] = []

        async def revoke_one(file: Path) -> None:
            what = f"The lease in {file}"
            try:
                lease = Lease.decode(file.read_bytes())
                what = f"The secret `{lease.grant}` of the task {lease.task}"
                if is_over(lease.session):
                    await self._revoke(lease)
                    file.unlink(missing_ok=True)
            except FileNotFoundError:
                pass
            except (BernsteinError, OSError, ValueError) as error:
                problems.append(f"{what} is not revoked yet: {error} `bernstein cleanup` tries again.")

        async with anyio.create_task_group() as group:
            for file in self._disk.path.glob("*.json"):
                group.start_soon(revoke_one, file)
        return sorted(problems)

    async def _from_vault(
        self, grant: Grant, address: VaultAddress, lease: Lease
    ) -> tuple[Mapping[str, Any], float]:
        vault, labels = Vault(address, self._environment), {"task": lease.task, "session": lease.session}
        # If we die just here, no one has the token, and it expires unused.
        token, accessor = await anyio.to_thread.run_sync(
            vault.new_token, grant.vault_policies, lease.seconds, labels
        )
        await self._keep(
            replace(lease, vault=address, accessor=accessor, expires=time.time() + lease.seconds)
        )
        # Vault shortens a token without an error, and does not count its parent's end in.
        lasts = min([await anyio.to_thread.run_sync(vault.seconds_left, it) for it in (None, token)])
        if not grant.vault_path:
            return {"token": token}, lasts
        fields, leased = await anyio.to_thread.run_sync(vault.read, grant.vault_path, token, lease.seconds)
        return fields, min(lasts, leased)

    async def _revoke(self, lease: Lease) -> None:
        if lease.revoke_command:
            await self._run("revoke_command", lease.revoke_command, lease)
        elif lease.vault and time.time() < (lease.expires or math.inf):
            await anyio.to_thread.run_sync(Vault(lease.vault, self._environment).revoke, lease.accessor)

    async def _keep(self, lease: Lease) -> None:
        self._disk.write(f"{lease.id}.json", lease.encode())
        await self._disk.sync(f"{lease.id}.json")

    async def _run(self, key: str, script: str, lease: Lease) -> bytes:
        own = {
            "BERNSTEIN_LEASE_ID": lease.id,
            "BERNSTEIN_LEASE_SECONDS": str(lease.seconds),
            "BERNSTEIN_TASK_ID": lease.task,
        }
        try:
            done = await command.run(
                ["/bin/sh", "-c", script],
                cwd=self._root,
                env={**self._environment, **own},
                timeout=COMMAND_SECONDS,
            )
        except TimeoutError:
            raise BernsteinError(f"its {key} gave no answer in {COMMAND_SECONDS} s.") from None
        if done.code:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            for word in done.stdout.decode(errors="replace").replace('"', " ").split():
                said = said.replace(word, MASK) if len(word) >= 8 else said
            said = Redactor(self._environment)(said)[:300].rstrip(".")
            raise BernsteinError(f"its {key} exited with {done.code}{f': {said}' if said else ''}.")
        return done.stdout
