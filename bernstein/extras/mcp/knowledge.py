"""Skills and facts: the three tools that an agent inside a session gets, and that the user gets too."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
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
    def __init__(self, root: Path, ask: Ask) -> None:
        self._root, self._ask = root, ask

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
        if not name:
            return "\n".join(f"{it.name}: {it.description}" for it in skills.load_skills(self._root).values())
        body = await self._ask("skill", name=name)  # For a file too, so that the run knows what was read.
        if file := reference or script:
            return self._file(name.strip().lower(), "references" if reference else "scripts", file)
        return body

    async def publish_fact(self, text: str, tags: list[str]) -> str:
        """Publish something that other tasks should know, with one to eight short tags to find it by."""
        return await self._ask("publish", text=text, tags=tags)

    async def lookup_facts(self, tags: list[str] | None = None) -> str:
        """The published facts that have any of the tags, or all of them."""
        return await self._ask("lookup", tags=tags or [])

    def _file(self, skill: str, kind: str, name: str) -> str:
        packs = [*(self._root / skills.PROJECT).glob("*"), *skills.BUNDLED.glob("*")]
        pack = next((it.resolve() for it in packs if it.name.lower() == skill), None)
        files = {
            str(file.relative_to(pack / kind)): file
            for file in (sorted((pack / kind).rglob("*")) if pack else ())
            if pack and file.is_file() and file.resolve().is_relative_to(pack)
        }
        if name not in files:
            raise InputError(f"{skill} has no such file in {kind}/. It has: {', '.join(files) or 'none'}.")
        if files[name].stat().st_size > skills.LARGEST:
            raise InputError(f"{name} has more than {skills.LARGEST:,} bytes. Split it.")
        return files[name].read_text(errors="replace")


def for_user(orchestrator: "Orchestrator") -> KnowledgeTools:
    async def ask(kind: str, **fields: Any) -> str:
        knowledge = orchestrator.knowledge
        if kind == "publish":
            await knowledge.publish(**fields)
            return "Published."
        if kind == "lookup":
            return facts.listing(knowledge.facts(**fields))
        return skills.find_skill(knowledge.skills(), fields["name"]).body

    return KnowledgeTools(orchestrator.root, ask)


def session_server(root: Path, folder: str | None) -> ToolServer:
    """It has no tool that steers the run, so it gives an agent no way to approve its own work."""

    async def ask(kind: str, **fields: Any) -> str:
        if not folder:
            raise BernsteinError(
                f"This agent does not pass {agent_requests.FOLDER_VARIABLE} on to MCP servers. "
                'Run `"$BERNSTEIN_COMMAND" knowledge` in the shell instead.'
            )
        asking = partial(agent_requests.ask, folder, kind, **fields)
        return str((await anyio.to_thread.run_sync(asking, abandon_on_cancel=True))["text"])

    return ToolServer(
        KnowledgeTools(root, ask).all(), "Skills, and facts shared between the tasks of this run."
    )
