"""Tool calls and their results, cut down to what a person and the loop detector need."""

import hashlib
from collections.abc import Iterator

import orjson

from bernstein.adapters.contract import AgentEvent, Text, ToolCall, ToolResult
from bernstein.adapters.parsing.fields import Fields
from bernstein.core.agent_reports import Usage

_TELLING_ARGUMENTS = (
    *("command", "cmd", "commands"),
    *("file_path", "filePath", "filepath", "pattern", "path", "url", "query", "description"),
)
_DETAIL_LIMIT = 300
_RESULT_LIMIT = 4000


def tool_call(name: str, arguments: Fields, detail: str = "") -> ToolCall:
    detail = detail or next(filter(None, (arguments[key].prose for key in _TELLING_ARGUMENTS)), "")
    try:
        request = orjson.dumps([name, arguments.value], option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # orjson reads deeper nesting than it writes
        request = detail.encode()
    return ToolCall(name, detail[:_DETAIL_LIMIT], hashlib.blake2b(request, digest_size=12).hexdigest())


def tool_result(text: str, *, ran: bool = True) -> ToolResult:
    return ToolResult(text[-_RESULT_LIMIT:], ran)


def content(message: Fields, *, with_text: bool = True) -> Iterator[AgentEvent]:
    for block in message["content"].each:
        match block["type"].text:
            case "text" if with_text and block["text"].text:
                yield Text(block["text"].text)
            case "tool_use":
                yield tool_call(block["name"].text, block["input"])
            case "tool_result":
                text = block["content"].prose
                yield tool_result(text, ran=not block["is_error"] or text.startswith("Exit code"))


def tokens(usage: Fields) -> Usage:
    return Usage(
        usage["input_tokens"].count,
        usage["output_tokens"].count,
        usage["cache_read_input_tokens"].count,
        usage["cache_creation_input_tokens"].count,
    )
