"""Runloop's devboxes. `sandbox.image` names a blueprint."""

from collections.abc import Iterator
from shlex import join

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import LABEL, Provider

_LIVE = ("scheduled", "queued", "provisioning", "initializing", "running")


class Runloop(Provider[str]):
    title, sdk, login = "Runloop", "runloop_api_client", "Set RUNLOOP_API_KEY to a key of your account."
    honours, options = ("image",), ("size",)

    def __init__(self, policy: Policy) -> None:
        import runloop_api_client

        super().__init__(policy)
        # Left to itself, it would send a request to create again, and make a second devbox.
        self._devboxes = runloop_api_client.Runloop(max_retries=0).devboxes

    def create(self, name: str, label: str, seconds: int) -> str:
        size, image = self.policy.options.get("size"), self.policy.image
        devbox = self._devboxes.create_and_await_running(
            name=name,
            metadata={LABEL: label},
            launch_parameters={"keep_alive_time_seconds": seconds}
            | ({"resource_size_request": size} if size else {}),
            **({"blueprint_name": image} if image else {}),
        )
        return str(devbox.id)

    def find(self, label: str) -> Iterator[tuple[str, str]]:
        """It filters only by status. They are asked for in the order in which a devbox has them, so none is missed."""
        found = {it.id: it for status in _LIVE for it in self._devboxes.list(status=status)}
        return ((it.name, it.id) for it in found.values() if it.metadata.get(LABEL) == label)

    def run(self, machine: str, script: str) -> str:
        done = self._devboxes.execute_and_await_completion(machine, command=join(["sh", "-c", script]))
        return done.stdout or ""

    def write(self, machine: str, path: str, data: bytes) -> None:
        self._devboxes.upload_file(machine, path=path, file=data)

    def read(self, machine: str, path: str) -> bytes:
        return bytes(self._devboxes.download_file(machine, path=path).read())

    def destroy(self, machine: str) -> None:
        self._devboxes.shutdown(machine)
