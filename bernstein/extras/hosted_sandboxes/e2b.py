"""E2B. `sandbox.image` names a template."""

from collections.abc import Iterator
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import CALL_SECONDS, LABEL, NAME, Provider


class E2B(Provider[str]):
    title, sdk, login = "E2B", "e2b", "Set E2B_API_KEY to a key of your team."
    honours = ("image", "network")

    def __init__(self, policy: Policy) -> None:
        import e2b

        super().__init__(policy)
        self._sdk = e2b
        self._open: dict[str, Any] = {}

    def create(self, name: str, label: str, seconds: int) -> str:
        sandbox = self._sdk.Sandbox.create(
            self.policy.image,
            timeout=seconds,
            metadata={LABEL: label, NAME: name},
            allow_internet_access=self.policy.network == "open",
            lifecycle={"on_timeout": "kill"},
            idempotency_key=name,
            retries=0,  # The driver looks for the sandbox before it asks again.
        )
        self._open[sandbox.sandbox_id] = sandbox
        return str(sandbox.sandbox_id)

    def find(self, label: str) -> Iterator[tuple[str, str]]:
        pages = self._sdk.Sandbox.list(self._sdk.SandboxQuery(metadata={LABEL: label}))
        while pages.has_next:
            yield from ((it.metadata.get(NAME, ""), it.sandbox_id) for it in pages.next_items())

    def run(self, machine: str, script: str) -> str:
        return str(self._connected(machine).commands.run(script, timeout=CALL_SECONDS).stdout)

    def write(self, machine: str, path: str, data: bytes) -> None:
        self._connected(machine).files.write(path, data, request_timeout=CALL_SECONDS)

    def read(self, machine: str, path: str) -> bytes:
        return bytes(self._connected(machine).files.read(path, "bytes", request_timeout=CALL_SECONDS))

    def destroy(self, machine: str) -> None:
        self._sdk.Sandbox.kill(machine)

    def status(self, error: Exception) -> int | None:
        if isinstance(error, self._sdk.AuthenticationException):
            return 401
        return 429 if isinstance(error, self._sdk.RateLimitException) else super().status(error)

    def _connected(self, machine: str) -> Any:
        if machine not in self._open:
            # Connecting moves the deadline if it asks for more time than is left.
            self._open[machine] = self._sdk.Sandbox.connect(machine, timeout=1)
        return self._open[machine]
