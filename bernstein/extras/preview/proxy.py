"""The proxy before a dev server. It lets in those who have followed its link, and shows the server none of that."""

import contextlib
import hmac
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import anyio
import h11
from anyio.abc import ByteStream

Connect = Callable[[], Awaitable[tuple[ByteStream, int]]]
"""A new connection to the dev server, and the port that it believes it has."""
Headers = list[tuple[bytes, bytes]]

ENTRANCE, COOKIE = b"/.bernstein/enter", b"bernstein-preview-"
HEAD_SECONDS = 60
_BROKEN = (
    OSError,
    h11.ProtocolError,
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.EndOfStream,
)
# A plain file server would hand these out, with the tokens in the user's git settings and copied files.
_PRIVATE = rb"(?i)(?:^|/)\.(?:git|env(?:\.[^/]*|rc)?)(?:[/#]|$)"
_NOT_PASSED_ON = (b"host", b"cookie", b"expect", b"forwarded", b"x-forwarded-host", b"x-forwarded-proto")


class _Peer:
    def __init__(self, stream: ByteStream, role: Any) -> None:
        self.stream, self.http = stream, h11.Connection(role)

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await anext(self.stream, b""))
        return event

    async def send(self, event: Any) -> None:
        if data := self.http.send(event):
            await self.stream.send(data)

    async def pass_body_to(self, other: "_Peer") -> None:
        while isinstance(event := await self.next(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    async def answer(self, status: int, text: str, *headers: tuple[bytes, bytes]) -> None:
        own = [(b"content-type", b"text/plain"), (b"cache-control", b"no-store"), (b"connection", b"close")]
        await self.send(h11.Response(status_code=status, headers=[*own, *headers]))
        await self.send(h11.Data(f"{text}\n".encode()))
        await self.send(h11.EndOfMessage())


class Proxy:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._key, self._session = secrets.token_urlsafe(24).encode(), secrets.token_urlsafe(24).encode()
        self._cookie = COOKIE + secrets.token_hex(4).encode()  # Ports of one host share their cookies.
        self.public = ""
        """The tunnel's address, if there is one."""

    def link(self, origin: str) -> str:
        return f"{origin}{ENTRANCE.decode()}?key={self._key.decode()}"

    async def serve(self, stream: ByteStream) -> None:
        client = _Peer(stream, h11.SERVER)
        async with stream:
            with contextlib.suppress(*_BROKEN):
                while True:
                    with anyio.fail_after(HEAD_SECONDS):
                        request = await client.next()
                    if not isinstance(request, h11.Request):
                        return
                    await self._handle(client, request)
                    client.http.start_next_cycle()  # It raises if the connection cannot be used again.

    async def _handle(self, client: _Peer, request: h11.Request) -> None:
        headers, (path, _, query) = dict(request.headers), request.target.partition(b"?")
        host, origin, public = headers.get(b"host", b""), headers.get(b"origin"), self.public.encode()
        cookies = [
            it.strip() for name, line in request.headers if name == b"cookie" for it in line.split(b";")
        ]
        ours = b"%s=%s" % (self._cookie, self._session)
        if path == ENTRANCE and hmac.compare_digest(query, b"key=" + self._key):
            secure = b"; Secure" if public == b"https://" + host else b""
            cookie = b"%s; Path=/; HttpOnly; SameSite=Lax%s" % (ours, secure)
            await client.answer(303, "", (b"location", b"/"), (b"set-cookie", cookie))
        elif path == ENTRANCE or not any(hmac.compare_digest(it, ours) for it in cookies):
            await client.answer(
                401, "Open the link that `bernstein preview` printed, or the one on the review board."
            )
        elif origin is not None and origin.partition(b"://")[2] != host and not (public and origin == public):
            await client.answer(403, "Pages from other origins may not call this preview.")
        elif b"service-worker" in headers:  # One would see the link, and outlast the preview.
            await client.answer(403, "A preview cannot install a service worker.")
        elif re.search(_PRIVATE, unquote_to_bytes(path)):
            await client.answer(403, "A preview does not show .git or .env files.")
        else:
            try:
                await self._forward(client, request, [it for it in cookies if not it.startswith(COOKIE)])
            except _BROKEN:
                await client.answer(502, "The dev server did not answer.")

    async def _forward(self, client: _Peer, request: h11.Request, cookies: list[bytes]) -> None:
        stream, port = await self._connect()
        async with stream:
            server, host = _Peer(stream, h11.CLIENT), b"localhost:%d" % port
            headers = [(b"host", host), *_as_if_local(request.headers, host)]
            headers += [(b"cookie", b"; ".join(cookies))] if cookies else []
            await server.send(h11.Request(method=request.method, target=request.target, headers=headers))
            if client.http.they_are_waiting_for_100_continue:
                await client.send(h11.InformationalResponse(status_code=100, headers=[]))
            await client.pass_body_to(server)
            while isinstance(response := await server.next(), h11.InformationalResponse):
                if response.status_code == 101:
                    await client.send(
                        h11.InformationalResponse(status_code=101, headers=_back(response, port))
                    )
                    async with anyio.create_task_group() as group:
                        group.start_soon(_copy, client, server, group.cancel_scope)
                        group.start_soon(_copy, server, client, group.cancel_scope)
                    return
            await client.send(h11.Response(status_code=response.status_code, headers=_back(response, port)))
            await server.pass_body_to(client)


def _as_if_local(headers: Iterable[tuple[bytes, bytes]], host: bytes) -> Headers:
    """Dev servers refuse names and origins that they do not know."""
    kept = []
    for name, value in headers:
        if name in (b"origin", b"referer"):
            path = b"".join(value.partition(b"://")[2].partition(b"/")[1:])
            kept.append((name, b"http://" + host + (b"/" if path.startswith(ENTRANCE) else path)))
        elif name not in _NOT_PASSED_ON:
            kept.append((name, value))
    return kept


def _back(response: h11.Response | h11.InformationalResponse, port: int) -> Headers:
    kept = []
    for name, value in response.headers:
        if name == b"location":
            with contextlib.suppress(ValueError):
                if (url := urlsplit(value)).hostname in (b"localhost", b"127.0.0.1") and url.port == port:
                    value = url._replace(scheme=b"", netloc=b"", path=url.path or b"/").geturl()
        if not (name == b"set-cookie" and value.startswith(COOKIE)):
            kept.append((name, value))
    return kept


async def _copy(source: _Peer, sink: _Peer, both: anyio.CancelScope) -> None:
    with contextlib.suppress(*_BROKEN):
        if early := source.http.trailing_data[0]:
            await sink.stream.send(early)
        async for data in source.stream:
            await sink.stream.send(data)
    both.cancel()
