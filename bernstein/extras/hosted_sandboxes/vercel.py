"""Vercel Sandbox."""

import math
from collections.abc import Iterator
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import CALL_SECONDS, LABEL, Provider


class Vercel(Provider[str]):
    title, sdk = "Vercel", "vercel.sandbox"
    login = "Set VERCEL_TOKEN, VERCEL_TEAM_ID and VERCEL_PROJECT_ID."
    honours, options = ("image", "network", "cpu_cores"), ("region", "url")

    def __init__(self, policy: Policy) -> None:
        from vercel.sandbox import sync

        super().__init__(policy)
        options = sync.SandboxServiceOptions(
            base_url=policy.options.get("url"), region=policy.options.get("region")
        )
        self._sdk, self._client = sync, sync.SyncSandboxClient.create(options=options)
        self._sandboxes: dict[str, Any] = {}

    def create(self, name: str, label: str, seconds: int) -> str:
        cores = self.policy.cpu_cores
        self._sandboxes[name] = self._client.create_sandbox(
            name=name,
            tags={LABEL: label},
            image=self.policy.image,
            execution_time_limit=seconds,
            resources=self._sdk.SandboxResources(vcpus=math.ceil(cores)) if cores else None,
            network_policy=None if self.policy.network == "open" else self._sdk.NetworkPolicy.deny_all(),
            persistent=False,  # Or its disk would be kept, and billed.
        )
        return name

    def find(self, label: str) -> Iterator[tuple[str, str]]:
        query = self._sdk.SandboxQueryByCreatedAt(tag=self._sdk.TagFilter(key=LABEL, value=label))
        found = self._client.query_sandboxes(query=query)
        return ((it.name, it.name) for it in found if it.status in ("pending", "running"))

    def run(self, machine: str, script: str) -> str:
        done = self._session(machine).run_process(
            "sh", ["-c", script], kill_after=CALL_SECONDS, capture_output=True
        )
        return str(done.stdout)

    def write(self, machine: str, path: str, data: bytes) -> None:
        self._session(machine).fs.write_bytes(path, data)

    def read(self, machine: str, path: str) -> bytes:
        return bytes(self._session(machine).fs.read_bytes(path))

    def destroy(self, machine: str) -> None:
        self._sandbox(machine).destroy()

    def status(self, error: Exception) -> int | None:
        return 401 if isinstance(error, self._sdk.SandboxCredentialsError) else super().status(error)

    def _sandbox(self, name: str) -> Any:
        if name not in self._sandboxes:
            self._sandboxes[name] = self._client.get_sandbox(name=name)
        return self._sandboxes[name]

    def _session(self, name: str) -> Any:
        """A call on the sandbox itself would start one that has ended again, with a new deadline."""
        return self._sandbox(name).current_session
