"""The output of `opencode run --format json`, which has no final event."""

from collections.abc import Iterator

from bernstein.adapters.contract import AgentEvent, Began, Result, Text, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.core.usage import Usage

_REJECTIONS = ("The user rejected permission", "The user has specified a rule")


class OpenCodeParser(JsonLinesParser):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._permission_fix = f"Allow it under `permission` in {name}.json."
        self._began = False
        self._usage = Usage()
        self._answer = ""
        self._stopped = False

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
                error = event["error"]
                message = error["data"]["message"].text or error["name"].text
                yield reported(message, error["data"]["statusCode"].count)

    def finish(self, code: int) -> Iterator[AgentEvent]:
        if code == 0 and self._stopped:
            yield Result(self._answer)


def _step_usage(step: Fields) -> Usage:
    tokens = step["tokens"]
    return Usage(
        tokens["input"].count,
        tokens["output"].count + tokens["reasoning"].count,
        tokens["cache"]["read"].count,
        tokens["cache"]["write"].count,
        step["cost"].number or None,  # it says 0 for a model whose price it does not know
    )
