"""Serving an app with hypercorn, on whichever loop is running."""

import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, Self
from weakref import WeakSet

import anyio
import anyio.to_thread
import sniffio
from hypercorn.config import Config, Sockets
from starlette.types import ASGIApp

from bernstein.api.orchestrator import Orchestrator
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import address
from bernstein.extras.server.app import App, open_app
from bernstein.extras.server.options import DEFAULT_PORT, Options, is_loopback
from bernstein.extras.server.tokens import VARIABLE
from bernstein.tls import RotatingContext, TlsError, TlsSource

SHORTEST_TOKEN = 16
LEAVING_SECONDS = 5
log = logging.getLogger("bernstein.server")


class Listener:
    """A bound port. Make it before the run starts, so that a taken port or a bad certificate starts nothing."""

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        *,
        cert: str | None = None,
        key: str | None = None,
        spiffe_socket: str | None = None,
    ) -> None:
        source = TlsSource(
            cert=cert, key=key, spiffe_socket=spiffe_socket and spiffe_socket.removeprefix("unix://")
        )
        self.host, self.tls = (
            host,
            RotatingContext(source, server=True) if cert or key or spiffe_socket else None,
        )
        try:
            family, _, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self.socket = socket.create_server(place, family=family, backlog=1024)
        except (socket.gaierror, UnicodeError):
            raise InputError(f"{host!r} is not an address of this machine.") from None
        except OSError as error:
            fix = (
                "Choose another with --port."
                if error.errno in (errno.EADDRINUSE, errno.EACCES)
                else "Check --host."
            )
            raise BernsteinError(
                f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}. {fix}"
            ) from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)
        bound, self.port = self.socket.getsockname()[:2]
        self.is_loopback = is_loopback(bound)
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, host)
        self.url = f"{'https' if self.tls else 'http'}://{f'[{name}]' if ':' in name else name}:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def check(self, options: Options, environment: Mapping[str, str]) -> Options:
        """Raises if they are unsafe on this address. Returns them with the name that it was bound by."""
        if not self.is_loopback and not options.auth:
            raise InputError(
                f"Anyone who reaches {self.host} could run code here. Keep tokens on, or use 127.0.0.1."
            )
        if not self.is_loopback and 0 < len(environment.get(VARIABLE, "").strip()) < SHORTEST_TOKEN:
            raise InputError(
                f"{VARIABLE} is too short to guard a network port. Use {SHORTEST_TOKEN} characters or more."
            )
        own_name = () if self.is_loopback or self.host in ("0.0.0.0", "::") else (self.host,)
        return replace(options, allow_hosts=(*options.allow_hosts, *own_name))


class _Remembering(socket.socket):
    """Asyncio closes a TLS connection only once its client answers, which an idle one never does."""

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.dup().detach())
        self.setblocking(False)
        self._accepted: WeakSet[socket.socket] = WeakSet()

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self._accepted.add(connection)
        return connection, address

    def hang_up(self) -> None:
        for connection in list(self._accepted):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Config(Config):
    include_server_header = include_date_header = False
    keep_alive_timeout = 30
    keep_alive_max_requests = 10**9
    graceful_timeout = 2
    backlog = 1024
    errorlog = log

    def __init__(self, listener: Listener, own: socket.socket) -> None:
        self._listener, self._own = listener, own

    @property
    def ssl_enabled(self) -> bool:
        return self._listener.tls is not None

    def create_ssl_context(self) -> ssl.SSLContext | None:
        return self._listener.tls

    def create_sockets(self) -> Sockets:
        return Sockets([self._own], [], []) if self.ssl_enabled else Sockets([], [self._own], [])


async def _hang_up_after(leaving: anyio.Event, own: _Remembering) -> None:
    await leaving.wait()
    await anyio.sleep(_Config.graceful_timeout / 2)
    own.hang_up()


async def _follow_rotation(tls: RotatingContext) -> None:
    said = ""
    while True:
        await anyio.sleep(tls.identity.recheck_s)
        try:
            await anyio.to_thread.run_sync(tls.refresh, abandon_on_cancel=True)
        except TlsError as error:
            if said != (said := str(error)):
                log.error(said)


async def _keep_serving(app: ASGIApp, listener: Listener, leaving: anyio.Event) -> None:
    serve: Any
    if on_trio := sniffio.current_async_library() == "trio":
        from hypercorn.trio import serve
    else:
        from hypercorn.asyncio import serve
    while not leaving.is_set():
        # A copy, since hypercorn closes it and the port has to outlast a crash.
        own = listener.socket.dup() if on_trio else _Remembering(listener.socket)
        try:
            async with anyio.create_task_group() as group:
                if isinstance(own, _Remembering):
                    group.start_soon(_hang_up_after, leaving, own)
                if listener.tls:
                    group.start_soon(_follow_rotation, listener.tls)
                await serve(app, _Config(listener, own), shutdown_trigger=leaving.wait, mode="asgi")
                group.cancel_scope.cancel()
        except Exception:
            if leaving.is_set():  # A client kept its connection past the time for leaving.
                return
            log.exception("The server crashed and starts again. The run goes on.")
            await anyio.sleep(0.5)


@asynccontextmanager
async def listening(app: ASGIApp, listener: Listener) -> AsyncIterator[None]:
    """Serve an ASGI app that knows the lifespan protocol. A crash of the server never reaches the block."""
    leaving = anyio.Event()
    group = await anyio.create_task_group().__aenter__()
    scope = anyio.CancelScope(shield=True)

    async def serve() -> None:
        with scope:  # Hypercorn has to be asked to leave: cancelled, it leaves connections behind.
            await _keep_serving(app, listener, leaving)

    try:
        group.start_soon(serve)
        yield
    finally:
        leaving.set()
        scope.deadline = anyio.current_time() + LEAVING_SECONDS
        await group.__aexit__(None, None, None)


@asynccontextmanager
async def open_server(
    orchestrator: Orchestrator, listener: Listener, options: Options | None = None
) -> AsyncIterator[App]:
    """Serve the task server at `listener.url` until the block ends."""
    options = listener.check(options or Options(), orchestrator.environment)
    async with open_app(orchestrator, options) as app, listening(app, listener):
        try:
            with address.published(orchestrator.root, listener.url):
                yield app
        finally:
            app.close()
