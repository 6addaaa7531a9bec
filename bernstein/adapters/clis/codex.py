"""OpenAI's Codex CLI."""

import json
from collections.abc import Iterator

from bernstein.adapters.clis import accounts
from bernstein.adapters.clis.codex_events import CodexParser
from bernstein.adapters.commands import effort, option
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.hooks import hook_entries, hook_files
from bernstein.adapters.mcp import server_variables
from bernstein.core.usage import Usage


class Codex:
    profile = Profile(
        name="codex",
        binary="codex",
        provider="openai",
        verified="live",
        reports="tokens",
        streams="tokens",
        install="npm install -g @openai/codex",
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
