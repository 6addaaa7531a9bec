"""A2A's messages: those that we read, and a task or a goal as A2A's task."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bernstein.api.activity import Activity
from bernstein.core.decision import blocked_by
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import GoalStatus, TaskStatus
from bernstein.core.values import FailureKind
from bernstein.extras.server.bodies import Name, Text
from bernstein.plan.model import Trust
from bernstein.runtime.report import goal_report

Json = dict[str, Any]

PROTOCOL = "1.0"
SUBMITTED, WORKING, INPUT_REQUIRED, FAILED, CANCELED, COMPLETED = (
    f"TASK_STATE_{name}"
    for name in ("SUBMITTED", "WORKING", "INPUT_REQUIRED", "FAILED", "CANCELED", "COMPLETED")
)
_ENUM = (
    *("TASK_STATE_UNSPECIFIED", SUBMITTED, WORKING, COMPLETED, FAILED, CANCELED, INPUT_REQUIRED),
    *("TASK_STATE_REJECTED", "TASK_STATE_AUTH_REQUIRED"),
)
"""By number, which ProtoJSON takes in place of the name."""
FINAL = (FAILED, CANCELED, COMPLETED)
_STATES = {
    TaskStatus.PLANNED: SUBMITTED,
    TaskStatus.OPEN: SUBMITTED,
    TaskStatus.PENDING_APPROVAL: WORKING,  # The answer is the user's to give, and not the calling agent's.
    TaskStatus.BLOCKED: INPUT_REQUIRED,
    TaskStatus.FAILED: FAILED,
    TaskStatus.CANCELLED: CANCELED,
    TaskStatus.CLOSED: COMPLETED,
}


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Part(_Shape):
    text: Text | None = None


class Wishes(_Shape):
    plan: bool = False
    trust: Trust = "operator"


class Message(_Shape):
    message_id: Name
    role: Literal["ROLE_USER", 1]
    parts: list[Part] = Field(min_length=1)
    task_id: str = ""
    context_id: Annotated[str, Field(max_length=200)] = ""
    metadata: Wishes = Wishes()


class Configuration(_Shape):
    return_immediately: bool = False
    task_push_notification_config: Json | None = None


class Send(_Shape):
    message: Message
    configuration: Configuration = Configuration()


class Named(_Shape):
    id: Name


class Listing(_Shape):
    context_id: str = ""
    status: Annotated[int, Field(ge=0, le=8)] | Annotated[str, Field(pattern=f"^({'|'.join(_ENUM)})$")] = 0
    page_size: int = Field(default=50, ge=1, le=100)
    page_token: Annotated[str, Field(pattern=r"^$|^[0-9T:.-]+Z/")] = ""
    status_timestamp_after: datetime | None = None
    include_artifacts: bool = False

    @property
    def state(self) -> str:
        return _ENUM[self.status] if isinstance(self.status, int) else self.status


def card(url: str, repository: str, *, needs_token: bool) -> Json:
    skill = {
        "id": "change-code",
        "name": "Change the code",
        "description": "Describe a change. It is made by a coding agent, and lands only if it passes the gates. "
        'With the metadata {"plan": true}, it is first split into tasks that run in parallel.',
        "tags": ["code", "git"],
        "examples": ["Add a --verbose flag to the command line, with a test."],
    }
    security = {
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
    }
    return {
        "name": "Bernstein",
        "description": f"Makes verified changes to the repository {repository}.",
        "version": version("bernstein"),
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": PROTOCOL}],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [skill],
        **(security if needs_token else {}),
    }


def _state(task: TaskState) -> str:
    if blocked_by(task) is FailureKind.DEPENDENCY:
        return FAILED
    # A retry waits in `open`, but A2A's task does not go back to being submitted.
    return WORKING if task.status is TaskStatus.OPEN and task.attempts else _STATES.get(task.status, WORKING)


def _artifact(task: TaskState, branch: str) -> Json:
    data = {
        "task": task.id,
        "commit": task.commit,
        "branch": branch,
        "files": task.files,
        "proof": task.proof,
    }
    parts = [{"text": task.summary or task.spec.title}, {"data": data, "mediaType": "application/json"}]
    return {"artifactId": task.commit or task.id, "name": task.spec.title, "parts": parts}


def task_of(run: RunState, activity: Activity, name: str) -> Json | None:
    goal = run.sent_goals.get(name)
    if goal is None and name not in run.tasks:
        return None
    tasks = [run.tasks[it] for it in (goal.tasks if goal else [name]) if it in run.tasks]
    states = {_state(task) for task in tasks}
    notes = [f"{task.id}: {task.reason}" if goal else task.reason for task in tasks if task.reason]
    if goal and goal.planning in ("failed", "cancelled"):
        state, notes = FAILED if goal.error else CANCELED, [goal.error or goal.planning]
    elif goal and (goal.planning == "planning" or (SUBMITTED in states and INPUT_REQUIRED not in states)):
        state = WORKING
    else:
        order = (WORKING, INPUT_REQUIRED, SUBMITTED, CANCELED, FAILED)
        state = next((it for it in order if it in states), COMPLETED)
    if state == COMPLETED and name in run.goals:
        check = goal_report(run.goals[name])
        state = {GoalStatus.OPEN: WORKING, GoalStatus.CANCELLED: CANCELED}.get(check.status, COMPLETED)
        if check.shortfall:
            state, notes = FAILED, [check.shortfall]
    context = (goal.labels if goal else activity.task(name).labels).get("context") or name
    at = max((task.since for task in tasks), default=goal.accepted_at if goal else 0)
    status: Json = {"state": state, "timestamp": f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%f}Z"}
    if notes:
        ids = {"messageId": f"{name}@{at}", "taskId": name, "contextId": context}
        status["message"] = {**ids, "role": "ROLE_AGENT", "parts": [{"text": "\n".join(notes[:20])}]}
    artifacts = [
        _artifact(task, run.branch)
        for task in tasks
        if task.commit or (task.needs_no_change and task.status is TaskStatus.CLOSED)
    ]
    return {"id": name, "contextId": context, "status": status, "artifacts": artifacts}
