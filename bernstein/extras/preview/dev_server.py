"""Starting the dev server and waiting for it: for a preview, for an agent's browser and for a page's check.

This runs in the sandbox, so it uses only the standard library, and only what an image's older Python has.
The server stays in its job's process group, and ends with the job.
"""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from typing import IO, Any

from bernstein.sandboxes.relay import splice

NOT_FOUND = 127


class NotServing(Exception):
    def __init__(self, message: str, code: int | None) -> None:
        super().__init__(message)
        self.code = code
        """The server's exit code, or None if it still runs."""


class DevServer:
    def __init__(self, given: dict[str, Any], output: IO[Any], environment: dict[str, str]) -> None:
        self._command, self._timeout = given["command"], given["timeout"]
        self._output, self._environment = output, environment
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self.port = 0

    def connect(self) -> socket.socket:
        """Starts it if it is not running."""
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self._process = self._start()
            deadline = time.monotonic() + self._timeout
            while (code := self._process.poll()) is None and time.monotonic() < deadline:
                for address in ("127.0.0.1", "::1"):
                    with contextlib.suppress(OSError):
                        return socket.create_connection((address, self.port))
                time.sleep(0.1)
        if code is not None:
            raise NotServing(f"The dev server `{self._command}` ended with exit code {code}.", code)
        raise NotServing(
            f"The dev server `{self._command}` did not listen on $PORT within {self._timeout:g} s. "
            "Set preview.command to one that does, or raise preview.timeout.",
            None,
        )

    def wait(self) -> int:
        assert self._process
        return self._process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        return subprocess.Popen(
            ["/bin/sh", "-c", self._command],
            env={**self._environment, "PORT": str(self.port), "HOST": "127.0.0.1", "BROWSER": "none"},
            stdin=subprocess.PIPE,  # Many dev servers leave when their input ends.
            stdout=self._output,
            stderr=self._output,
        )


def main(given: dict[str, Any]) -> int:
    """Offers the server to a preview's proxy."""
    server = DevServer(given, sys.stdout, dict(os.environ))
    try:
        server.connect().close()
    except NotServing as error:
        sys.stdout.write(f"{error}\n")
        return 1
    threading.Thread(target=_offer, args=(server, given["socket"]), daemon=True).start()
    sys.stdout.write(f"The dev server ended with exit code {server.wait()}.\n")
    return 1


def _offer(server: DevServer, path: str) -> None:
    """We call the proxy. If it called us, a link in our socket's place would lead it to any socket of the user's."""
    while True:
        proxy = socket.socket(socket.AF_UNIX)
        try:
            proxy.connect(path)
        except OSError as error:
            os.write(1, f"The sandbox cannot reach the proxy's socket: {error}\n".encode())
            os._exit(1)
        with contextlib.suppress(OSError):
            proxy.sendall(server.port.to_bytes(2, "big"))
            proxy.recv(1)
        threading.Thread(target=_pass_on, args=(server, proxy), daemon=True).start()


def _pass_on(server: DevServer, proxy: socket.socket) -> None:
    with proxy, contextlib.suppress(NotServing), server.connect() as connection:
        splice(proxy, connection)
