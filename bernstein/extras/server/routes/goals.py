"""Goals, which the process that has the run plans."""

from fastapi import HTTPException

from bernstein.core.state import GoalState
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import GoalDocument, goal_document
from bernstein.extras.server.routes.common import Call, Id, Operator, Viewer, new_router

router = new_router("goals")


def _goal(call: Call, name: str) -> GoalState:
    if goal := call.service.run.sent_goals.get(name):
        return goal
    raise HTTPException(404, "The run has no such goal.")


@router.post("/goals", status_code=202)
async def create_goal(call: Operator, body: bodies.NewGoal) -> GoalDocument:
    """Have an agent plan a goal, and add its tasks to the run. It is on disk before the answer is sent."""
    goals = call.orchestrator.goals
    return goal_document(await goals.send(body.goal, {"by": call.grant.name}, body.trust))


@router.get("/goals")
async def list_goals(call: Viewer) -> list[GoalDocument]:
    return [goal_document(goal) for goal in call.service.run.sent_goals.values()]


@router.get("/goals/{id}")
async def get_goal(call: Viewer, id: Id) -> GoalDocument:
    return goal_document(_goal(call, id))


@router.post("/goals/{id}/cancel")
async def cancel_goal(call: Operator, id: Id) -> GoalDocument:
    """Stop planning it, and cancel its tasks that have not landed."""
    await call.orchestrator.goals.cancel(_goal(call, id).id)
    return goal_document(_goal(call, id))
