"""A client of the Agent Client Protocol. It holds the two-way channel, so the orchestrator need not."""

import os
import re
import sys
from pathlib import Path

from bernstein.adapters.contract import Began, Result, Text, Trouble, Used
from bernstein.adapters.hook_program import ask
from bernstein.adapters.mcp import server_environment
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.text import ANSWER_LIMIT
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_acp
from bernstein.adapters.runners.json_rpc import CallFailed, Peer, PeerGone
from bernstein.adapters.runners.spec import RunnerSpec, receive
from bernstein.adapters.runners.steering import take_message
from bernstein.adapters.runners.wire import emit
from bernstein.config.model import McpServer
from bernstein.core.agent_reports import AgentErrorKind, Usage

# Gemini sends no input. A command is its call's title, and a note of this form goes with it.
_GEMINI_NOTE = re.compile(r"\[(?:in (.*?)|current working directory .*?)\](?: \((.*)\))?(?: \[background\])?")


def refusal(signal_dir: Path, call: Fields, servers: list[str]) -> str | None:
    raw, title, kind = call["rawInput"].value, call["title"].text, call["kind"].text or "other"
    arguments = dict(raw) if isinstance(raw, dict) else {}
    arguments["paths"] = [
        path for part in (*call["locations"].each, *call["content"].each) if (path := part["path"].text)
    ]
    tool = f"acp:{kind}"
    if server := call["_meta"]["gemini-cli"]["mcp"]:
        tool = f"mcp__{server['server_name'].text}__{server['tool_name'].text}"
    elif kind == "other" and (name := next((it for it in servers if title.startswith(f"{it}_")), None)):
        tool = f"mcp__{name}__{title.removeprefix(f'{name}_')}"  # as OpenCode names them
    elif kind == "other":
        tool = f"acp:{title}" if re.fullmatch(r"\w+", title) else tool
    elif kind == "execute" and not raw:
        for part in call["content"].each:
            if note := _GEMINI_NOTE.fullmatch(part["content"]["text"].text):
                arguments |= {"command": title, "cwd": note[1] or "", "description": note[2] or ""}
    elif kind == "fetch" and not raw:
        arguments["prompt"] = title
    return ask(str(signal_dir), tool, {"title": title, **arguments}, os.getcwd())


_PROTOCOL = 1
_AUTHENTICATION_REQUIRED = -32000
_HARMLESS_KINDS = ("read", "search", "think")
_KIND_OF_STOP = {"refusal": AgentErrorKind.REFUSED, "max_tokens": AgentErrorKind.CONTEXT_FULL}


class AcpClient:
    def __init__(self, spec: RunnerSpec) -> None:
        self._spec = spec
        handlers = {"session/update": self._update, "session/request_permission": self._permission}
        self.agent = Peer(spec.agent_command, {**handlers})
        self._session = ""
        self._answer = ""
        self._steering: str | None = None
        self._open_calls: dict[str, Fields] = {}
        self._described: dict[str, dict[str, object]] = {}
        self._asked: set[str] = set()
        self._usage = Usage()
        self._cost: float | None = None

    def run(self, prompt: str) -> Result | Trouble:
        hello = self.agent.call("initialize", protocolVersion=_PROTOCOL, clientCapabilities={})
        if problem := self._mismatch(hello):
            return Trouble(AgentErrorKind.OTHER, problem)
        servers = [_server(name, server) for name, server in self._spec.mcp_servers.items()]
        self._session = self.agent.call("session/new", cwd=os.getcwd(), mcpServers=servers)["sessionId"].text
        emit(Began(self._session, self._spec.model))
        stop = self._turn(prompt)
        while message := self._steering or take_message(self._spec.signal_dir):
            self._steering = None
            stop = self._turn(f"{message}\n\nGo on with your task.")
        if stop == "end_turn":
            return Result(self._answer)
        return Trouble(
            _KIND_OF_STOP.get(stop, AgentErrorKind.OTHER),
            f"The agent stopped ({stop}). {self._answer[-1000:]}",
        )

    def _mismatch(self, hello: Fields) -> str | None:
        if (version := hello["protocolVersion"].value) not in (_PROTOCOL, None):
            return f"The agent speaks version {version} of ACP, and Bernstein speaks {_PROTOCOL}."
        remote = [name for name, server in self._spec.mcp_servers.items() if server.url]
        if remote and not hello["agentCapabilities"]["mcpCapabilities"]["http"].value:
            return f"The agent cannot reach MCP servers by url. Give {remote[0]} a command, or use another agent."
        return None

    def _turn(self, text: str) -> str:
        self._answer = ""
        reply = self.agent.call(
            "session/prompt", sessionId=self._session, prompt=[{"type": "text", "text": text}]
        )
        self._usage += from_acp(reply)
        emit(Used(self._usage + Usage(cost_usd=self._cost)))
        if self._answer:
            emit(Text(self._answer))
        return reply["stopReason"].text

    def _update(self, params: Fields) -> None:
        update = params["update"]
        match update["sessionUpdate"].text:
            case "agent_message_chunk":
                self._answer = (self._answer + update["content"]["text"].text)[-ANSWER_LIMIT:]
            case "usage_update" if update["cost"]["currency"].text == "USD":
                self._cost = update["cost"]["amount"].number or None
                emit(Used(self._usage + Usage(cost_usd=self._cost)))
            case "tool_call" | "tool_call_update":
                self._tool(update)

    def _tool(self, update: Fields) -> None:
        """A call is told of in parts, and its input may be missing while it is pending."""
        call_id, status = update["toolCallId"].text, update["status"].text
        described = self._describe(update)
        if status in ("", "pending"):
            return
        self._announce(update)
        if status in ("completed", "failed"):
            del self._open_calls[call_id]
            del self._described[call_id]
            if status == "completed" and call_id not in self._asked and _only_looks(described):
                self._is_allowed(
                    described
                )  # Agents read unasked. If this one should not have, it is stopped.
            self._asked.discard(call_id)
            text = "\n".join(part["content"]["text"].text for part in update["content"].each)
            emit(tool_result(text, ran=status == "completed"))
            # The protocol has no way to speak during a turn, so the turn is cut short between tool calls.
            if not self._open_calls and not self._steering:
                self._steering = take_message(self._spec.signal_dir)
                if self._steering:
                    self.agent.notify("session/cancel", sessionId=self._session)

    def _describe(self, part: Fields) -> Fields:
        """All that has been said of a call so far."""
        known = self._described.setdefault(part["toolCallId"].text, {})
        inputs = [it for it in (known.get("rawInput"), part["rawInput"].value) if isinstance(it, dict) and it]
        known |= {key: it for key, it in part.value.items() if it} if isinstance(part.value, dict) else {}
        if inputs:
            known["rawInput"] = inputs[0] | inputs[-1]
        return Fields(known)

    def _is_allowed(self, call: Fields) -> bool:
        if not self._spec.guarded:
            return True

        call_id = call["toolCallId"].text
        self._asked.add(call_id)
        if self._spec.describes_late and call["status"].text == "pending" and call["sessionUpdate"].text:
            self.agent.serve_until(lambda: call_id in self._open_calls or call_id not in self._asked)
        return refusal(self._spec.signal_dir, call, list(self._spec.mcp_servers)) is None

    def _announce(self, call: Fields) -> None:
        if call["toolCallId"].text in self._open_calls:
            return
        self._open_calls[call["toolCallId"].text] = call
        if self._answer:
            emit(Text(self._answer))
        self._answer = ""
        request = call["rawInput"] or call  # without the input, its id keeps it from looking like a repeat
        emit(tool_call(call["kind"].text or "tool", request, call["title"].text))

    def _permission(self, params: Fields) -> object:
        """Never `allow_always`, which agents write into the user's configuration."""
        allowed = not self._spec.read_only or params["toolCall"]["kind"].text in _HARMLESS_KINDS
        allowed = allowed and not self._steering and self._is_allowed(self._describe(params["toolCall"]))
        for choice in params["options"].each:
            if not self._steering and choice["kind"].text == ("allow_once" if allowed else "reject_once"):
                if allowed:
                    self._announce(params["toolCall"])
                return {"outcome": {"outcome": "selected", "optionId": choice["optionId"].text}}
        return {"outcome": {"outcome": "cancelled"}}


def _only_looks(call: Fields) -> bool:
    moves = re.fullmatch(r"cd [\w ./'\"-]+", call["rawInput"]["command"].text)
    return call["kind"].text in _HARMLESS_KINDS or moves is not None


def _server(name: str, server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "http", "name": name, "url": server.url, "headers": []}
    variables = [
        {"name": key, "value": value} for key, value in server_environment(server, os.environ).items()
    ]
    return {"name": name, "command": server.command, "args": server.args, "env": variables}


def main() -> None:
    spec, prompt = receive()
    client = AcpClient(spec)
    try:
        emit(client.run(prompt))
    except CallFailed as error:
        status = 401 if error.code == _AUTHENTICATION_REQUIRED else Fields(error.code).count
        emit(reported(str(error), status if status < 600 else 0))
    except PeerGone:
        sys.exit("The agent closed its ACP channel before it had answered.")
    finally:
        client.agent.close()


if __name__ == "__main__":
    main()
