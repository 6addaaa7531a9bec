"""A minimal agent over any OpenAI-compatible endpoint: ask, run the tools that were called, ask again."""

import json
import os
from dataclasses import replace

import httpx

from bernstein.adapters.contract import Began, Result, Text, Trouble, Used
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_chat_completion
from bernstein.adapters.runners.spec import RunnerSpec, receive
from bernstein.adapters.runners.steering import take_message
from bernstein.adapters.runners.toolbox import INSTRUCTIONS, MAX_TURNS, Toolbox
from bernstein.adapters.runners.wire import emit
from bernstein.core.agent_reports import AgentErrorKind, Usage
from bernstein.http_client import client_options
from bernstein.retry import Retry
from bernstein.tls import RotatingContext, TlsError, TlsSource
from bernstein_supervisors import Backoff

_BACKOFF = Backoff(0.5, 2, factor=4)
"""A longer outage is the orchestrator's to wait out."""
_REPLY_SECONDS = 1800


class RequestFailed(Exception):
    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class ChatEndpoint:
    def __init__(self, base_url: str, key: str | None, tls: TlsSource | None = None) -> None:
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._key = key
        self._tls = RotatingContext(tls) if tls else None
        self._client = httpx.Client(**client_options(_REPLY_SECONDS, self._tls))

    def complete(self, request: dict[str, object]) -> Fields:
        return Retry(RequestFailed, _BACKOFF, tries=3, adjust=_pause).call_blocking(
            lambda: self._post(request)
        )

    def _post(self, body: dict[str, object]) -> Fields:
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self._key}"} if self._key else {}
        )
        try:
            if self._tls:
                self._tls.refresh()
            response = self._client.post(self._url, content=json.dumps(body), headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL, TlsError) as error:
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


class Conversation:
    def __init__(self, spec: RunnerSpec, prompt: str) -> None:
        self._spec = spec
        # Taken out of the environment, so that the model's commands do not inherit it.
        self._endpoint = ChatEndpoint(
            spec.base_url or "", os.environ.pop(spec.key_variable or "", None), spec.tls
        )
        self._toolbox = Toolbox(read_only=spec.read_only, guard=spec.signal_dir if spec.guarded else None)
        self._messages: list[object] = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": prompt},
        ]
        tools = [
            {"type": "function", "function": {"name": name, "description": purpose, "parameters": parameters}}
            for name, purpose, parameters in self._toolbox.schemas()
        ]
        self._request: dict[str, object] = {"model": spec.model, "messages": self._messages, "tools": tools}
        if spec.effort:
            self._request["reasoning_effort"] = spec.effort
        self._usage = Usage()

    def run(self) -> Result | Trouble:
        for _ in range(MAX_TURNS):
            choice = self._ask()
            message, ending = choice["message"], choice["finish_reason"].text
            if message["refusal"].text or ending == "content_filter":
                return Trouble(
                    AgentErrorKind.REFUSED, message["refusal"].text or "A content filter stopped it."
                )
            if ending == "length":
                return Trouble(
                    AgentErrorKind.CONTEXT_FULL, "The model ran out of tokens in the middle of a reply."
                )
            self._messages.append(message.value)
            if text := message["content"].prose:
                emit(Text(text))
            for call in message["tool_calls"].each:
                self._use_tool(call)
            if steering := take_message(self._spec.signal_dir):
                self._messages.append({"role": "user", "content": steering})
            elif not message["tool_calls"].each:
                return Result(text)
        return Trouble(AgentErrorKind.OTHER, f"The model had not finished after {MAX_TURNS} turns.")

    def _ask(self) -> Fields:
        try:
            reply = self._endpoint.complete(self._request)
        except RequestFailed as failure:
            reason = failure.trouble.message
            if (
                "tool" not in reason.lower()
                or failure.trouble.kind != AgentErrorKind.OTHER
                or self._usage.tokens
            ):
                raise
            if not self._spec.read_only:
                advice = f"`{self._spec.model}` cannot call tools, so it can only plan and review. {reason}"
                raise RequestFailed(Trouble(AgentErrorKind.UNKNOWN_MODEL, advice)) from failure
            del self._request["tools"], self._messages[0]
            reply = self._endpoint.complete(self._request)
        self._usage += from_chat_completion(reply["usage"])
        emit(Used(self._usage))
        return reply["choices"].each[0]

    def _use_tool(self, call: Fields) -> None:
        arguments = call["function"]["arguments"]  # a string by the protocol, an object from some servers
        output = self._toolbox.call(
            call["function"]["name"].text, arguments.text or json.dumps(arguments.value)
        )
        self._messages.append({"role": "tool", "tool_call_id": call["id"].text, "content": output})


def main() -> None:
    spec, prompt = receive()
    emit(Began(model=spec.model))
    try:
        emit(Conversation(spec, prompt).run())
    except RequestFailed as failure:
        emit(failure.trouble)
    except TlsError as error:
        emit(Trouble(AgentErrorKind.OTHER, str(error)))


if __name__ == "__main__":
    main()
