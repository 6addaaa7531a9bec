"""The common events as JSON lines: every runner prints them, and one parser reads them back."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict

from bernstein.adapters.contract import AgentEvent, Began, Result, Text, ToolCall, ToolResult, Trouble, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.core.agent_reports import AgentErrorKind, Usage

_KINDS = {kind.value: kind for kind in AgentErrorKind}


def emit(event: AgentEvent) -> None:
    sys.stdout.write(json.dumps({"event": type(event).__name__, **asdict(event)}) + "\n")
    sys.stdout.flush()


class RunnerParser(JsonLinesParser):
    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["event"].text:
            case "Began":
                yield Began(event["conversation"].text or None, event["model"].text or None)
            case "Text":
                yield Text(event["text"].text)
            case "ToolCall":
                yield ToolCall(event["name"].text, event["detail"].text, event["signature"].text)
            case "ToolResult":
                yield ToolResult(event["text"].text, event["ran"].value is not False)
            case "Used":
                yield Used(_usage(event["usage"]))
            case "Result":
                yield Result(event["text"].text)
            case "Trouble":
                kind = _KINDS.get(event["kind"].text, AgentErrorKind.OTHER)
                yield Trouble(kind, event["message"].text, retry_after=event["retry_after"].number)


def _usage(usage: Fields) -> Usage:
    return Usage(
        usage["input_tokens"].count,
        usage["output_tokens"].count,
        usage["cache_read_tokens"].count,
        usage["cache_write_tokens"].count,
        usage["cost_usd"].number,
    )
