"""Calling a service's JSON API: paging, rate limits, retries, and errors that a user can act on."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import anyio
import httpx
import orjson

from bernstein.forges.contract import ForgeError
from bernstein.retry import Retry
from bernstein_supervisors import Backoff

TRIES = 4
LONGEST_WAIT = 300
MOST_PAGES = 100
MOST_BYTES = 32 << 20
LOG_BYTES = 256 << 10
ANSWER_SECONDS = 120

_T = TypeVar("_T")
Read = Callable[[Any], _T]
Authorize = Callable[[], Awaitable[Mapping[str, str]]]
# Where a limit says when it lifts: the header of what is left, that of the time, and the time's unit.
_RESETS = (
    ("x-ratelimit-remaining", "x-ratelimit-reset", 1),
    ("ratelimit-remaining", "ratelimit-reset", 1),
    ("x-ratelimit-requests-remaining", "x-ratelimit-requests-reset", 1000),
    ("x-ratelimit-complexity-remaining", "x-ratelimit-complexity-reset", 1000),
)


@dataclass
class Web:
    """What the clients of one command share."""

    client: httpx.AsyncClient
    redact: Callable[[str], str] = str
    check_address: Callable[[str], None] = lambda _url: None
    tokens: set[str] = field(default_factory=set)
    """Those that were obtained on the way, which `redact` does not know."""

    def mask(self, text: str) -> str:
        for token in self.tokens:
            text = text.replace(token, "[REDACTED]")
        return self.redact(text)


@dataclass(frozen=True)
class ApiResponse:
    response: httpx.Response
    body: bytes

    @property
    def time(self) -> float:
        return _http_time(self.response.headers.get("date", "")) or int(time.time())


def timestamp(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0


def ignored(_: object) -> None:
    return None


async def all_pages(
    what: str, page: Callable[[dict[str, Any]], Awaitable[tuple[list[_T], dict[str, Any] | None]]]
) -> list[_T]:
    """`page` gives its items, and the arguments that ask for the next page if there is one."""
    found: list[_T] = []
    place: dict[str, Any] = {}
    for _ in range(MOST_PAGES):
        items, following = await page(place)
        found += items
        if not following:
            return found
        place = following
    raise ForgeError(f"There are more than {MOST_PAGES} pages of {what}, which is the limit.")


def next_cursor(connection: Any) -> dict[str, Any] | None:
    """Of a list in GraphQL."""
    return {"after": connection["pageInfo"]["endCursor"]} if connection["pageInfo"]["hasNextPage"] else None


@dataclass
class _Failed(Exception):
    error: ForgeError
    may_repeat: bool
    is_limited: bool = False
    asked_wait: float | None = None

    def pause(self, usual: float) -> float | None:
        pause = self.asked_wait or (60 * usual if self.is_limited else usual)
        return pause if self.may_repeat and pause <= LONGEST_WAIT else None

    def explained(self) -> ForgeError:
        if self.may_repeat and self.asked_wait and self.asked_wait > LONGEST_WAIT:
            advice = f"Try again in {self.asked_wait / 60:.0f} minutes."
        elif self.error.transient and not self.may_repeat:
            advice = "It may have taken effect. The same command finds out, and does not do it twice."
        else:
            return self.error
        return ForgeError(f"{self.error} {advice}", self.error.status, transient=True)


class Api:
    def __init__(self, web: Web, name: str, base: str, authorize: Authorize, token_advice: str) -> None:
        self._web, self._name, self.base = web, name, base
        self._authorize, self._token_advice = authorize, token_advice

    async def get(self, path: str, read: Read[_T], **query: str | int) -> _T:
        return self.read(await self.send("GET", path, query), read)

    async def find(self, path: str, read: Read[_T], **query: str | int) -> _T | None:
        """None if there is no such thing."""
        try:
            return await self.get(path, read, **query)
        except ForgeError as error:
            if error.status == 404:
                return None
            raise

    async def write(
        self, method: str, path: str, body: object, read: Read[_T], *, safe: bool | None = None
    ) -> _T:
        """What may have arrived is not sent again, unless it is `safe` to repeat. By default only a POST is not."""
        return self.read(await self.send(method, path, body=body, safe=safe), read)

    async def graphql(self, query: str, read: Read[_T], variables: object, *, safe: bool = True) -> _T:
        def checked(answer: Any) -> _T:
            if errors := answer.get("errors"):  # They may come with status 200.
                said = self._web.mask("; ".join(error["message"] for error in errors))
                raise ForgeError(f"{self._name} refused a request: {said[:400]}")
            return read(answer["data"])

        return await self.write(
            "POST", "/graphql", {"query": query, "variables": variables}, checked, safe=safe
        )

    async def pages(self, path: str, read: Read[_T | None], inside: str = "", **query: str | int) -> list[_T]:
        """Every item that `read` makes something of."""

        def each(page: Any) -> list[_T | None]:
            return [read(item) for item in (page[inside] if inside else page) or ()]

        items: list[_T | None] = []
        previous = b""
        for number in range(1, MOST_PAGES + 1):
            answer = await self.send("GET", path, query)
            page = self.read(answer, each) if answer.body != previous else []
            items, previous = items + page, answer.body
            total = answer.response.headers.get("x-total-count", "")
            if page and (following := answer.response.links.get("next")):
                # Only its query: behind a proxy the link may name another host, and the token must not go there.
                query = dict(httpx.URL(following["url"]).params)
            elif page and total.isdecimal() and len(items) < int(total):
                query = {**query, "page": number + 1}
            else:
                return [item for item in items if item is not None]
        raise ForgeError(f"{self._name} has more than {MOST_PAGES} pages at {path}, which is the limit.")

    async def tail(self, path: str) -> str:
        """The end of a log, or nothing if it is gone or the token may not read it."""
        try:
            return (await self.send("GET", path, keep=LOG_BYTES)).body.decode(errors="replace")
        except ForgeError as error:
            if error.transient:
                raise
            return ""

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str | int] | None = None,
        *,
        body: object = None,
        safe: bool | None = None,
        keep: int | None = None,
    ) -> ApiResponse:
        url = path if "://" in path[:8] else self.base + path
        repeatable = method != "POST" if safe is None else safe
        self._web.check_address(url)

        async def attempt() -> ApiResponse:
            try:
                answer = await self._exchange(method, url, query, body, keep)
            except (httpx.HTTPError, TimeoutError) as cause:
                said = self._web.mask(str(cause)) or type(cause).__name__
                error = ForgeError(f"{self._name} did not answer at {url}: {said}.", transient=True)
                raise _Failed(
                    error, repeatable or isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                ) from None
            if answer.response.is_success and not _is_limited(answer):
                return answer
            error, limited = self._refusal(answer), _is_limited(answer)
            raise _Failed(error, limited or (error.transient and repeatable), limited, _asked_wait(answer))

        try:
            return await Retry(_Failed, Backoff(1, 4), TRIES, adjust=_Failed.pause).call(attempt)
        except _Failed as failed:
            raise failed.explained() from None

    async def _exchange(
        self, method: str, url: str, query: Mapping[str, str | int] | None, body: object, keep: int | None
    ) -> ApiResponse:
        headers, data = await self._authorize(), bytearray()
        if not all(it.isascii() and it.isprintable() for it in headers.values()):
            raise ForgeError(
                f"The token for {self._name} has characters that no token has. {self._token_advice}"
            )
        with anyio.fail_after(ANSWER_SECONDS):
            # httpx drops the Authorization header when a redirect leaves the host, as those to logs do.
            # It would pass on a key in any other header.
            async with self._web.client.stream(
                method,
                url,
                params=query or None,
                json=body,
                headers=headers,
                follow_redirects=method == "GET" and "X-API-Key" not in headers,
            ) as response:
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if keep:
                        del data[:-keep]
                    elif len(data) > MOST_BYTES:
                        raise ForgeError(f"{self._name} sent more than {MOST_BYTES >> 20} MB from {url}.")
        return ApiResponse(response, bytes(data))

    def read(self, answer: ApiResponse, read: Read[_T]) -> _T:
        try:
            return read(orjson.loads(answer.body or b"null"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ForgeError(
                f"The answer from {answer.response.url.copy_with(query=None)} is not one that {self._name} gives. "
                "Check the addresses and the kind under `forge` in bernstein.yaml."
            ) from None

    def _refusal(self, answer: ApiResponse) -> ForgeError:
        status, request = answer.response.status_code, answer.response.request
        if limited := _is_limited(answer):
            advice = "Its rate limit is reached."
        elif status in (401, 403, 404) and not {"authorization", "x-api-key"} & set(request.headers):
            missing = "It does not exist, or it is private. " if status == 404 else ""
            advice = f"{missing}No token was sent. {self._token_advice}"
        elif status in (401, 403):
            advice = self._token_advice
        elif status == 404:
            advice = f"It does not exist, or the token may not see it. {self._token_advice}"
        else:
            advice = (
                "It may have moved: update the remote's or the tracker's address." if status < 400 else ""
            )
        said = (
            " ".join(self._web.mask(_complaint(answer.body)).split())[:400] or answer.response.reason_phrase
        )
        message = f"{self._name} answered {status} to {request.method} {request.url.path}: {said.rstrip('.')}. {advice}"
        return ForgeError(message.strip(), status, transient=limited or status >= 500)


def _complaint(body: bytes) -> str:
    def texts(value: object) -> list[str]:
        if isinstance(value, dict):
            known = [value[key] for key in ("message", "error", "errors", "errorMessages") if value.get(key)]
            return texts(known) if known else [f"{key} {' '.join(texts(it))}" for key, it in value.items()]
        return [text for it in value for text in texts(it)] if isinstance(value, list) else [str(value)]

    with contextlib.suppress(ValueError, RecursionError):
        return "; ".join(texts(orjson.loads(body)))
    return ""


def _is_limited(answer: ApiResponse) -> bool:
    """GitHub also says so with 403, or in GraphQL with 200, and Linear with 400."""
    status, said = answer.response.status_code, answer.body[:4096]
    if status == 200:
        return said.startswith(b'{"errors"') and b'"RATE_LIMIT' in said
    by_github = status == 403 and (b"rate limit" in said.lower() or _asked_wait(answer) is not None)
    return status == 429 or by_github or (status == 400 and b"RATELIMITED" in said)


def _asked_wait(answer: ApiResponse) -> float | None:
    headers = answer.response.headers
    after = headers.get("retry-after", "").strip()
    if after.isdecimal():
        return max(1, int(after[:9]))
    times = [_http_time(after)] + [
        int(headers[reset][:15]) / unit
        for left, reset, unit in _RESETS
        if headers.get(left) == "0" and headers.get(reset, "").isdecimal()
    ]
    return max(1, max(times) - answer.time) if any(times) else None


def _http_time(text: str) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp()
    return 0
