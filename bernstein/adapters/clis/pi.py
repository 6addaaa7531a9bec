"""pi. It has no permission system, and exits 0 after an error."""

from collections.abc import Iterator

from bernstein.adapters.commands import effort, option
from bernstein.adapters.contract import (
    AgentEvent,
    Began,
    Capabilities,
    Command,
    Compacting,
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
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import Usage


class Pi:
    profile = Profile(
        name="pi",
        binary="pi",
        provider="pi",
        verified="live",
        reports="known_cost",
        streams="known_cost",
        install="npm install -g @mariozechner/pi-coding-agent",
        capabilities=Capabilities("json", effort=True, read_only=True, agents_md=True),
        variables=("PI_*", *ANY_PROVIDER),
        login="run `pi` once and use /login",
    )

    def command(self, launch: Launch) -> Command:
        argv = (
            *("pi", "--print", "--mode", "json", "--no-session"),
            *option("--model", launch.model),
            *option("--thinking", effort(launch, "xhigh")),
            *option("--tools", launch.read_only and "read,grep,find,ls"),
        )
        return Command(argv)

    def parser(self, earlier: Usage) -> Parser:
        return PiParser()


class PiParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._usage = Usage()
        self._answer: str | None = None

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text:
            case "session":
                yield Began(event["id"].text or None)
            case "tool_execution_start":
                yield tool_call(event["toolName"].text, event["args"])
            case "tool_execution_end":
                yield tool_result(event["result"]["content"].prose)
            case "compaction_start":
                yield Compacting()
            case "message_end" if event["message"]["role"].text == "assistant":
                yield from self._reply(event["message"])

    def finish(self, code: int) -> Iterator[AgentEvent]:
        """Not at `agent_end`, which also comes before each retry."""
        if code == 0 and self._answer is not None:
            yield Result(self._answer)

    def _reply(self, message: Fields) -> Iterator[AgentEvent]:
        usage, text = message["usage"], message["content"].prose
        counts = [usage[name].count for name in ("input", "output", "cacheRead", "cacheWrite")]
        self._usage += Usage(*counts) + Usage(cost_usd=usage["cost"]["total"].number or None)
        yield Used(self._usage)
        if text:
            yield Text(text)
        self._answer = text if message["stopReason"].text == "stop" else None
        if message["stopReason"].text == "error":
            yield reported(message["errorMessage"].text)


ADAPTER = Pi()
