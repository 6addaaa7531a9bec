"""Factory's Droid. It exits 0 when it is terminated."""

from collections.abc import Iterator

from bernstein.adapters.commands import effort, option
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
from bernstein.adapters.parsing.tools import tokens, tool_call, tool_result
from bernstein.adapters.parsing.troubles import reported
from bernstein.core.agent_reports import Usage


class Droid:
    profile = Profile(
        name="droid",
        binary="droid",
        provider="factory",
        verified="live",
        reports="tokens",
        streams="nothing",
        install="npm install -g droid",
        interactive=Interactive(("--resume", "{conversation}"), same_folder=True),
        capabilities=Capabilities("json", effort=True, agents_md=True),
        variables=("FACTORY_*",),
        key_variable="FACTORY_API_KEY",
        login="run `droid` once and use /login",
    )

    def command(self, launch: Launch) -> Command:
        argv = (
            *("droid", "exec", "--output-format", "stream-json"),
            *("--auto", "medium"),  # the lowest level that may build and test
            *option("--model", launch.model),
            *option("--reasoning-effort", effort(launch)),
        )
        return Command(argv)

    def parser(self, earlier: Usage) -> Parser:
        return DroidParser()


class DroidParser(JsonLinesParser):
    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text:
            case "system" if event["subtype"].text == "init":
                yield Began(event["session_id"].text or None, event["model"].text or None)
            case "message" if event["role"].text == "assistant":
                yield Text(event["text"].text)
            case "tool_call":
                yield tool_call(event["toolName"].text, event["parameters"])
            case "tool_result":
                yield tool_result(event["value"].prose)
            case "error" if event["message"].text != "Exec failed":  # that only follows the real error
                yield reported(event["message"].text)
            case "completion":
                yield Used(tokens(event["usage"]))
                yield Result(event["finalText"].text)


ADAPTER = Droid()
