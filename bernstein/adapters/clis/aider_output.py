"""aider's output: prose, with its own errors in the same stream as the model's words.

It exits 0 after an error. But it prints a line of token counts after every reply, so a line that looks like
an error and has no such line after it cannot have come from the model.
"""

import re
from collections.abc import Iterable, Iterator

from bernstein.adapters.contract import AgentEvent, Result, Text, ToolResult, Trouble, Used
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.tail import ANSWER_LIMIT, MESSAGE_LIMIT, Tail, readable
from bernstein.adapters.parsing.tools import tool_call
from bernstein.adapters.parsing.troubles import ended_early, reported
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.usage import Usage

_END_OF_REPLY = re.compile(r"Tokens: (\d{1,9}(?:\.\d)?k?) sent, (?:.*, )?(\d{1,9}(?:\.\d)?k?) received\.")
_ERROR = re.compile(r"litellm\.\w+:|Model \S+ has hit a token limit!")
_NO_KEY = "No LLM model was specified and no API keys were provided."
_LAST_OF_BANNER = "Repo-map: "


class AiderParser:
    def __init__(self) -> None:
        self._since_reply = Tail(ANSWER_LIMIT)
        self._errors = Tail(MESSAGE_LIMIT)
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
            self._since_reply, self._in_banner = Tail(ANSWER_LIMIT), False
        elif self._in_banner and text.startswith(_LAST_OF_BANNER):
            self._since_reply, self._in_banner = Tail(ANSWER_LIMIT), False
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
