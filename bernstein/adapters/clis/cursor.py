"""Cursor's CLI. Its `text` output is silent until the end, which would look like a stall."""

import re
from collections.abc import Iterator

from bernstein.adapters.commands import option
from bernstein.adapters.contract import (
    AgentEvent,
    Began,
    Capabilities,
    Command,
    Interactive,
    Launch,
    Parser,
    Profile,
    Result,
    Text,
    Used,
)
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.core.agent_reports import AgentErrorKind, Usage

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_ERROR = re.compile(r"\w*Error: |Cannot use this model|(\w{1,2}: )?You've hit your")
_REFUSALS = ("rejected", "permissionDenied", "writePermissionDenied")


class Cursor:
    profile = Profile(
        name="cursor",
        binary="cursor-agent",
        provider="cursor",
        verified="docs",
        reports="tokens",
        streams="nothing",
        install="see cursor.com/cli",
        interactive=Interactive(("--resume", "{conversation}"), same_folder=True),
        capabilities=Capabilities("json", read_only=True),
        variables=("CURSOR_API_KEY", "CURSOR_CONFIG_DIR"),
        key_variable="CURSOR_API_KEY",
        login="cursor-agent login",
    )

    def command(self, launch: Launch) -> Command:
        mode = ("--mode", "ask") if launch.read_only else ("--force",)
        argv = ("cursor-agent", "--print", "--trust", *mode, "--output-format", "stream-json")
        return Command((*argv, *option("--model", launch.model)))

    def parser(self, earlier: Usage) -> Parser:
        return CursorParser()


class CursorParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._answer = ""
        self._ended = False

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text, event["subtype"].text:
            case "system", "init":  # Its `model` is a name for display, which no price list has.
                yield Began(event["session_id"].text or None)
            case "assistant", _ if text := event["message"]["content"].prose:
                self._answer = text
                yield Text(text)
            case "tool_call", "started":
                name, call = _tool(event["tool_call"])
                yield tool_call(name, call["args"] if call["args"] else call["arguments"])
            case "tool_call", "completed":
                name, call = _tool(event["tool_call"])
                done = call["result"]["success"] or call["result"]["failure"]
                yield tool_result(done["stdout"].text or done["content"].prose)
                if any(call["result"][refusal] for refusal in _REFUSALS):
                    yield denied([name], "Change `permissions` in Cursor's cli-config.json.")
            case "result", subtype:
                self._ended = True
                if event["usage"]:
                    yield Used(_tokens(event["usage"]))
                if event["is_error"] or subtype != "success":
                    yield reported(event["result"].text or subtype)
                else:  # `result` runs all its messages together.
                    yield Result(self._answer or event["result"].text)

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        """It reports a failure only on standard error."""
        if (
            not self._ended
            and _ERROR.match(line)
            and (trouble := reported(line)).kind is not AgentErrorKind.OTHER
        ):
            yield trouble


def _tool(wrapper: Fields) -> tuple[str, Fields]:
    """As in `{"shellToolCall": {...}}`."""
    names = wrapper.value if isinstance(wrapper.value, dict) else ()
    if name := next((name for name in names if name.endswith("ToolCall")), None):
        return name.removesuffix("ToolCall"), wrapper[name]
    return wrapper["function"]["name"].text or "tool", wrapper["function"]


def _tokens(usage: Fields) -> Usage:
    """Versions differ on whether input includes the cache. If it is the smaller, it cannot."""
    prompt, output, read, written = (usage[name].count for name in _COUNTS)
    return (Usage if prompt < read + written else from_inclusive)(prompt, output, read, written)


ADAPTER = Cursor()
