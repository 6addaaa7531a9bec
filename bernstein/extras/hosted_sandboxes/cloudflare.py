"""Cloudflare Sandboxes, through the bridge Worker that the user deploys. It has no Python SDK.

The Worker cannot list its sandboxes, and any request to one starts it. So each name is noted here first.
It takes no deadline either: a container stops once it has had no request for a while.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bernstein.sandboxes.contract import Policy, SandboxError
from bernstein.sandboxes.provider import CALL_SECONDS, Provider


class Cloudflare(Provider[str]):
    title, login = "Cloudflare", "Set CLOUDFLARE_SANDBOX_API_KEY to the Worker's SANDBOX_API_KEY."
    options, folder = ("url",), "/workspace/bernstein"

    def __init__(self, policy: Policy) -> None:
        import httpx

        super().__init__(policy)
        url, key = policy.options.get("url", ""), os.environ.get("CLOUDFLARE_SANDBOX_API_KEY")
        if not re.match(r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?(/|$)", url):
            raise SandboxError("Set sandbox.options.url to the https address of your bridge Worker.")
        if not key:
            raise SandboxError(self.login)
        self._client = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=CALL_SECONDS
        )
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        self._names = Path(state, "bernstein/cloudflare", hashlib.sha256(url.encode()).hexdigest()[:16])

    def create(self, name: str, label: str, seconds: int) -> str:
        self._names.mkdir(parents=True, exist_ok=True)
        (self._names / name).touch()
        self.run(name, "true")
        return name

    def find(self, label: str) -> Iterator[tuple[str, str]]:
        return ((it.name, it.name) for it in self._names.glob(f"{label}-*"))

    def run(self, machine: str, script: str) -> str:
        request = {"argv": ["sh", "-c", script], "timeout_ms": CALL_SECONDS * 1000}
        events = re.findall(
            r"(?m)^event: (\w+)\ndata: (.*)$", self._ask("POST", machine, "/exec", json=request).decode()
        )
        if errors := [data for kind, data in events if kind == "error"]:
            raise ConnectionError(errors[0])
        return b"".join(base64.b64decode(data) for kind, data in events if kind == "stdout").decode(
            errors="replace"
        )

    def write(self, machine: str, path: str, data: bytes) -> None:
        self._ask("PUT", machine, f"/file{path}", content=data)

    def read(self, machine: str, path: str) -> bytes:
        return self._ask("GET", machine, f"/file{path}")

    def destroy(self, machine: str) -> None:
        self._ask("DELETE", machine, "")
        (self._names / machine).unlink(missing_ok=True)

    def _ask(self, method: str, name: str, path: str, **content: Any) -> bytes:
        import httpx

        sandbox = base64.b32encode(name.encode()).decode().lower().rstrip("=")
        response = self._client.request(method, f"/v1/sandbox/{sandbox}{path}", **content)
        if not response.is_success:
            said = f"{response.status_code} {response.text}"
            raise httpx.HTTPStatusError(said, request=response.request, response=response)
        return response.content
