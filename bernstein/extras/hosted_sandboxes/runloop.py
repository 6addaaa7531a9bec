"""Runloop's devboxes. `sandbox.image` names a blueprint."""

from collections.abc import Iterator
from posixpath import dirname, relpath
from shlex import join
from typing import Any

from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.provider import LABEL, Provider

_LIVE = ("scheduled", "queued", "provisioning", "initializing", "running")


class Runloop(Provider[Any]):
    title, sdk, login = "Runloop", "runloop_api_client", "Set RUNLOOP_API_KEY to a key of your account."
    honours, options = ("image",), ("size",)

    def __init__(self, policy: Policy) -> None:
        import runloop_api_client

        super().__init__(policy)
        # Left to itself, it would send a request to create again, and make a second devbox.
        self._devboxes = runloop_api_client.Runloop(max_retries=0).devboxes

    def create(self, name: str, label: str, seconds: int) -> Any:
        size, image = self.policy.options.get("size"), self.policy.image
        return self._devboxes.create_and_await_running(
            name=name,
            metadata={LABEL: label},
            launch_parameters={"keep_alive_time_seconds": seconds}
            | ({"resource_size_request": size} if size else {}),
            **({"blueprint_name": image} if image else {}),
        )

    def find(self, label: str) -> Iterator[tuple[str, Any]]:
        """It filters only by status. They are asked for in the order in which a devbox has them, so none is missed."""
        found = {it.id: it for status in _LIVE for it in self._devboxes.list(status=status)}
        return ((it.name, it) for it in found.values() if it.metadata.get(LABEL) == label)

    def folder_on(self, machine: Any) -> str:
        """Its calls for files take paths from the user's home."""
        user = getattr(machine.launch_parameters.user_parameters, "username", "user")
        return "/root/bernstein" if user == "root" else f"/home/{user}/bernstein"

    def run(self, machine: Any, script: str) -> str:
        done = self._devboxes.execute_and_await_completion(machine.id, command=join(["sh", "-c", script]))
        return done.stdout or ""

    def write(self, machine: Any, path: str, data: bytes) -> None:
        self._devboxes.upload_file(machine.id, path=self._from_home(machine, path), file=data)

    def read(self, machine: Any, path: str) -> bytes:
        return bytes(self._devboxes.download_file(machine.id, path=self._from_home(machine, path)).read())

    def destroy(self, machine: Any) -> None:
        self._devboxes.shutdown(machine.id)

    def _from_home(self, machine: Any, path: str) -> str:
        return relpath(path, dirname(self.folder_on(machine)))
