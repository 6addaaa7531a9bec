"""Daytona, by version 2 of its API."""

from collections.abc import Iterator
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import CALL_SECONDS, LABEL, START_SECONDS, Provider


class Daytona(Provider[Any]):
    title, sdk, login = "Daytona", "daytona", "Set DAYTONA_API_KEY to a key of your project."
    honours, options = ("image", "cpu_cores", "memory_mb", "disk_mb"), ("region",)

    def __init__(self, policy: Policy) -> None:
        import daytona.v2

        super().__init__(policy)
        self._sdk, self._client = daytona.v2, daytona.Daytona().v2

    def create(self, name: str, label: str, seconds: int) -> Any:
        cpu, memory, disk = self.policy.cpu_cores, self.policy.memory_mb, self.policy.disk_mb
        sandbox = self._client.create(
            self.policy.image,
            name=name,
            labels={LABEL: label},
            resources=self._sdk.Resources(cpu_max=cpu, memory_max_mib=memory, disk_max_mib=disk),
            region=self.policy.options.get("region"),
            persistent=False,
            # A project's own limit on idle time would end a job that nobody is watching.
            lifecycle_policy={
                "timeout_seconds": seconds,
                "on_timeout": "delete",
                "idle_expiry_seconds": self._sdk.DISABLED,
            },
            idempotency_key=name,
            wait_seconds=START_SECONDS,
        )
        if sandbox.state != "started":
            raise TimeoutError(f"the sandbox is still {sandbox.state}")
        return sandbox

    def find(self, label: str) -> Iterator[tuple[str, Any]]:
        states = ("queued", "creating", "starting", "started")
        return ((it.name, it) for it in self._client.search_iter(labels={LABEL: label}, states=states))

    def run(self, machine: Any, script: str) -> str:
        return str(machine.process.run(argv=["sh", "-c", script], timeout=CALL_SECONDS).stdout)

    def write(self, machine: Any, path: str, data: bytes) -> None:
        machine.fs.write_bytes(path, data)

    def read(self, machine: Any, path: str) -> bytes:
        return bytes(machine.fs.read_bytes(path, max_response_bytes=self.most_bytes))

    def destroy(self, machine: Any) -> None:
        machine.delete()
