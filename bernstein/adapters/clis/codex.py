"""OpenAI's Codex CLI."""

import json
import math
import re
from collections.abc import Iterator

from bernstein.adapters.clis import accounts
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
    Trouble,
    Used,
)
from bernstein.adapters.hooks import hook_entries, hook_files
from bernstein.adapters.mcp import server_variables
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_inclusive, since
from bernstein.core.agent_reports import AgentErrorKind, Usage

_REFUSAL = re.compile(r" ERROR codex_core::tools::router: error=(.*(?:rejected|blocked).*)")
_PERMISSION_FIX = "Change `sandbox_workspace_write` in Codex's config.toml, or its rules and hooks."


class CodexParser(JsonLinesParser):
    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self._earlier = earlier
        self._answer = ""
        self._counted: float = earlier.tokens

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        item = event["item"]
        match event["type"].text, item["type"].text:
            case "thread.started", _:
                yield Began(event["thread_id"].text or None)
            case "item.started", "command_execution":
                yield tool_call("shell", item["command"], item["command"].text)
            case "item.started", "mcp_tool_call":
                yield tool_call(item["tool"].text, item["arguments"])
            case "item.completed", "command_execution" | "mcp_tool_call":
                yield tool_result(
                    item["aggregated_output"].text or item["result"]["content"].prose, ran=not item["error"]
                )
            case "item.completed", "file_change":
                # The event omits the patch. Its id keeps different edits of one file from looking alike.
                yield tool_call("apply_patch", item, ", ".join(c["path"].text for c in item["changes"].each))
                yield tool_result(item["status"].text)
            case "item.completed", "agent_message":
                self._answer = item["text"].text
                yield Text(self._answer)
            case "turn.completed", _:
                self._counted = math.inf
                yield Used(since(_tokens(event["usage"]), self._earlier))
                yield Result(self._answer)
            case "turn.failed", _:
                yield reported(event["error"]["message"].text)
            case "turn_context", _:
                yield Began(model=event["payload"]["model"].text or None)
            case "event_msg", _:
                total = _tokens(event["payload"]["info"]["total_token_usage"])
                if total.tokens > self._counted:  # The log begins with the conversation's earlier turns.
                    self._counted = total.tokens
                    yield Used(since(total, self._earlier))

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        if line.startswith("Error:") and "no rollout found" in line:
            yield Trouble(AgentErrorKind.CONVERSATION_LOST, line)
        elif line.startswith("Error:"):
            yield reported(line)
        elif refusal := _REFUSAL.search(line):  # no event tells of these
            yield Trouble(AgentErrorKind.PERMISSION_DENIED, f"{refusal[1][:500]}. {_PERMISSION_FIX}")


def _tokens(usage: Fields) -> Usage:
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return from_inclusive(*(usage[name].count for name in names))


class Codex:
    profile = Profile(
        name="codex",
        binary="codex",
        provider="openai",
        verified="live",
        reports="tokens",
        streams="tokens",
        install="npm install -g @openai/codex",
        interactive=Interactive(("resume", "--cd", ".", "{conversation}")),
        capabilities=Capabilities(
            "json",
            resume=True,
            effort=True,
            mcp=True,
            read_only=True,
            base_url=True,
            approvals=True,
            agents_md=True,
        ),
        variables=("CODEX_API_KEY", "CODEX_HOME", "OPENAI_*"),
        key_variable="CODEX_API_KEY",
        login="codex login",
        account=accounts.codex,
    )

    def command(self, launch: Launch) -> Command:
        sandbox = (
            ("--sandbox", "read-only")
            if launch.read_only
            else ("--sandbox", "workspace-write", "--add-dir", str(launch.signal_dir))
        )
        if launch.sandboxed:  # Its own needs a user namespace, which ours need not allow.
            sandbox = ("--sandbox", "danger-full-access")
        argv = (
            *("codex", "exec", "--json", "--skip-git-repo-check", *sandbox),
            *("--cd", str(launch.worktree)),  # or a resumed conversation edits the worktree where it began
            *(["--dangerously-bypass-hook-trust"] if launch.guarded else []),  # or ours is skipped in silence
            *option("--model", launch.model),
            *(part for key, value in _settings(launch) for part in ("-c", f"{key}={_toml(value)}")),
            *option("resume", launch.conversation),
            "-",
        )
        return Command(argv, environment=server_variables(launch), files=hook_files(launch))

    def parser(self, earlier: Usage) -> Parser:
        return CodexParser(earlier)


def _settings(launch: Launch) -> Iterator[tuple[str, object]]:
    yield "approval_policy", "never"
    yield "project_doc_max_bytes", 400_000  # or it cuts AGENTS.md short at 32 KiB
    if launch.guarded:
        yield "features.hooks", True
        yield "hooks.PreToolUse", hook_entries(launch, "codex")
        yield "web_search", "disabled"  # It runs at the provider, where no hook sees it.
    if launch.effort:
        yield "model_reasoning_effort", effort(launch, "xhigh")
    if launch.base_url:
        yield "model_provider", "bernstein"
        yield "model_providers.bernstein.name", "bernstein"
        yield "model_providers.bernstein.base_url", launch.base_url
        if keys := [name for name in ("CODEX_API_KEY", "OPENAI_API_KEY") if launch.environment.get(name)]:
            yield "model_providers.bernstein.env_key", keys[0]
    if launch.mcp_servers:
        yield "mcp_optional_startup_grace_ms", 30_000  # or it begins without a server that is slow to start
    for name, server in launch.mcp_servers.items():
        yield f"mcp_servers.{name}.default_tools_approval_mode", "approve"
        if server.url:
            yield f"mcp_servers.{name}.url", server.url
        else:
            yield f"mcp_servers.{name}.command", server.command
            yield f"mcp_servers.{name}.args", server.args
            yield f"mcp_servers.{name}.env_vars", list(server.env)


def _toml(value: object) -> str:
    """All but tables are spelt in TOML as in JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


ADAPTER = Codex()
