"""A client for an OpenAI-compatible chat completions endpoint."""

import json
from dataclasses import replace

import httpx

from bernstein.adapters.contract import Trouble
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.troubles import reported
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.http_client import client_options
from bernstein.retry import Retry
from bernstein_supervisors import Backoff

_BACKOFF = Backoff(0.5, 2, factor=4)
"""A longer outage is the orchestrator's to wait out."""
_REPLY_SECONDS = 1800


class RequestFailed(Exception):
    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class ChatEndpoint:
    def __init__(self, base_url: str, key: str | None) -> None:
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._key = key
        self._client = httpx.Client(**client_options(_REPLY_SECONDS))

    def complete(self, request: dict[str, object]) -> Fields:
        return Retry(RequestFailed, _BACKOFF, tries=3, adjust=_pause).call_blocking(
            lambda: self._post(request)
        )

    def _post(self, body: dict[str, object]) -> Fields:
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self._key}"} if self._key else {}
        )
        try:
            response = self._client.post(self._url, content=json.dumps(body), headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RequestFailed(
                Trouble(AgentErrorKind.OVERLOAD, f"Cannot reach {self._url}: {error}")
            ) from error
        if not response.is_success:
            raise RequestFailed(_refusal(response))
        reply = decode(response.content)
        if not reply["choices"].each:
            reason = reply["error"]["message"].text or f"{self._url} did not answer with a chat completion."
            raise RequestFailed(reported(reason, reply["error"]["code"].count))
        return reply


def _pause(failure: RequestFailed, usual: float) -> float | None:
    pause = failure.trouble.retry_after or usual
    may_pass = failure.trouble.kind in (AgentErrorKind.LIMIT, AgentErrorKind.OVERLOAD)
    return pause if may_pass and pause <= _BACKOFF.maximum else None


def _refusal(response: httpx.Response) -> Trouble:
    detail = decode(response.content)["error"]
    reason = detail["message"].text or detail.text or response.text
    wait = response.headers.get("Retry-After", "")
    trouble = reported(f"HTTP {response.status_code}: {reason}", response.status_code)
    return replace(trouble, retry_after=float(wait) if wait.isdecimal() else trouble.retry_after)
