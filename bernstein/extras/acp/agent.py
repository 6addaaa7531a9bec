"""The protocol's methods. A session is a repository, and a prompt is a goal or a slash command."""

import secrets
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
import anyio
from acp import RequestError, schema
from anyio.abc import TaskGroup

from bernstein.api.orchestrator import Orchestrator
from bernstein.errors import BernsteinError
from bernstein.extras.acp.editor import Editor
from bernstein.extras.acp.turn import COMMANDS, PromptTurn

_INVALID_PARAMS, _INVALID_REQUEST = -32602, -32600


class AcpAgent:
    _client: acp.Client

    def __init__(self, environment: Mapping[str, str], background: TaskGroup) -> None:
        self._environment, self._background = environment, background
        self._roots: dict[str, Path] = {}
        self._turns: dict[str, PromptTurn] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name="bernstein", title="Bernstein", version=version("bernstein")
            ),
            agent_capabilities=schema.AgentCapabilities(
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True)
            ),
        )

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        try:
            async with Orchestrator(cwd, environment=self._environment) as orchestrator:
                self._roots[session := secrets.token_hex(8)] = orchestrator.root
        except (BernsteinError, OSError, ValueError) as error:
            raise RequestError(_INVALID_PARAMS, str(error)) from None
        self._background.start_soon(self._offer_commands, session)
        return schema.NewSessionResponse(session_id=session)

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        if session_id not in self._roots:
            raise RequestError(_INVALID_PARAMS, "There is no such session. Start a new one.")
        if session_id in self._turns:
            raise RequestError(
                _INVALID_REQUEST, "This session is following a goal. Cancel it, or start another."
            )
        text, editor = "".join(map(_text_of, prompt)).strip(), Editor(self._client, session_id)
        turn = self._turns[session_id] = PromptTurn(editor)
        try:
            async with Orchestrator(self._roots[session_id], environment=self._environment) as orchestrator:
                await turn.take(orchestrator, text)
        except BernsteinError as error:
            await editor.say(f"error: {error}")
        finally:
            del self._turns[session_id]
        return schema.PromptResponse(stop_reason="cancelled" if turn.cancelled else "end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if turn := self._turns.get(session_id):
            turn.cancelled = True

    async def _offer_commands(self, session: str) -> None:
        await anyio.sleep(0.1)  # An editor drops news of a session whose id it has yet to receive.
        await Editor(self._client, session).offer(COMMANDS)


def _text_of(block: object) -> str:
    match block:
        case schema.TextContentBlock(text=text):
            return text
        case schema.ResourceContentBlock(name=name):
            return f" {name} "  # Its address is in the user's checkout, where agents do not work.
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
            return f"\n\nFrom {uri.rpartition('/')[2]}:\n{text}\n\n"
    raise RequestError(_INVALID_PARAMS, "A goal can have only text and text files.")


async def serve(environment: Mapping[str, str]) -> None:
    """On standard input and output, until the editor closes them."""
    async with anyio.create_task_group() as background:
        await acp.run_agent(cast(acp.Agent, AcpAgent(environment, background)))
        background.cancel_scope.cancel()
