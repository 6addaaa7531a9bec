"""Qwen Code. Its events look like Claude Code's, but it counts tokens and reports errors differently."""

from collections.abc import Iterator

import orjson

from bernstein.adapters.commands import option, variable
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
    Used,
)
from bernstein.adapters.mcp import server_variables
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import content
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.core.agent_reports import Usage

_WORK_ELSEWHERE_OR_LATER = "enter_worktree,cron_create,loop_wakeup"
_CHANGES = "edit,write_file,notebook_edit,run_shell_command"


class Qwen:
    profile = Profile(
        name="qwen",
        binary="qwen",
        provider="qwen",
        verified="live",
        reports="tokens",
        streams="tokens",
        install="npm install -g @qwen-code/qwen-code",
        interactive=Interactive(("--resume", "{conversation}"), same_folder=True),
        capabilities=Capabilities("json", mcp=True, read_only=True, base_url=True, agents_md=True),
        variables=("QWEN_*", "DASHSCOPE_API_KEY", "OPENAI_*"),
        key_variable="OPENAI_API_KEY",
        login="run `qwen` once and use /auth",
    )

    def command(self, launch: Launch) -> Command:
        allowed = [f"mcp__{name}" for name in launch.mcp_servers]
        if launch.read_only:
            mode, excluded = "default", f"{_WORK_ELSEWHERE_OR_LATER},{_CHANGES}"
        else:
            mode, excluded, allowed = "auto-edit", _WORK_ELSEWHERE_OR_LATER, ["run_shell_command", *allowed]
        argv = (
            *("qwen", "--output-format", "stream-json", "--approval-mode", mode),
            *("--exclude-tools", excluded),
            *option("--allowed-tools", ",".join(allowed)),
            *option("--model", launch.model),
            *option("--auth-type", launch.base_url and "openai"),
            *option("--mcp-config", launch.mcp_servers and launch.scratch / "mcp.json"),
        )
        servers = {
            name: {"httpUrl": server.url} if server.url else {"command": server.command, "args": server.args}
            for name, server in launch.mcp_servers.items()
        }
        files = {"mcp.json": orjson.dumps({"mcpServers": servers}).decode()}
        environment = server_variables(launch) | variable("OPENAI_BASE_URL", launch.base_url)
        return Command(argv, environment=environment, files=files)

    def parser(self, earlier: Usage) -> Parser:
        return QwenParser()


class QwenParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._streamed = Usage()

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text:
            case "system" if event["subtype"].text == "init":
                yield Began(event["session_id"].text or None, event["model"].text or None)
            case "assistant":
                yield from content(event["message"])
                self._streamed += _tokens(event["message"]["usage"])
                yield Used(self._streamed)
            case "user":
                yield from content(event["message"], with_text=False)
            case "result":
                total = _tokens(event["usage"])
                yield Used(total if total.tokens else self._streamed)
                if event["is_error"] or event["subtype"].text != "success":
                    yield reported(event["error"]["message"].text)
                    return
                if tools := [denial["tool_name"].text for denial in event["permission_denials"].each]:
                    yield denied(tools, "Change `permissions` in Qwen Code's settings.json.")
                yield Result(event["result"].text)


def _tokens(usage: Fields) -> Usage:
    return from_inclusive(
        usage["input_tokens"].count, usage["output_tokens"].count, usage["cache_read_input_tokens"].count
    )


ADAPTER = Qwen()
