"""Google's Gemini CLI."""

import inspect
import json
import re
from collections.abc import Iterator
from dataclasses import replace

from bernstein.adapters.clis import accounts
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
    Text,
    Trouble,
    Used,
)
from bernstein.adapters.hooks import PATIENCE, hook_entries, hook_files, python
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.json_lines import JsonLinesParser
from bernstein.adapters.parsing.text import ANSWER_LIMIT
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import denied, reported
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.core.agent_reports import AgentErrorKind, Usage

_RETRY = re.compile(r"Attempt \d+ failed with status (\d{3})\b")
_NO_QUOTA = re.compile(r"Quota exceeded for metric: .*\blimit: 0, model: [\w.-]+")
_NOT_LOGGED_IN = 41
_STATUS_OF_EXIT_CODE = {status % 256: status for status in (401, 403, 404, 429, 500, 503)}
_NOT_ALLOWED = ("policy_violation", "tool_not_registered")
_PERMISSION_FIX = "Change `tools.exclude` in Gemini's settings.json, or the rules in ~/.gemini/policies."


class GeminiParser(JsonLinesParser):
    def __init__(self) -> None:
        super().__init__()
        self._answer = ""
        self._error = ""
        self._tool = ""
        self._chooses = False
        self._hopeless: Trouble | None = None

    def read(self, event: Fields) -> Iterator[AgentEvent]:
        match event["type"].text:
            case "init":
                model = event["model"].text
                self._chooses = model.startswith("auto")
                yield Began(event["session_id"].text or None, None if self._chooses else model or None)
            case "message" if event["role"].text == "assistant":
                self._answer = (self._answer + event["content"].text)[-ANSWER_LIMIT:]
            case "tool_use":
                yield from self._said()
                self._answer, self._tool = "", event["tool_name"].text
                yield tool_call(self._tool, event["parameters"])
            case "tool_result":
                yield tool_result(
                    event["output"].text or event["error"]["message"].text,
                    ran=event["status"].text == "success",
                )
                if event["error"]["type"].text in _NOT_ALLOWED:
                    yield denied([self._tool], _PERMISSION_FIX)
            case "error":
                self._error = event["message"].text
            case "result":
                stats = event["stats"]
                if self._chooses and isinstance(models := stats["models"].value, dict) and models:
                    yield Began(
                        model=max(models, key=lambda name: stats["models"][name]["total_tokens"].count)
                    )
                prompt = stats["input_tokens"].count
                # Thinking is billed as output, but shows only in the total.
                output = max(stats["output_tokens"].count, stats["total_tokens"].count - prompt)
                yield Used(from_inclusive(prompt, output, stats["cached"].count))
                yield from self._said()
                if event["status"].text == "success":
                    yield Result(self._answer)
                elif event["error"]["type"].text != "FatalCancellationError":  # its answer to SIGTERM
                    self._error = event["error"]["message"].text or self._error
                    yield self._trouble(self._error)

    def diagnose(self, line: str) -> Iterator[AgentEvent]:
        if found := _NO_QUOTA.search(line):  # A free key has none for Pro, and the CLI retries for minutes.
            self._hopeless = Trouble(AgentErrorKind.UNKNOWN_MODEL, found[0][:500], fatal=True)
            yield self._hopeless
        elif retry := _RETRY.match(line):
            yield self._trouble(line, int(retry[1]))
        elif line.startswith("Error authenticating:"):
            yield Trouble(AgentErrorKind.LOGIN, line)

    def finish(self, code: int) -> Iterator[AgentEvent]:
        """The error event has only wording. The exit code has the status."""
        if code == _NOT_LOGGED_IN:
            yield Trouble(AgentErrorKind.LOGIN, f"Gemini CLI is not logged in. {self.last_words}")
        elif self._error and code in _STATUS_OF_EXIT_CODE:
            yield self._trouble(self._error, _STATUS_OF_EXIT_CODE[code])

    def _trouble(self, message: str, status: int = 0) -> Trouble:
        trouble = self._hopeless or reported(message, status)
        # Google counts each model's quota on its own.
        is_quota = trouble.kind is AgentErrorKind.LIMIT and "quota" in message.lower()
        return replace(trouble, kind=AgentErrorKind.MODEL_LIMIT) if is_quota else trouble

    def _said(self) -> Iterator[Text]:
        """Text arrives in pieces, which could split a key that is to be redacted."""
        if self._answer:
            yield Text(self._answer)


class Gemini:
    profile = Profile(
        name="gemini",
        binary="gemini",
        provider="google",
        verified="live",
        reports="tokens",
        streams="nothing",
        install="npm install -g @google/gemini-cli",
        interactive=Interactive(("--resume", "{conversation}"), same_folder=True),
        # No resume: it looks for a conversation only in the folder where that began.
        # No MCP: it takes servers only from settings files, which are the user's or in the worktree.
        capabilities=Capabilities("json", read_only=True, base_url=True, approvals=True),
        variables=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*"),
        key_variable="GEMINI_API_KEY",
        login="set GEMINI_API_KEY and choose it under /auth in `gemini`, or use `--cli antigravity`",
        account=accounts.gemini,
        tiers=("flash-lite", "flash", "pro"),
        instruction_files=("GEMINI.md", ".gemini/settings.json"),
    )

    def command(self, launch: Launch) -> Command:
        argv: tuple[str, ...] = (
            *("gemini", "--output-format", "stream-json", "--skip-trust", *permissions(launch)),
            *option("--model", launch.model),
        )
        environment = variable("GOOGLE_GEMINI_BASE_URL", launch.base_url)
        files = {"read-only.toml": _READ_ONLY} if launch.read_only else {}
        if launch.guarded:
            from bernstein.adapters.runners import gemini_home

            hooks = json.dumps(hook_entries(launch, "gemini", PATIENCE * 1000), ensure_ascii=False)
            argv = python(launch, "gemini_home.py", str(launch.scratch / "gemini-home"), hooks, *argv)
            files |= {"gemini_home.py": inspect.getsource(gemini_home), **hook_files(launch)}
        return Command(argv, environment=environment, files=files)

    def parser(self, earlier: Usage) -> Parser:
        return GeminiParser()


def permissions(launch: Launch) -> tuple[str, ...]:
    """Unattended, it leaves out every tool that it would have to ask about."""
    if launch.read_only:
        return ("--approval-mode", "default", "--admin-policy", str(launch.scratch / "read-only.toml"))
    # It calls --allowed-tools deprecated, but --policy would switch off the user's own policies.
    return ("--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command")


# Also over what the user's own policies allow.
_READ_ONLY = """\
[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
"""

ADAPTER = Gemini()
