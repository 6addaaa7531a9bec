"""The tools that answer, stop and check a run."""

from dataclasses import asdict
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from pydantic import Field

from bernstein.api.orchestrator import Orchestrator
from bernstein.mcp.documents import Name, Note, Workdir, check_workdir
from bernstein.mcp.server import Json, Tool, caller

CardName = Annotated[
    Name, Field(description="A card's id, which stands for exactly what it showed, or its task.")
]


class SteeringTools:
    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator

    def all(self) -> list[Tool]:
        return [
            Tool(self.bernstein_approve),
            Tool(self.bernstein_reject),
            Tool(self.bernstein_steer),
            Tool(self.bernstein_cancel),
            Tool(self.bernstein_shutdown_orchestrator, role="admin"),
            Tool(self.bernstein_verify_lineage, "all", "viewer"),
        ]

    async def bernstein_approve(self, task_id: CardName, context: Context[Any, Any], note: Note = "") -> Json:
        """Say yes to an approval card. Show it to the user first: it is their decision. Gates still run."""
        card = self._orchestrator.approvals.find(task_id)
        live = await self._orchestrator.approvals.approve(card.digest, note, by=caller(context)[0])
        return _taken(live or await self._orchestrator.internal.detached.resume(), approved=card.action)

    async def bernstein_reject(self, task_id: CardName, context: Context[Any, Any], note: Note = "") -> Json:
        """Say no to an approval card. With a note, an agent tries again; without one, the task fails."""
        card = self._orchestrator.approvals.find(task_id)
        live = await self._orchestrator.approvals.reject(card.digest, note, by=caller(context)[0])
        return _taken(
            live or not note or await self._orchestrator.internal.detached.resume(), rejected=card.action
        )

    async def bernstein_steer(self, task_id: Name, message: Annotated[Note, Field(min_length=1)]) -> Json:
        """Tell a task's agent something, or answer its question."""
        live = await self._orchestrator.tasks.steer(task_id, message)
        return _taken(live or await self._orchestrator.internal.detached.resume(), told=task_id)

    async def bernstein_cancel(self, task_id: Name, reason: Note = "cancelled over MCP") -> Json:
        """Give up on a task, or on all that is behind a `run_id` from bernstein_run. Its work is kept."""
        orchestrator = self._orchestrator
        goal = task_id.partition("/")[2]
        if goal.startswith("goal-") and task_id not in orchestrator.internal.latest_run().tasks:
            await orchestrator.internal.goals.cancel(goal, reason)
        else:
            await orchestrator.tasks.cancel(task_id, reason)
        return {"cancelled": task_id}

    async def bernstein_shutdown_orchestrator(self, hard: bool = False, workdir: Workdir = None) -> Json:
        """End the live run once the agents at work have finished, or at once if `hard`. It can be resumed."""
        check_workdir(self._orchestrator, workdir)
        if not self._orchestrator.is_live:
            return {"state": "idle"}
        await self._orchestrator.stop(hard=hard, reason="it was shut down over MCP", wait=False)
        return {"state": "shutting_down"}

    async def bernstein_verify_lineage(self, artefact_path: Annotated[str, Field(max_length=4096)]) -> Json:
        """Check the audit chain, and give the tasks and the lowest trust class behind a file or folder."""
        audit = self._orchestrator.audit
        await audit.verify()
        taint = await audit.taint(artefact_path)
        return {"ok": not taint.missing, **asdict(taint)}


def _taken(live: bool, **what: str) -> Json:
    return what if live else {**what, "note": "No run is live: `bernstein resume` goes on from here."}
