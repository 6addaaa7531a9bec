"""Claude Code."""

import shlex

import orjson

from bernstein.adapters.clis import accounts
from bernstein.adapters.clis.claude_events import ClaudeParser
from bernstein.adapters.commands import effort, option, runner, variable
from bernstein.adapters.contract import Capabilities, Command, Launch, Parser, Profile
from bernstein.adapters.hooks import hook_entries, hook_files
from bernstein.adapters.mcp import by_reference, usual_form
from bernstein.adapters.providers import CLOUD_SETTINGS
from bernstein.core.usage import Usage

_WORK_ELSEWHERE_OR_LATER = "EnterWorktree,CronCreate,ScheduleWakeup,Monitor,Workflow"


class Claude:
    profile = Profile(
        name="claude",
        binary="claude",
        provider="anthropic",
        verified="live",
        reports="cost",
        streams="tokens",
        install="npm install -g @anthropic-ai/claude-code",
        capabilities=Capabilities(
            "json",
            resume=True,
            effort=True,
            mcp=True,
            steering=True,
            read_only=True,
            base_url=True,
            approvals=True,
        ),
        # Not all of CLAUDE_CODE_*: some of those tie a process to the session that started Bernstein.
        variables=(
            *("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "DISABLE_TELEMETRY"),
            *("CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*", "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_DISABLE_*"),
            *(
                "CLAUDE_CODE_CLIENT_CERT",
                "CLAUDE_CODE_CLIENT_KEY*",
                "CLAUDE_CODE_CERT_STORE",
                "API_TIMEOUT_MS",
            ),
            *("CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "MAX_THINKING_TOKENS"),
            *("DISABLE_PROMPT_CACHING*", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER", *CLOUD_SETTINGS),
        ),
        key_variable="ANTHROPIC_API_KEY",
        login="claude auth login",
        account=accounts.claude,
        tiers=("haiku", "sonnet", "opus"),
    )

    def command(self, launch: Launch) -> Command:
        files = {"settings.json": orjson.dumps(_settings(launch)).decode(), **hook_files(launch)}
        argv = [
            *("claude", "-p", "--output-format", "stream-json", "--verbose"),
            *option("--model", launch.model),
            *option("--effort", effort(launch, "max")),
            *option("--resume", launch.conversation),
            *_permissions(launch),
            *("--settings", str(launch.scratch / "settings.json")),
        ]
        servers, environment = by_reference(launch)
        if servers:
            entries = {name: usual_form(server) for name, server in servers.items()}
            files["mcp.json"] = orjson.dumps({"mcpServers": entries}).decode()
            argv += ["--mcp-config", str(launch.scratch / "mcp.json"), "--strict-mcp-config"]
        environment |= {
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # or a result can come while work goes on
            **variable("ANTHROPIC_BASE_URL", launch.base_url),
        }
        return Command(tuple(argv), environment=environment, files=files)

    def parser(self, earlier: Usage) -> Parser:
        return ClaudeParser(earlier)


def _permissions(launch: Launch) -> list[str]:
    """Not `bypassPermissions`: root may not use it, and it allows more than the job needs."""
    servers = [f"mcp__{name}" for name in launch.mcp_servers]
    if launch.read_only:
        allowed = ",".join(["Read", "Grep", "Glob", *servers])
        return ["--permission-mode", "dontAsk", "--tools=Read,Grep,Glob", f"--allowedTools={allowed}"]
    # Under a guard it is our hook that allows each call.
    return [
        *(
            "--permission-mode",
            "dontAsk" if launch.guarded else "acceptEdits",
            f"--add-dir={launch.signal_dir}",
        ),
        *([] if launch.guarded else ["--allowedTools=" + ",".join(["Bash", *servers])]),
        f"--disallowedTools={_WORK_ELSEWHERE_OR_LATER}",
    ]


def _settings(launch: Launch) -> dict[str, object]:
    """The shell looks for a message after each tool call, so Python starts only when there is one."""
    deliver = shlex.join(runner("steering", str(launch.signal_dir)))
    command = f"[ ! -e {shlex.quote(str(launch.signal_dir / 'COMMAND'))} ] || {deliver}"
    hooks = {"PostToolUse": [{"hooks": [{"type": "command", "command": command}]}]}
    if launch.guarded:
        return {"hooks": {**hooks, "PreToolUse": hook_entries(launch, "claude")}, "disableAllHooks": False}
    return {"hooks": hooks}


ADAPTER = Claude()
