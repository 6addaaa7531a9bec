"""The output of `codex exec --json`, and the lines of its session log, which alone name the model."""

import math
import re
from collections.abc import Iterator

from bernstein.adapters.contract import AgentEvent, Began, Result, Text, Trouble, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_inclusive, since
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.usage import Usage

_REFUSAL = re.compile(r" ERROR codex_core::tools::router: error=(.*(?:rejected|blocked).*)")
_PERMISSION_FIX = "Change `sandbox_workspace_write` in Codex's config.toml, or its rules and hooks."


class CodexParser(JsonLinesParser):
    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self._earlier = earlier
        self._answer = ""
        self._counted: float = earlier.tokens

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        item = event["item"]
        match event["type"].text, item["type"].text:
            case "thread.started", _:
                yield Began(event["thread_id"].text or None)
            case "item.started", "command_execution":
                yield tool_call("shell", item["command"], item["command"].text)
            case "item.started", "mcp_tool_call":
                yield tool_call(item["tool"].text, item["arguments"])
            case "item.completed", "command_execution" | "mcp_tool_call":
                yield tool_result(
                    item["aggregated_output"].text or item["result"]["content"].prose, ran=not item["error"]
                )
            case "item.completed", "file_change":
                # The event omits the patch. Its id keeps different edits of one file from looking alike.
                yield tool_call("apply_patch", item, ", ".join(c["path"].text for c in item["changes"].each))
                yield tool_result(item["status"].text)
            case "item.completed", "agent_message":
                self._answer = item["text"].text
                yield Text(self._answer)
            case "turn.completed", _:
                self._counted = math.inf
                yield Used(since(_tokens(event["usage"]), self._earlier))
                yield Result(self._answer)
            case "turn.failed", _:
                yield reported(event["error"]["message"].text)
            case "turn_context", _:
                yield Began(model=event["payload"]["model"].text or None)
            case "event_msg", _:
                total = _tokens(event["payload"]["info"]["total_token_usage"])
                if total.tokens > self._counted:  # The log begins with the conversation's earlier turns.
                    self._counted = total.tokens
                    yield Used(since(total, self._earlier))

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        if line.startswith("Error:") and "no rollout found" in line:
            yield Trouble(AgentErrorKind.CONVERSATION_LOST, line)
        elif line.startswith("Error:"):
            yield reported(line)
        elif refusal := _REFUSAL.search(line):  # no event tells of these
            yield Trouble(AgentErrorKind.PERMISSION_DENIED, f"{refusal[1][:500]}. {_PERMISSION_FIX}")


def _tokens(usage: Fields) -> Usage:
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return from_inclusive(*(usage[name].count for name in names))
