"""The tools that answer, stop and check a run."""

from dataclasses import asdict
from typing import Annotated, Any

from mcp.server.mcpserver import AcceptedElicitation, Context, Elicit, ElicitationResult, Resolve
from pydantic import BaseModel, Field

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.decision import Refused
from bernstein.core.values import Card
from bernstein.extras.mcp.documents import Name, Note, Workdir, check_workdir
from bernstein.extras.mcp.server import Json, Tool, caller
from bernstein.text import one_line

CardName = Annotated[
    Name, Field(description="A card's id, which stands for exactly what it showed, or its task.")
]


class Consent(BaseModel):
    approve: bool = Field(title="Approve")


class SteeringTools:
    def __init__(self, orchestrator: Orchestrator, *, may_approve: bool = False) -> None:
        """Unless the client `may_approve`, each approval is put to the person behind it."""
        self._orchestrator, self._may_approve = orchestrator, may_approve

    def all(self) -> list[Tool]:
        return [
            self._approving(),
            Tool(self.bernstein_reject),
            Tool(self.bernstein_steer),
            Tool(self.bernstein_cancel),
            Tool(self.bernstein_shutdown_orchestrator, role="admin"),
            Tool(self.bernstein_verify_lineage, "all", "viewer"),
        ]

    def _approving(self) -> Tool:
        """The SDK fills the parameters that have a `Resolve`. The client's model can neither see nor set them."""
        orchestrator = self._orchestrator

        async def find(task_id: str) -> Card:
            return orchestrator.approvals.find(task_id)

        async def ask(
            card: Annotated[Card, Resolve(find)], context: Context[Any, Any]
        ) -> Consent | Elicit[Consent]:
            orchestrator.check_is_user()
            if self._may_approve:
                return Consent(approve=True)
            forms = context.client_capabilities.elicitation if context.client_capabilities else None
            if forms is None or (forms.url is not None and forms.form is None):
                raise Refused(
                    "Only a person can approve, and this client cannot ask one. "
                    f"Ask the user to run `bernstein approve {card.id}`."
                )
            return Elicit(_question(card), Consent)

        async def bernstein_approve(
            task_id: CardName,
            context: Context[Any, Any],
            card: Annotated[Card, Resolve(find)],
            answer: Annotated[ElicitationResult[Consent], Resolve(ask)],
            note: Note = "",
        ) -> Json:
            """Say yes to an approval card. It is the user's decision, and they may be asked. Gates still run."""
            if not (isinstance(answer, AcceptedElicitation) and answer.data.approve):
                raise Refused(f"The user did not approve {card.id}. The card stays open.")
            by = caller(context)[0] + ("" if self._may_approve else ", confirmed by the user")
            live = await orchestrator.approvals.approve(card.digest, note, by=by)
            return _taken(live or await orchestrator.background.resume(), approved=card.action)

        return Tool(bernstein_approve)

    async def bernstein_reject(self, task_id: CardName, context: Context[Any, Any], note: Note = "") -> Json:
        """Say no to an approval card. With a note, an agent tries again; without one, the task fails."""
        card = self._orchestrator.approvals.find(task_id)
        live = await self._orchestrator.approvals.reject(card.digest, note, by=caller(context)[0])
        return _taken(live or not note or await self._orchestrator.background.resume(), rejected=card.action)

    async def bernstein_steer(self, task_id: Name, message: Annotated[Note, Field(min_length=1)]) -> Json:
        """Tell a task's agent something, or answer its question."""
        live = await self._orchestrator.tasks.steer(task_id, message)
        return _taken(live or await self._orchestrator.background.resume(), told=task_id)

    async def bernstein_cancel(self, task_id: Name, reason: Note = "cancelled over MCP") -> Json:
        """Give up on a task, or on all that is behind a `run_id` from bernstein_run. Its work is kept."""
        orchestrator = self._orchestrator
        goal = task_id.partition("/")[2]
        if goal.startswith("goal-") and task_id not in orchestrator.history.latest_run().tasks:
            await orchestrator.goals.cancel(goal, reason)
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


def _question(card: Card) -> str:
    """It names the card, so the answer applies to no other."""
    rows = {
        f"Approve card {card.id}": card.action,
        "Stated reason": card.reason or "none given",
        "Blast radius": card.blast_radius,
        "Way back": card.way_back,
    }
    return "\n".join(f"{name}: {one_line(text)}" for name, text in rows.items())


def _taken(live: bool, **what: str) -> Json:
    return what if live else {**what, "note": "No run is live: `bernstein resume` goes on from here."}
