"""The one way out of a sandbox with an allow-list: an HTTP proxy on a Unix socket, in the job's bridge."""

import base64
import contextlib
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from bernstein.errors import InputError
from bernstein.sandboxes import hosts
from bernstein.sandboxes.contract import Policy
from bernstein.sandboxes.relay import open_tunnel, read_head, splice

CONNECT_SECONDS = 30
MOST_CONNECTIONS = 256
MOST_COMPLAINTS = 20


class Proxy:
    def __init__(self, policy: Policy, path: Path, complain: Callable[[str], object]) -> None:
        self._rules = [hosts.HostRule.parse(entry) for entry in policy.allow_hosts]
        self._airgap, self._complain = policy.airgap, complain
        self._refused: set[str] = set()
        self._room = threading.Semaphore(MOST_CONNECTIONS)
        self._listener = socket.socket(socket.AF_UNIX)
        with _short_name(path.parent) as folder:
            self._listener.bind(f"{folder}/{path.name}")
        self._listener.listen(MOST_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while self._room.acquire():
            threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            try:
                target, request = _understand(read_head(client))
                server = self._connect(target)
            except (ValueError, InputError):
                client.sendall(_answer("400 Bad Request", "This is an HTTP proxy."))
            except PermissionError as refusal:
                client.sendall(_answer("403 Forbidden", str(refusal)))
            except OSError as error:
                client.sendall(_answer("502 Bad Gateway", str(error)))
            else:
                with server:
                    server.settimeout(None)
                    server.sendall(request) if request else client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    splice(client, server)
        self._room.release()

    def _connect(self, target: str) -> socket.socket:
        name, _, number = target.rpartition(":")
        host, port = name.strip("[]").removesuffix("."), int(number)
        # A name that is not listed is not even looked up, since a query can carry data too.
        rules = [rule for rule in self._rules if rule.covers(host, port)]
        if not rules:
            raise self._refusal(target, "it is not in sandbox.allow_hosts")
        if upstream := self._upstream(host):
            return _through(upstream, target)
        failure: OSError | None = None
        for *_, place in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            found = hosts.address(str(place[0]))
            if found and hosts.may_lead_to(rules, found, airgap=self._airgap):
                try:
                    return socket.create_connection((str(found), port), CONNECT_SECONDS)
                except OSError as error:
                    failure = error
        why = "it is not a local address" if self._airgap else "a wildcard does not reach local addresses"
        raise failure or self._refusal(target, why)

    def _upstream(self, host: str) -> str | None:
        """The user's own proxy, where they have one."""
        literal = hosts.address(host)
        if self._airgap or host == "localhost" or (literal and hosts.is_local(literal)) or proxy_bypass(host):
            return None
        proxies = getproxies_environment()
        return proxies.get("https") or proxies.get("http")

    def _refusal(self, target: str, why: str) -> PermissionError:
        message = f"The sandbox refused a connection to {target[:300]!r}: {why}."
        if target not in self._refused and len(self._refused) < MOST_COMPLAINTS:
            self._refused.add(target)
            self._complain(message)
        return PermissionError(message)


@contextlib.contextmanager
def _short_name(folder: Path) -> Iterator[str]:
    """A socket's path may be only about 100 bytes long."""
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            yield f"/proc/self/fd/{handle}"
        else:
            link = f"{stack.enter_context(tempfile.TemporaryDirectory(dir='/tmp'))}/to"
            os.symlink(folder, link)
            yield link


def _understand(head: bytes) -> tuple[str, bytes]:
    """Where a request is for, and what to send there first, which for a tunnel is nothing."""
    first, *headers = head.decode("latin-1").split("\r\n")[:-2]
    method, url, version = first.split(" ")
    if method == "CONNECT":
        return hosts.endpoint(f"https://{url}"), b""
    parts = urlsplit(url)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
    lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
    return hosts.endpoint(url), "\r\n".join(lines).encode("latin-1")


def _through(upstream: str, target: str) -> socket.socket:
    parts = urlsplit(upstream if "://" in upstream else f"http://{upstream}")
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    server = socket.create_connection((parts.hostname, parts.port or 80), CONNECT_SECONDS)
    try:
        open_tunnel(server, target, f"Proxy-Authorization: Basic {login}\r\n" if parts.username else "")
    except OSError:
        server.close()
        raise
    return server


def _answer(status: str, text: str) -> bytes:
    body = f"{text}\n".encode()
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body
