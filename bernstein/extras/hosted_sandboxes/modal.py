"""Modal. Its sandboxes belong to the app `bernstein`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import CALL_SECONDS, LABEL, NAME, Provider

_STATUS = {
    "AuthError": 401,
    "PermissionDeniedError": 403,
    "InvalidError": 400,
    "ImageBuildError": 400,
    "NotFoundError": 404,
    "ResourceExhaustedError": 429,
}


class Modal(Provider[Any]):
    title, sdk, login = "Modal", "modal", "Run `modal setup`, or set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET."
    honours, options = ("image", "network", "cpu_cores", "memory_mb"), ("region",)

    def __init__(self, policy: Policy) -> None:
        import modal

        super().__init__(policy)
        self._sdk = modal

    def create(self, name: str, label: str, seconds: int) -> Any:
        policy, cpu, memory = self.policy, self.policy.cpu_cores, self.policy.memory_mb
        return self._sdk.Sandbox.create(
            "sleep",
            str(seconds),
            app=self._app,
            name=name,
            tags={LABEL: label, NAME: name},
            image=self._sdk.Image.from_registry(policy.image).entrypoint([]) if policy.image else None,
            timeout=seconds,
            cpu=cpu and (cpu, cpu),  # What it is sure of, and its limit.
            memory=memory and (memory, memory),
            region=policy.options.get("region"),
            block_network=policy.network != "open",
        )

    def find(self, label: str) -> Iterator[tuple[str, Any]]:
        found = self._sdk.Sandbox.list(app_id=self._app.app_id, tags={LABEL: label})
        return ((it.get_tags().get(NAME, ""), it) for it in found if it.returncode is None)

    def run(self, machine: Any, script: str) -> str:
        return str(
            machine.exec("sh", "-c", script, timeout=CALL_SECONDS, text=False).stdout.read(), errors="replace"
        )

    def write(self, machine: Any, path: str, data: bytes) -> None:
        machine.filesystem.write_bytes(data, path)

    def read(self, machine: Any, path: str) -> bytes:
        return bytes(machine.filesystem.read_bytes(path))

    def destroy(self, machine: Any) -> None:
        machine.terminate()

    def status(self, error: Exception) -> int | None:
        return _STATUS.get(type(error).__name__)

    @cached_property
    def _app(self) -> Any:
        return self._sdk.App.lookup("bernstein", create_if_missing=True)
