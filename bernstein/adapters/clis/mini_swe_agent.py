"""mini-swe-agent. Its screen is for people, so the outcome is read from the trajectory that it saves."""

import re
from collections.abc import Iterable, Iterator

import yaml

from bernstein.adapters.commands import option, required_model, then_print, variable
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
from bernstein.adapters.parsing.text import readable
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_chat_completion
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import Usage


class MiniSweAgent:
    profile = Profile(
        name="mini-swe-agent",
        binary="mini",
        provider="mini-swe-agent",
        verified="live",
        reports="known_cost",
        streams="nothing",
        install="uv tool install mini-swe-agent",
        capabilities=Capabilities(base_url=True),
        variables=("MSWEA_*", *ANY_PROVIDER),
        key_variable="OPENAI_API_KEY",
        login="mini-extra config setup",
    )

    def command(self, launch: Launch) -> Command:
        model = launch.model
        if launch.base_url:
            model = "openai/" + required_model(launch, "mini-swe-agent").removeprefix("openai/")
        trajectory = launch.scratch / "trajectory.json"
        argv = (
            *("mini", "--yolo", "--exit-immediately", "--output", str(trajectory)),
            *("--cost-limit", "0"),  # at its own limit it would stop to ask for a new one
            *("--config", "mini.yaml", "--config", str(launch.scratch / "task.yaml")),
            *option("--model", model),
        )
        environment = {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",  # or a model without a known price is fatal
            "MSWEA_SILENT_STARTUP": "1",
            **variable("OPENAI_API_BASE", launch.base_url),
        }
        task = yaml.safe_dump({"run": {"task": launch.prompt}})
        return Command(then_print(argv, trajectory), False, environment, {"task.yaml": task})

    def parser(self, earlier: Usage) -> Parser:
        return MiniParser()


class MiniParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._trajectory = Fields(None)

    def stdout(self, line: bytes) -> Iterable[AgentEvent]:
        if re.match(rb'\{\s*"info":', line):
            return super().stdout(line)
        return [Text(readable(line))] if line.strip() else []

    def read(self, event: Fields) -> Iterable[AgentEvent]:
        self._trajectory = event  # the last one counts, since the agent can print such a line too
        return ()

    def finish(self, code: int) -> Iterator[AgentEvent]:
        info, messages = self._trajectory["info"], self._trajectory["messages"].each
        if not messages:
            return
        total = Usage(cost_usd=info["model_stats"]["instance_cost"].number or None)
        for message in messages:
            total += from_chat_completion(message["extra"]["response"]["usage"])
        yield Used(total)
        if code == 0 and info["exit_status"].text == "Submitted":
            yield Result(info["submission"].text.strip())
        elif info["exit_status"].text:
            yield reported(f"{info['exit_status'].text}: {messages[-1]['content'].prose}")


ADAPTER = MiniSweAgent()
