"""GitHub Copilot CLI."""

from collections.abc import Iterator

import orjson

from bernstein.adapters.clis import accounts
from bernstein.adapters.commands import effort, option, then_print, variable
from bernstein.adapters.contract import (
    AgentEvent,
    Began,
    Capabilities,
    Command,
    Launch,
    Parser,
    Profile,
    Result,
    Text,
    Used,
)
from bernstein.adapters.mcp import by_reference, usual_form
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.core.agent_reports import AgentErrorKind, Usage

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


class Copilot:
    profile = Profile(
        name="copilot",
        binary="copilot",
        provider="github",
        verified="live",
        reports="tokens",
        streams="nothing",
        install="npm install -g @github/copilot",
        capabilities=Capabilities(
            "json", effort=True, mcp=True, read_only=True, base_url=True, agents_md=True
        ),
        # Not GH_TOKEN: it could push. COPILOT_GITHUB_TOKEN is for a token made for Copilot alone.
        # GH_HOST keeps an enterprise with data residency off github.com.
        variables=("COPILOT_*", "GH_HOST"),
        key_variable="COPILOT_PROVIDER_API_KEY",
        login="copilot login",
        account=accounts.copilot,
    )

    def command(self, launch: Launch) -> Command:
        usage_file = launch.scratch / "usage.json"
        verdict = "--deny-tool" if launch.read_only else "--allow-tool"
        argv = (
            *("copilot", "--output-format", "json", "--no-ask-user", "--no-auto-update"),
            *(f"{verdict}=shell", f"{verdict}=write", "--add-dir", str(launch.signal_dir)),
            *(f"--allow-tool={name}" for name in launch.mcp_servers),
            *option("--additional-mcp-config", launch.mcp_servers and f"@{launch.scratch / 'mcp.json'}"),
            *option("--model", launch.model),
            *option("--reasoning-effort", effort(launch, "max")),
            *("--usage-output-file", str(usage_file)),
        )
        servers, variables = by_reference(launch)
        entries = {name: usual_form(server) | {"tools": ["*"]} for name, server in servers.items()}
        return Command(
            then_print(argv, usage_file),
            environment=variables | variable("COPILOT_PROVIDER_BASE_URL", launch.base_url),
            files={"mcp.json": orjson.dumps({"mcpServers": entries}).decode()},
        )

    def parser(self, earlier: Usage) -> Parser:
        return CopilotParser()


class CopilotParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._answer = ""
        self._tool = ""
        self._succeeded = False

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        data = event["data"]
        match event["type"].text:
            case "session.tools_updated":
                yield Began(model=data["model"].text or None)
            case "assistant.message" if data["content"].text:
                self._answer = data["content"].text
                yield Text(self._answer)
            case "tool.execution_start":
                self._tool = data["toolName"].text
                yield tool_call(self._tool, data["arguments"])
            case "tool.execution_complete":
                yield tool_result(data["result"]["content"].text or data["error"]["message"].text)
                if data["error"]["code"].text == "denied":
                    yield denied([self._tool], "See `copilot help permissions` for the setting.")
            case "session.error":
                yield reported(data["message"].text, data["statusCode"].count)
            case "result":
                self._succeeded = event["exitCode"].number == 0
            case "" if models := event["modelMetrics"].each:  # the usage file
                counts = (
                    from_inclusive(*(model["usage"][name].count for name in _COUNTS)) for model in models
                )
                yield Began(model=event["currentModel"].text or None)
                yield Used(sum(counts, Usage()))

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        """No event tells of what stops it before a session begins, such as having no login."""
        if line.startswith("Error:") and (trouble := reported(line)).kind is not AgentErrorKind.OTHER:
            yield trouble

    def finish(self, code: int) -> Iterator[AgentEvent]:
        """Not at its `result` event, because the usage is printed after that."""
        if self._succeeded:
            yield Result(self._answer)


ADAPTER = Copilot()
