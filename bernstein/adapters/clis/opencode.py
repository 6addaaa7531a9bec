"""OpenCode, and Kilo, which is a fork of it."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from bernstein.adapters.commands import effort, option, required_model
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
from bernstein.adapters.mcp import server_environment
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import AgentErrorKind, Usage

_REJECTIONS = ("The user rejected permission", "The user has specified a rule")
_KIND_OF_ERROR = {
    "ProviderAuthError": AgentErrorKind.LOGIN,
    "ContextOverflowError": AgentErrorKind.CONTEXT_FULL,
    "ContentFilterError": AgentErrorKind.REFUSED,
}


class OpenCodeParser(JsonLinesParser):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._permission_fix = f"Allow it under `permission` in {name}.json."
        self._began = False
        self._usage = Usage()
        self._answer = ""
        self._stopped = False
        self._overflow: Trouble | None = None

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        part = event["part"]
        if not self._began and event["sessionID"].text:
            self._began = True
            yield Began(event["sessionID"].text)
        match event["type"].text:
            case "text":
                self._answer = part["text"].text
                yield Text(self._answer)
            case "tool_use":
                state = part["state"]
                yield tool_call(part["tool"].text, state["input"])
                yield tool_result(state["output"].text or state["error"].text)
                if state["error"].text.startswith(_REJECTIONS):
                    yield denied([part["tool"].text], self._permission_fix)
            case "step_finish":
                self._stopped = part["reason"].text == "stop"
                self._usage += _step_usage(part)
                yield Used(self._usage)
            case "error":
                self._stopped = False
                trouble = _trouble(event["error"])
                self._overflow = trouble if trouble.kind is AgentErrorKind.CONTEXT_FULL else None
                yield trouble

    def finish(self, code: int) -> Iterator[AgentEvent]:
        if code == 0 and self._stopped:
            yield Result(self._answer)
        elif self._stopped and self._overflow:  # It compacted and went on, but exits 1 after any error.
            yield self._overflow


def _trouble(error: Fields) -> Trouble:
    name, data = error["name"].text, error["data"]
    trouble = reported(data["message"].text or name, data["statusCode"].count)
    header = data["responseHeaders"]["retry-after"].text
    wait = float(header) if header.isdecimal() and len(header) < 9 else trouble.retry_after
    return replace(trouble, kind=_KIND_OF_ERROR.get(name, trouble.kind), retry_after=wait)


def _step_usage(step: Fields) -> Usage:
    tokens = step["tokens"]
    return Usage(
        tokens["input"].count,
        tokens["output"].count + tokens["reasoning"].count,
        tokens["cache"]["read"].count,
        tokens["cache"]["write"].count,
        step["cost"].number or None,  # it says 0 for a model whose price it does not know
    )


class OpenCode:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    def command(self, launch: Launch) -> Command:
        argv = (
            *(self.profile.binary, "run", "--format", "json"),
            *("--dir", str(launch.worktree)),
            *("--title", "Bernstein"),  # or it pays for a title, and does not report that
            *option("--model", _model(launch)),
            *option("--variant", effort(launch, "max")),
        )
        return Command(argv, environment=self.environment(launch))

    def parser(self, earlier: Usage) -> Parser:
        return OpenCodeParser(self.profile.name)

    def environment(self, launch: Launch) -> dict[str, str]:
        """Configuration that it lays over the user's own."""
        permission: dict[str, object] = {"external_directory": {f"{launch.signal_dir}/*": "allow"}}
        if launch.budgeted:  # Its output leaves out a subagent's steps, and so their cost.
            permission["task"] = "deny"
        config: dict[str, object] = {
            "autoupdate": False,
            "snapshot": False,  # Kilo would keep these as refs in the user's repository
            "mcp": _mcp_servers(launch),
            "experimental": {"continue_loop_on_deny": True},  # or one look outside the worktree ends the turn
            "permission": permission,
        }
        if launch.model:
            config["model"] = _model(launch)
        denied = {"edit": "deny", "bash": "deny", "task": "deny"} if launch.read_only else {}
        if launch.guarded:  # Only over ACP, which does not show a subagent's calls.
            asked = dict.fromkeys(("*", "bash", "edit", "read", "grep", "webfetch", "websearch"), "ask")
            config["permission"] = asked | {"external_directory": "allow", "task": "deny"} | denied
        elif denied:
            config["permission"] = denied
        if launch.base_url:
            options = {"baseURL": launch.base_url, "apiKey": "{env:OPENAI_API_KEY}"}
            models: dict[str, object] = {required_model(launch, self.profile.name): {}}
            provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
            config["provider"] = {"bernstein": provider}
        name = f"{self.profile.name.upper()}_CONFIG_CONTENT"
        users = decode(launch.environment.get(name, "")).value or {}
        if launch.guarded and isinstance(users, dict):  # A rule of theirs could spare a call the guard.
            users = {key: value for key, value in users.items() if key not in ("permission", "agent")}
        return {name: orjson.dumps(_laid_over(users, config)).decode()}


def _laid_over(under: object, over: object) -> object:
    """Of its permission rules the last match wins, so ours come last."""
    if isinstance(under, str) and isinstance(over, dict):  # `"ask"` is short for `{"*": "ask"}`
        under = {"*": under}
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    kept = {key: value for key, value in under.items() if key not in over}
    return kept | {key: _laid_over(under.get(key), value) for key, value in over.items()}


def _model(launch: Launch) -> str | None:
    return f"bernstein/{launch.model}" if launch.base_url else launch.model


def _mcp_servers(launch: Launch) -> dict[str, object]:
    return {
        name: {"type": "remote", "url": server.url}
        if server.url
        else {
            "type": "local",
            "command": [server.command, *server.args],
            "environment": server_environment(server, launch.environment),
        }
        for name, server in launch.mcp_servers.items()
    }


ADAPTER = OpenCode(
    Profile(
        name="opencode",
        binary="opencode",
        provider="opencode",
        verified="live",
        reports="known_cost",
        streams="known_cost",
        install="npm install -g opencode-ai",
        interactive=Interactive(("--session", "{conversation}"), same_folder=True),
        # No resume: it can hang on a conversation that began in another worktree.
        capabilities=Capabilities(
            "json", effort=True, mcp=True, read_only=True, base_url=True, agents_md=True
        ),
        variables=("OPENCODE_*", *ANY_PROVIDER),
        key_variable="OPENAI_API_KEY",
        login="opencode auth login",
    )
)
KILO = OpenCode(
    replace(
        ADAPTER.profile,
        name="kilo",
        binary="kilo",
        provider="kilo",
        install="npm install -g @kilocode/cli",
        variables=("KILO_*", *ANY_PROVIDER),
        login="kilo auth login",
    )
)
