"""Claude Code."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import orjson

from bernstein.adapters.clis import accounts
from bernstein.adapters.commands import effort, option, runner, variable
from bernstein.adapters.contract import (
    AgentEvent,
    Began,
    Capabilities,
    Command,
    Compacting,
    Interactive,
    Launch,
    Parser,
    Profile,
    Result,
    Trouble,
    Used,
)
from bernstein.adapters.hooks import hook_entries, hook_files
from bernstein.adapters.mcp import by_reference, usual_form
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import content, tokens
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.parsing.usage import since
from bernstein.adapters.providers import CLOUD_SETTINGS
from bernstein.core.agent_reports import AgentErrorKind, Usage

_MODEL_USAGE = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_NO_CONVERSATION = "No conversation found"
_OTHER_ACCOUNT = "--allow-account-switch"
"""Named in its refusal to resume under another login. Older versions reject the flag, so we start afresh."""
_LIMITS_ON_ONE_MODEL = ("seven_day_opus", "seven_day_sonnet")
_PERMISSION_FIX = (
    "Change `permissions` (allow, ask, deny) or the PreToolUse hooks in Claude Code's settings.json."
)


class ClaudeParser(JsonLinesParser):
    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self._earlier = earlier
        self._streamed = Usage()
        self._counted: set[str] = set()
        self._reset_at: float | None = None
        self._limit = AgentErrorKind.LIMIT

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                yield Began(event["session_id"].text or None, event["model"].text or None)
            case "system", "status" if event["status"].text == "compacting":
                yield Compacting()
            case "system", "api_retry":
                yield _retrying(event)
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                self._reset_at = limit["resetsAt"].number if limit["status"].text == "rejected" else None
                one_model = limit["rateLimitType"].text in _LIMITS_ON_ONE_MODEL
                self._limit = AgentErrorKind.MODEL_LIMIT if one_model else AgentErrorKind.LIMIT
            case "assistant", _:
                yield from content(event["message"])
                yield from self._count(event["message"])
            case "user", _:
                yield from content(event["message"], with_text=False)
            case "result", _:
                yield Used(self._total(event))
                yield from self._outcome(event)

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        if _cannot_resume(line):
            yield Trouble(AgentErrorKind.CONVERSATION_LOST, line)

    def _count(self, message: Fields) -> Iterator[Used]:
        """Each block of a reply is an event of its own, and repeats the reply's usage."""
        usage = tokens(message["usage"])
        if usage.tokens and message["id"].text not in self._counted:
            self._counted.add(message["id"].text)
            self._streamed += usage
            yield Used(self._streamed)

    def _total(self, result: Fields) -> Usage:
        """The cost covers the whole conversation. If it is below `earlier`, the count started again."""
        by_model = [  # also for the whole conversation, but unlike `usage` it includes subagents
            Usage(*(model[name].count for name in _MODEL_USAGE)) for model in result["modelUsage"].each
        ]
        usage = since(sum(by_model, Usage()), self._earlier) if by_model else tokens(result["usage"])
        cost, before = result["total_cost_usd"].number, self._earlier.cost_usd or 0
        if cost is not None and cost >= before:
            cost = round(cost - before, 9)
        return replace(usage if usage.tokens else self._streamed, cost_usd=cost)

    def _outcome(self, result: Fields) -> Iterator[AgentEvent]:
        text = result["result"].text
        if result["stop_reason"].text == "refusal":
            yield Trouble(AgentErrorKind.REFUSED, reported(text or "The model refused the task.").message)
        # A failed request has the subtype "success" too.
        elif result["is_error"] or result["subtype"].text != "success":
            yield self._failure(text or result["errors"].prose or result["subtype"].text, result)
        else:
            if denials := result["permission_denials"].each:
                yield denied([denial["tool_name"].text for denial in denials], _PERMISSION_FIX)
            yield Result(text)

    def _failure(self, message: str, result: Fields) -> Trouble:
        trouble = reported(message, result["api_error_status"].count)
        if _cannot_resume(message):
            return replace(trouble, kind=AgentErrorKind.CONVERSATION_LOST)
        if result["api_error"].text == "no_credential":
            return replace(trouble, kind=AgentErrorKind.LOGIN)
        if self._reset_at and trouble.kind in (AgentErrorKind.LIMIT, AgentErrorKind.OTHER):
            return replace(trouble, kind=self._limit, reset_at=self._reset_at)
        return (
            replace(trouble, reset_at=self._reset_at)
            if trouble.kind is AgentErrorKind.MODEL_LIMIT
            else trouble
        )


def _cannot_resume(message: str) -> bool:
    return message.startswith(_NO_CONVERSATION) or _OTHER_ACCOUNT in message


def _retrying(event: Fields) -> Trouble:
    status = event["error_status"].count
    trouble = reported(f"API error {status or 'without a response'}: {event['error'].text}", status or 503)
    # The first retry of a 401 may carry a refreshed token. The others only take minutes.
    return replace(trouble, fatal=trouble.kind == AgentErrorKind.LOGIN and event["attempt"].count > 1)


_WORK_ELSEWHERE_OR_LATER = "EnterWorktree,CronCreate,ScheduleWakeup,Monitor,Workflow"
# Whether it reads AGENTS.md depends on its version, its settings and the folders above. So the prompt carries that.
_ONLY_CLAUDE_MD = {
    "pluginConfigs": {
        name: {"options": {"instructionFiles": "claude-md"}}
        for name in ("cc-plugin-agents-md@builtin", "agents-md@builtin")
    }
}


class Claude:
    profile = Profile(
        name="claude",
        binary="claude",
        provider="anthropic",
        verified="live",
        reports="cost",
        streams="tokens",
        install="npm install -g @anthropic-ai/claude-code",
        interactive=Interactive(("--resume", "{conversation}")),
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
        instruction_files=("CLAUDE.md", ".claude/CLAUDE.md"),
    )

    def command(self, launch: Launch) -> Command:
        files = {
            "settings.json": orjson.dumps(_settings(launch) | _ONLY_CLAUDE_MD).decode(),
            **hook_files(launch),
        }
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
