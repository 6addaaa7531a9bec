"""Skills and facts: the three tools that an agent inside a session gets, and that the user gets too."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from bernstein import agent_requests
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.knowledge import facts, skills
from bernstein.extras.mcp.server import Tool, ToolServer

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator

Ask = Callable[..., Awaitable[str]]
"""Takes a request's kind (`skill`, `publish` or `lookup`) and its fields."""


class KnowledgeTools:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def all(self) -> list[Tool]:
        return [
            Tool(self.load_skill, role="viewer"),
            Tool(self.publish_fact),
            Tool(self.lookup_facts, role="viewer"),
        ]

    async def load_skill(
        self, name: str | None = None, reference: str | None = None, script: str | None = None
    ) -> str:
        """Load a role's prompt or another skill pack. Without `name`, list them.

        `reference` or `script` names a file in the pack's references/ or scripts/ folder to read instead.
        """
        if (reference and script) or ((reference or script) and not name):
            raise InputError("Give a skill's `name`, and at most one of `reference` and `script`.")
        file = f"references/{reference}" if reference else script and f"scripts/{script}"
        return await self._ask("skill", name=name, file=file)

    async def publish_fact(self, text: str, tags: list[str]) -> str:
        """Publish something that other tasks should know, with one to eight short tags to find it by."""
        return await self._ask("publish", text=text, tags=tags)

    async def lookup_facts(self, tags: list[str] | None = None) -> str:
        """The published facts that have any of the tags, or all of them."""
        return await self._ask("lookup", tags=tags or [])


def for_user(orchestrator: "Orchestrator") -> KnowledgeTools:
    async def ask(kind: str, **fields: Any) -> str:
        knowledge = orchestrator.knowledge
        if kind == "publish":
            await knowledge.publish(**fields)
            return "Published."
        if kind == "lookup":
            return facts.listing(knowledge.facts(**fields))
        return skills.answer(knowledge.skills(), **fields)

    return KnowledgeTools(ask)


def session_server(folder: str | None) -> ToolServer:
    """It has no tool that steers the run, so it gives an agent no way to approve its own work."""

    async def ask(kind: str, **fields: Any) -> str:
        if not folder:
            raise BernsteinError(
                f"This agent does not pass {agent_requests.FOLDER_VARIABLE} on to MCP servers. "
                'Run `"$BERNSTEIN_COMMAND" knowledge` in the shell instead.'
            )
        asking = partial(agent_requests.ask, folder, kind, **fields)
        return str((await anyio.to_thread.run_sync(asking, abandon_on_cancel=True))["text"])

    return ToolServer(KnowledgeTools(ask).all(), "Skills, and facts shared between the tasks of this run.")
