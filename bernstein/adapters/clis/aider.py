"""aider."""

import re
from collections.abc import Iterable, Iterator

from bernstein.adapters.commands import effort, option, required_model, then_print, variable
from bernstein.adapters.contract import (
    AgentEvent,
    Capabilities,
    Command,
    Launch,
    Parser,
    Profile,
    Result,
    Text,
    ToolResult,
    Trouble,
    Used,
)
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.text import ANSWER_LIMIT, TextTail, ended_early, readable
from bernstein.adapters.parsing.tools import tool_call
from bernstein.adapters.parsing.troubles import MESSAGE_LIMIT, reported
from bernstein.adapters.providers import ANY_PROVIDER
from bernstein.core.agent_reports import AgentErrorKind, Usage

_END_OF_REPLY = re.compile(r"Tokens: (\d{1,9}(?:\.\d)?k?) sent, (?:.*, )?(\d{1,9}(?:\.\d)?k?) received\.")
_ERROR = re.compile(r"litellm\.\w+:|Model \S+ has hit a token limit!")
_NO_KEY = "No LLM model was specified and no API keys were provided."
_LAST_OF_BANNER = "Repo-map: "


class AiderParser:
    def __init__(self) -> None:
        self._since_reply = TextTail(ANSWER_LIMIT)
        self._errors = TextTail(MESSAGE_LIMIT)
        self._answer: str | None = None
        self._error = ""
        self._in_banner = True
        self._rounded = Usage()
        self._exact = Usage()

    def stdout(self, line: bytes) -> Iterable[AgentEvent]:
        if line.startswith(b'{"event": ') and (logged := decode(line))["user_id"]:
            if logged["event"].text == "message_send":
                self._exact += _logged_usage(logged["properties"])
            return [Used(self._exact)] if logged["event"].text == "exit" else ()
        return list(self._read(readable(line)))

    def stderr(self, line: bytes) -> Iterable[AgentEvent]:
        self._errors.add(readable(line[:MESSAGE_LIMIT]))
        return ()

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        if code is None:
            return ()
        if self._error:
            return [_trouble(self._error)]
        if code or self._answer is None:
            return [ended_early(code, str(self._errors) or str(self._since_reply)[-MESSAGE_LIMIT:])]
        return [Result(self._answer)]

    def _read(self, text: str) -> Iterator[AgentEvent]:
        if text.strip():
            yield Text(text)
        if counts := _END_OF_REPLY.match(text):
            sent, received = (int(float(count.replace("k", "e3"))) for count in counts.groups())
            self._rounded += Usage(sent, received)
            yield Used(self._rounded)
            self._answer, self._error = str(self._since_reply).strip(), ""
            self._since_reply, self._in_banner = TextTail(ANSWER_LIMIT), False
        elif self._in_banner and text.startswith(_LAST_OF_BANNER):
            self._since_reply, self._in_banner = TextTail(ANSWER_LIMIT), False
        elif self._in_banner and text == _NO_KEY:  # it would wait five minutes for a login in a browser
            yield Trouble(AgentErrorKind.LOGIN, text, fatal=True)
        else:
            self._since_reply.add(text)
            if _ERROR.match(text):
                self._error = text
            elif self._error and text.startswith("Retrying in "):
                yield _trouble(self._error)
            elif text.startswith("Skipping edits to "):
                yield Trouble(
                    AgentErrorKind.PERMISSION_DENIED, f"{text[:500]} Change .gitignore or .aiderignore."
                )
            elif text.startswith("Applied edit to "):
                yield tool_call("edit", Fields([text, self._answer]), text.removeprefix("Applied edit to "))
                yield ToolResult()


def _logged_usage(sent: Fields) -> Usage:
    cost = sent["cost"].number or None  # it says 0 for a model whose price it does not know
    return Usage(sent["prompt_tokens"].count, sent["completion_tokens"].count, cost_usd=cost)


def _trouble(line: str) -> Trouble:
    if line.startswith("Model "):
        return Trouble(AgentErrorKind.CONTEXT_FULL, line[:MESSAGE_LIMIT])
    return reported(line)


_UNATTENDED = (
    *("--yes-always", "--no-pretty", "--no-fancy-input", "--no-check-update", "--no-analytics"),
    *("--no-show-model-warnings", "--no-show-release-notes", "--no-detect-urls"),
    "--no-suggest-shell-commands",
    *("--max-chat-history-tokens", "100000000"),  # or it pays, unreported, for a summary that nobody reads
    "--no-stream",  # while streaming it estimates tokens instead of asking the provider
)
_LEAVE_GIT_ALONE = ("--no-auto-commits", "--no-dirty-commits", "--no-gitignore")


class Aider:
    profile = Profile(
        name="aider",
        binary="aider",
        provider="aider",
        verified="live",
        reports="known_cost",
        streams="tokens",
        install="uv tool install --python 3.12 aider-chat",
        capabilities=Capabilities(effort=True, read_only=True, base_url=True),
        variables=("AIDER_*", *ANY_PROVIDER),
        key_variable="OPENAI_API_KEY",
        login="set your model provider's API key",
        tool_files=(".aider.tags.cache.*",),
        instruction_files=(".aider.conf.yml",),
    )

    def command(self, launch: Launch) -> Command:
        model = launch.model
        if launch.base_url:
            model = "openai/" + required_model(launch, "aider").removeprefix("openai/")
        usage_log = launch.scratch / "usage.jsonl"
        argv = (
            *("aider", *_UNATTENDED, *_LEAVE_GIT_ALONE),
            *option("--model", model),
            *option("--reasoning-effort", effort(launch)),
            *(("--chat-mode", "ask", "--dry-run") if launch.read_only else ()),
            *("--chat-history-file", str(launch.scratch / "chat.md")),
            *("--input-history-file", str(launch.scratch / "input")),
            *("--analytics-log", str(usage_log)),  # a local file, with the counts that the screen rounds
            *("--message-file", str(launch.scratch / "prompt")),
        )
        environment = {
            "COLUMNS": "100000",  # or it wraps the answer
            "BROWSER": "true",  # --yes-always also accepts its offers to open a page
            "PYTHONUNBUFFERED": "1",
            **variable("OPENAI_API_BASE", launch.base_url),
        }
        return Command(then_print(argv, usage_log, as_one_line=False), False, environment)

    def parser(self, earlier: Usage) -> Parser:
        return AiderParser()


ADAPTER = Aider()
