"""Messages in Anthropic's format, which several CLIs have copied from Claude Code."""

from collections.abc import Iterator

from bernstein.adapters.contract import AgentEvent, Text
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.core.usage import Usage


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
