"""Cline. It exits 0 when it is terminated."""

from collections.abc import Iterator
from dataclasses import replace

from bernstein.adapters.commands import effort, option
from bernstein.adapters.contract import (
    AgentEvent,
    Capabilities,
    Command,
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
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import Usage

_COUNTS = ("totalInputTokens", "totalOutputTokens", "totalCacheReadTokens", "totalCacheWriteTokens")


class Cline:
    profile = Profile(
        name="cline",
        binary="cline",
        provider="cline",
        verified="live",
        reports="known_cost",
        streams="known_cost",
        install="npm install -g cline",
        # No model: --model would be saved as the user's default.
        capabilities=Capabilities("json", model=False, effort=True, agents_md=True),
        variables=("CLINE_*", *ANY_PROVIDER),
        login="cline auth",
    )

    def command(self, launch: Launch) -> Command:
        argv = (
            *("cline", "--json", "--auto-approve", "true"),
            *option("--thinking", effort(launch, "xhigh")),
            "Carry out this task.",  # it appends standard input
        )
        return Command(argv)

    def parser(self, earlier: Usage) -> Parser:
        return ClineParser()


class ClineParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._summary = ""

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        step = event["event"]
        match step["type"].text or event["type"].text, step["contentType"].text:
            case "usage", _:
                usage = from_inclusive(*(step[name].count for name in _COUNTS))
                yield Used(replace(usage, cost_usd=step["totalCost"].number or None))
            case "content_start", "tool":
                if step["toolName"].text == "submit_and_exit":
                    self._summary = step["input"]["summary"].text
                yield tool_call(step["toolName"].text, step["input"])
            case "content_end", "tool":
                output = step["output"]
                results = "\n".join(part["result"].text for part in output.each)
                yield tool_result(output.text or output["result"].text or results)
            case "content_end", "text":
                yield Text(step["text"].text)
            case "run_result", _ if event["finishReason"].text == "completed":
                yield Result(self._summary or event["text"].text)
            case "run_result", _ if event["finishReason"].text != "aborted":
                yield reported(event["text"].text)


ADAPTER = Cline()
