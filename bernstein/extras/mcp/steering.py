"""The tools that answer, steer and stop."""

from typing import Annotated, Any

from mcp.server.mcpserver import AcceptedElicitation, Context, Elicit, ElicitationResult, Resolve
from pydantic import BaseModel, Field

from bernstein.api.event_lines import card_facts
from bernstein.api.types import Card, Refused
from bernstein.extras.mcp.replies import Tools, Workdir
from bernstein.extras.mcp.server import Json, Tool, caller, has_forms
from bernstein.extras.server.bodies import Name, Note
from bernstein.text import one_line

CardName = Annotated[
    Name, Field(description="A card's id, which stands for exactly what it showed, or its task.")
]


class Consent(BaseModel):
    """The form that the person behind a client fills in."""

    approve: bool = Field(title="Approve")


class Steering(Tools):
    def approving(self, *, may_approve: bool) -> Tool:
        """Unless the client `may_approve`, each approval is put to the person behind it.

        The SDK fills the parameters that have a `Resolve`. The client's model can neither see nor set them.
        """
        orchestrator = self._orchestrator

        async def find(task_id: str) -> Card:
            return orchestrator.approvals.find(task_id)

        async def ask(
            card: Annotated[Card, Resolve(find)], context: Context[Any, Any]
        ) -> Consent | Elicit[Consent]:
            orchestrator.check_is_user()
            if may_approve:
                return Consent(approve=True)
            if not has_forms(context.client_capabilities):
                raise Refused(
                    "Only a person can approve, and this client cannot ask one. "
                    f"Ask the user to run `bernstein approve {card.id}`."
                )
            return Elicit(question_for(card), Consent)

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
            by = caller(context.request_context)[0] + ("" if may_approve else ", confirmed by the user")
            live = await orchestrator.approvals.approve(card.digest, note, by=by)
            return await self.taken(live, approved=card.action)

        return Tool(bernstein_approve)

    async def bernstein_reject(self, task_id: CardName, context: Context[Any, Any], note: Note = "") -> Json:
        """Say no to an approval card. With a note, an agent tries again; without one, the task fails."""
        card = self._orchestrator.approvals.find(task_id)
        live = await self._orchestrator.approvals.reject(
            card.digest, note, by=caller(context.request_context)[0]
        )
        return await self.taken(live or not note, rejected=card.action)

    async def bernstein_steer(self, task_id: Name, message: Note) -> Json:
        """Tell a task's agent something, or answer its question."""
        return await self.taken(await self._orchestrator.tasks.steer(task_id, message), told=task_id)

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
        self._check_workdir(workdir)
        if not self._orchestrator.is_live:
            return {"state": "idle"}
        await self._orchestrator.stop(hard=hard, reason="it was shut down over MCP", wait=False)
        return {"state": "shutting_down"}


def question_for(card: Card) -> str:
    """It names the card, so the answer applies to no other."""
    rows = {f"Approve card {card.id}": card.action, **card_facts(card)}
    return "\n".join(f"{name}: {one_line(text)}" for name, text in rows.items())
