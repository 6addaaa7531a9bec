"""Tool calls and their results, cut down to what a person and the loop detector need."""

import hashlib

import orjson

from bernstein.adapters.contract import ToolCall, ToolResult
from bernstein.adapters.parsing.fields import Fields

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
