"""The output of `opencode run --format json`, which has no final event."""

from collections.abc import Iterator
from dataclasses import replace

from bernstein.adapters.contract import AgentEvent, Began, Result, Text, Trouble, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.usage import Usage

_REJECTIONS = ("The user rejected permission", "The user has specified a rule")
_KIND_OF_ERROR = {
    "ProviderAuthError": AgentErrorKind.LOGIN,
    "ContextOverflowError": AgentErrorKind.CONTEXT_FULL,
    "ContentFilterError": AgentErrorKind.REFUSED,
}


class OpenCodeParser(JsonLinesParser):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._permission_fix = f"Allow it under `permission` in {name}.json."
        self._began = False
        self._usage = Usage()
        self._answer = ""
        self._stopped = False
        self._overflow: Trouble | None = None

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        part = event["part"]
        if not self._began and event["sessionID"].text:
            self._began = True
            yield Began(event["sessionID"].text)
        match event["type"].text:
            case "text":
                self._answer = part["text"].text
                yield Text(self._answer)
            case "tool_use":
                state = part["state"]
                yield tool_call(part["tool"].text, state["input"])
                yield tool_result(state["output"].text or state["error"].text)
                if state["error"].text.startswith(_REJECTIONS):
                    yield denied([part["tool"].text], self._permission_fix)
            case "step_finish":
                self._stopped = part["reason"].text == "stop"
                self._usage += _step_usage(part)
                yield Used(self._usage)
            case "error":
                self._stopped = False
                trouble = _trouble(event["error"])
                self._overflow = trouble if trouble.kind is AgentErrorKind.CONTEXT_FULL else None
                yield trouble

    def finish(self, code: int) -> Iterator[AgentEvent]:
        if code == 0 and self._stopped:
            yield Result(self._answer)
        elif self._stopped and self._overflow:  # It compacted and went on, but exits 1 after any error.
            yield self._overflow


def _trouble(error: Fields) -> Trouble:
    name, data = error["name"].text, error["data"]
    trouble = reported(data["message"].text or name, data["statusCode"].count)
    header = data["responseHeaders"]["retry-after"].text
    wait = float(header) if header.isdecimal() and len(header) < 9 else trouble.retry_after
    return replace(trouble, kind=_KIND_OF_ERROR.get(name, trouble.kind), retry_after=wait)


def _step_usage(step: Fields) -> Usage:
    tokens = step["tokens"]
    return Usage(
        tokens["input"].count,
        tokens["output"].count + tokens["reasoning"].count,
        tokens["cache"]["read"].count,
        tokens["cache"]["write"].count,
        step["cost"].number or None,  # it says 0 for a model whose price it does not know
    )
