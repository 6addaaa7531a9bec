"""The messages of the Agent2Agent protocol, version 1.0: those that we read, and a task or a goal as A2A's task.

The SDK's server needs asyncio, so it is not used.
"""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bernstein.api.progress import work_outcome
from bernstein.api.types import (
    SETTLED,
    FailureKind,
    GoalState,
    RunHistory,
    RunState,
    TaskState,
    TaskStatus,
)
from bernstein.extras.server.bodies import Name, Text
from bernstein.plan.model import Trust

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
_ENDS = {"succeeded": COMPLETED, "failed": FAILED, "cancelled": CANCELED}


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Part(_Shape):
    text: Text | None = None


class Metadata(_Shape):
    plan: bool = False
    trust: Trust = "operator"


class Message(_Shape):
    message_id: Name
    role: Literal["ROLE_USER", 1]
    parts: list[Part] = Field(min_length=1)
    task_id: str = ""
    context_id: Annotated[str, Field(max_length=200)] = ""
    metadata: Metadata = Metadata()


class Configuration(_Shape):
    return_immediately: bool = False
    task_push_notification_config: Json | None = None


class Send(_Shape):
    """The parameters of `SendMessage`."""

    message: Message
    configuration: Configuration = Configuration()


class Named(_Shape):
    """The parameters of a method on one task."""

    id: Name


class Listing(_Shape):
    """The parameters of `ListTasks`."""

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


def _state(run: RunState, tasks: list[TaskState], goal: GoalState | None) -> tuple[str, str | None]:
    """A2A has no word for a run that lies stopped, so work that could go on counts as under way."""
    outcome, reason = work_outcome(run, tasks, goal, live=True)
    # A retry waits in `open`, but A2A's task does not go back to being submitted.
    waiting = [
        it
        for it in tasks
        if it.status is TaskStatus.PLANNED or (it.status is TaskStatus.OPEN and not it.attempts)
    ]
    # A card is the user's to answer, and not the calling agent's, so it counts as work.
    if sum(it.status not in SETTLED for it in tasks) > len(waiting):
        return WORKING, reason
    if any(
        it.status is TaskStatus.BLOCKED and it.failure and it.failure.kind is not FailureKind.DEPENDENCY
        for it in tasks
    ):
        return INPUT_REQUIRED, reason
    return SUBMITTED if waiting and not goal else _ENDS.get(outcome, WORKING), reason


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


def task_of(run: RunState, history: RunHistory, name: str) -> Json | None:
    goal = run.sent_goals.get(name)
    if goal is None and name not in run.tasks:
        return None
    tasks = [run.tasks[it] for it in (goal.tasks if goal else [name]) if it in run.tasks]
    state, reason = _state(run, tasks, goal)
    notes = [f"{task.id}: {task.reason}" if goal else task.reason for task in tasks if task.reason]
    notes = notes or ([reason] if reason else [])
    context = (goal.labels if goal else history.tasks[name].labels).get("context") or name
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
