"""Plain ASGI middleware that stands before any app which can run code: Host, Origin, token, rate and size.

The app behind it finds the caller in `scope[GRANT]`, which is None on a public path.
"""

import math
from collections import Counter
from collections.abc import Callable
from urllib.parse import urlsplit

import anyio
import anyio.to_thread
import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bernstein.api.storage import NewerFormat
from bernstein.errors import NotTheUser
from bernstein.extras.server.options import Options, is_loopback
from bernstein.extras.server.tokens import MASTER, Grant, Tokens

GRANT = "bernstein.grant"
BODY_SECONDS = 30
WRITE_SHARE = 20
SAME_CONNECTION_SECONDS = 10
"""For so long, a client's port is not given to another connection."""
_NO_BODY: Message = {"type": "http.request", "body": b""}

_HEADERS = [
    (b"content-security-policy", b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
     b"connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; "
     b"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]  # fmt: skip


class _Refusal(Exception):
    def __init__(self, status: int, detail: str, *headers: tuple[bytes, bytes]) -> None:
        self.status, self.detail, self.headers = status, detail, headers


def route_of(scope: Scope) -> str:
    """The path below wherever the app is mounted."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        tokens: Tokens,
        options: Options,
        is_public: Callable[[str], bool] = lambda _: False,
        *,
        is_agents: Callable[[int, int], bool] | None = None,
    ) -> None:
        """`is_agents` knows a connection by its ports. Agents and gates may only read, whatever token they hold."""
        self._is_agents = is_agents
        self._cleared: dict[tuple[str, int], float] = {}
        self._app, self._tokens, self._options, self._is_public = app, tokens, options, is_public
        self._names = {name.lower().strip("[]") for name in options.allow_hosts}
        self._reads, self._writes = (
            RateLimiter(options.rate_limit),
            RateLimiter(options.rate_limit / WRITE_SHARE),
        )
        self._one_at_a_time = anyio.Lock()
        self.responses: Counter[int] = Counter()
        if options.auth:
            tokens.master()

    def allow_host(self, url: str) -> None:
        self._names.add(_hostname(url))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.responses[message["status"]] += 1
                own = list(message.get("headers", ()))
                named = {name for name, _ in own}
                message = {**message, "headers": own + [it for it in _HEADERS if it[0] not in named]}
            await send(message)

        # The run shares this loop. Letting requests in one at a time gives it a turn between any two.
        async with self._one_at_a_time:
            pass
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        try:
            public = self._is_public(route_of(scope))
            self._check_place(scope, headers, public)
            scope[GRANT] = self._admit(scope, headers, public)
            await self._check_sender(scope)
            unread = await self._read_body(headers, receive) if scope["method"] != "GET" else [_NO_BODY]
        except _Refusal as refusal:
            await _refuse(refusal, send_with_headers)
            return

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if unread:
            await self._app(scope, replay, send_with_headers)

    def _check_place(self, scope: Scope, headers: dict[bytes, str], public: bool) -> None:
        """A web page can reach a loopback port under a name of its own, or send to it unasked."""
        host = headers.get(b"host", "").lower()
        name = _hostname(f"//{host}")
        if not (is_loopback(name) or name in self._names or name == (scope.get("server") or [None])[0]):
            raise _Refusal(403, "This server does not go by that name. Start it with --allow-host NAME.")
        origin = headers.get(b"origin", "").lower()
        if origin and origin.partition("://")[2] != host and _hostname(origin) not in self._names:
            raise _Refusal(403, "Pages from other origins may not call this server.")
        if not public and headers.get(b"sec-fetch-site") in ("cross-site", "same-site"):
            raise _Refusal(403, "Pages from other origins may not call this server.")

    def _admit(self, scope: Scope, headers: dict[bytes, str], public: bool) -> Grant | None:
        peer = (scope.get("client") or ["localhost"])[0]
        if not self._options.auth and not is_loopback(peer):
            raise _Refusal(403, "Tokens are turned off, so only this machine is served.")
        scheme, _, token = headers.get(b"authorization", "").partition(" ")
        try:
            grant = self._tokens.check(token.strip()) if scheme.lower() == "bearer" and not public else None
        except NewerFormat as error:
            raise _Refusal(401, str(error), (b"www-authenticate", b"Bearer")) from None
        grant = grant if self._options.auth or public else grant or MASTER
        # Strangers have buckets of their own, so they cannot use up a token's.
        caller = grant.issuer or grant.id if grant else f"{peer} {public}"
        is_read = scope["method"] in ("GET", "HEAD") and (grant or public)
        if wait := (self._reads if is_read else self._writes).wait(caller, anyio.current_time()):
            raise _Refusal(429, "Too many requests. Slow down.", (b"retry-after", b"%d" % math.ceil(wait)))
        if grant is None and not public:
            cause = (
                "That token is wrong, revoked or expired." if token else "Send `Authorization: Bearer TOKEN`."
            )
            where = f"{cause} The admin's token is in {self._tokens.master_source}."
            raise _Refusal(401, where, (b"www-authenticate", b"Bearer"))
        return grant

    async def _check_sender(self, scope: Scope) -> None:
        """Without a sandbox an agent can read the admin's token, and --no-auth needs none."""
        grant, client, server = scope[GRANT], scope.get("client"), scope.get("server")
        is_read = scope["method"] in ("GET", "HEAD") and "/tasks/next/" not in scope["path"]
        if (
            is_read
            or not (self._is_agents and grant and client and server)
            or grant.role in ("agent", "viewer")
        ):
            return
        client, now = tuple(client), anyio.current_time()
        if not (is_loopback(client[0]) or client[0] == server[0]) or self._cleared.get(client, 0) > now:
            return
        if await anyio.to_thread.run_sync(self._is_agents, client[1], server[1]):
            raise _Refusal(403, str(NotTheUser()))
        self._cleared = {it: until for it, until in self._cleared.items() if until > now}
        self._cleared[client] = now + SAME_CONNECTION_SECONDS

    async def _read_body(self, headers: dict[bytes, str], receive: Receive) -> list[Message]:
        """As one message, or none if the caller has left."""
        limit, declared = self._options.max_body, headers.get(b"content-length", "")
        body = bytearray()
        too_large = declared.isdecimal() and (len(declared) > 18 or int(declared) > limit)
        with anyio.move_on_after(BODY_SECONDS):
            while not too_large:
                message = await receive()
                if message["type"] != "http.request":
                    return []
                body += message.get("body", b"")
                too_large = len(body) > limit
                if not too_large and not message.get("more_body"):
                    return [{"type": "http.request", "body": bytes(body)}]
            raise _Refusal(413, f"A request may have at most {limit:,} bytes. --max-body raises that.")
        raise _Refusal(408, f"The request did not arrive within {BODY_SECONDS} s.")


def _hostname(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


async def _refuse(refusal: _Refusal, send: Send) -> None:
    body = orjson.dumps({"detail": refusal.detail})
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        *refusal.headers,
    ]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


BURST_SECONDS = 5
_MOST_CALLERS = 10_000


class RateLimiter:
    """A token bucket for each caller."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._full_at: dict[str, float] = {}

    def wait(self, caller: str, now: float) -> float:
        """Takes from the caller's bucket and returns 0, or else the seconds until it could."""
        if not self._rate:
            return 0
        full_at = max(self._full_at.get(caller, now), now)
        if (early := full_at - now - BURST_SECONDS) >= 0:
            return early + 1 / self._rate
        self._full_at.pop(caller, None)
        if len(self._full_at) >= _MOST_CALLERS:
            del self._full_at[next(iter(self._full_at))]
        self._full_at[caller] = full_at + 1 / self._rate
        return 0
