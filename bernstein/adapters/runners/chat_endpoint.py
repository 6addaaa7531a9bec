"""A client for an OpenAI-compatible chat completions endpoint."""

import json
import time
from dataclasses import replace
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from bernstein.adapters.contract import Trouble
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.troubles import reported
from bernstein.core.agent_errors import AgentErrorKind

_PAUSES = (0.5, 2.0)
"""Before each retry. A longer outage is the orchestrator's to wait out."""
_REPLY_SECONDS = 1800


class RequestFailed(Exception):
    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class ChatEndpoint:
    def __init__(self, base_url: str, key: str | None) -> None:
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._key = key

    def complete(self, request: dict[str, object]) -> Fields:
        for pause in _PAUSES:
            try:
                return self._post(request)
            except RequestFailed as failure:
                passing = failure.trouble.kind in (AgentErrorKind.LIMIT, AgentErrorKind.OVERLOAD)
                if not passing or (failure.trouble.retry_after or 0) > max(_PAUSES):
                    raise
                time.sleep(failure.trouble.retry_after or pause)
        return self._post(request)

    def _post(self, body: dict[str, object]) -> Fields:
        request = Request(self._url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            with urlopen(request, timeout=_REPLY_SECONDS) as response:
                reply = decode(response.read())
        except HTTPError as error:
            raise RequestFailed(_refusal(error)) from error
        except (OSError, HTTPException) as error:
            raise RequestFailed(
                Trouble(AgentErrorKind.OVERLOAD, f"Cannot reach {self._url}: {error}")
            ) from error
        if not reply["choices"].each:
            reason = reply["error"]["message"].text or f"{self._url} did not answer with a chat completion."
            raise RequestFailed(reported(reason, reply["error"]["code"].count))
        return reply


def _refusal(error: HTTPError) -> Trouble:
    body = error.read()
    detail = decode(body)["error"]
    reason = detail["message"].text or detail.text or body.decode(errors="replace")
    wait = error.headers.get("Retry-After", "")
    trouble = reported(f"HTTP {error.code}: {reason}", error.code)
    return replace(trouble, retry_after=float(wait) if wait.isdecimal() else trouble.retry_after)
