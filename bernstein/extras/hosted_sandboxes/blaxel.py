"""Blaxel."""

from collections.abc import Iterator
from shlex import join
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import CALL_SECONDS, LABEL, Provider

SHORTEST_LIFE = 300


class Blaxel(Provider[Any]):
    title, sdk, login = "Blaxel", "blaxel", "Run `bl login`, or set BL_API_KEY and BL_WORKSPACE."
    honours, options = ("image", "memory_mb"), ("region", "url")
    most_bytes = 4 << 20

    def __init__(self, policy: Policy) -> None:
        from blaxel.core import SyncSandboxInstance
        from blaxel.core.client import client

        super().__init__(policy)
        self._sandboxes = SyncSandboxInstance
        if url := policy.options.get("url"):
            client.with_base_url(url)

    def create(self, name: str, label: str, seconds: int) -> Any:
        sandbox = self._sandboxes.create(
            {
                "name": name,
                "labels": {LABEL: label},
                "image": self.policy.image,
                "memory": self.policy.memory_mb,
                "region": self.policy.options.get("region"),
                "ttl": f"{max(seconds, SHORTEST_LIFE)}s",
            }
        )
        # Without such a process, it is frozen whenever nobody is connected.
        sandbox.process.exec({"command": f"sleep {seconds}", "keepAlive": True, "timeout": seconds})
        return sandbox

    def find(self, label: str) -> Iterator[tuple[str, Any]]:
        for it in self._sandboxes.list().auto_paging_iter():
            labels = it.metadata.labels.to_dict() if it.metadata.labels else {}
            if labels.get(LABEL) == label and it.status not in ("DELETING", "TERMINATED", "FAILED"):
                yield it.metadata.name, it

    def run(self, machine: Any, script: str) -> str:
        request = {"command": join(["sh", "-c", script]), "waitForCompletion": True, "timeout": CALL_SECONDS}
        return str(machine.process.exec(request).stdout)

    def write(self, machine: Any, path: str, data: bytes) -> None:
        machine.fs.write_binary(path, data)

    def read(self, machine: Any, path: str) -> bytes:
        return bytes(machine.fs.read_binary(path))

    def destroy(self, machine: Any) -> None:
        self._sandboxes.delete(machine.metadata.name)

    def status(self, error: Exception) -> int | None:
        return 401 if type(error).__name__ == "CredentialsError" else super().status(error)
