"""What clients send. Unknown fields are refused, so that a misspelt one is not lost."""

from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from bernstein.config.fields import Effort
from bernstein.extras.server.tokens import Role
from bernstein.plan.model import Complexity, Scope, Trust

DAY = 86400
MAX_METADATA = 16_384
MAX_BATCH = 1000


def _small(value: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [value]
    for _ in range(8):
        nested = (it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list))
        level = [child for children in nested for child in children]
    if level or len(orjson.dumps(value)) > MAX_METADATA:
        raise ValueError(f"it may have at most {MAX_METADATA:,} bytes and 8 levels")
    return value


Name = Annotated[str, Field(min_length=1, max_length=200)]
Note = Annotated[str, Field(max_length=10_000)]
Text = Annotated[str, Field(max_length=200_000)]
Seconds = Annotated[float, Field(gt=0, le=DAY)]
Priority = Annotated[int, Field(ge=1, le=5, description="1 goes first.")]
Count = Annotated[int, Field(ge=0, le=10**9)]
Metadata = Annotated[dict[str, Any], AfterValidator(_small)]
TaskType = Literal["standard", "fix", "research", "upgrade_proposal"]
PostType = Literal["status", "alert", "blocker", "finding", "dependency"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, strict=True)


class SignalBody(Body):
    type: Name
    value: Note
    contains: Note | None = None
    selector: Note | None = None


class TaskBody(Body):
    title: Annotated[str, Field(min_length=1, max_length=1000)]
    description: Text
    id: Name | None = None
    """By default it is made from the title."""
    role: Name = "auto"
    priority: Priority = 2
    scope: Scope = "medium"
    complexity: Complexity = "medium"
    estimated_minutes: Annotated[float, Field(gt=0, le=10**6)] | None = None
    depends_on: list[Name] = Field(
        default=[], max_length=1000, validation_alias=AliasChoices("depends_on", "needs")
    )
    owned_files: list[Note] = Field(default=[], max_length=1000)
    completion_signals: list[SignalBody] = Field(default=[], max_length=100)
    model: Name | None = None
    effort: Effort | None = None
    cli: Name | None = None
    """`outside` leaves the task for a worker to claim."""
    approval_required: bool = False
    tests_first: bool | None = None
    max_retries: Annotated[int, Field(ge=0, le=100)] | None = None
    trust: Trust = "operator"
    """Who could have written its text. It is never higher than the sender's."""
    parent_task_id: Name | None = None
    """The task takes on its parent's trust and need for approval. Neither waits for the other."""
    task_type: TaskType = "standard"
    """It is only kept and returned, and the task's `warnings` say so."""
    metadata: Metadata = {}
    max_turns: Count | None = None
    """A limit here could not be kept, so it is refused."""
    deadline: float | None = None
    """A limit here could not be kept, so it is refused."""
    repo: Note | None = None
    """If given, it must be the server's own repository."""


class BatchBody(Body):
    tasks: list[TaskBody] = Field(max_length=MAX_BATCH)


class EditBody(Body):
    role: Name | None = None
    priority: Priority | None = None
    model: Name | None = None
    cli: Name | None = None


class ReasonBody(Body):
    reason: Note = ""


class SteerBody(Body):
    message: Text


class MessageBody(Body):
    message: Text = ""


class FollowUpBody(SteerBody):
    id: Name | None = None
    """For the new task. By default it is made from the earlier one's."""
    run: Name | None = None
    """By default, the newest that has the task."""


class PlanBody(Body):
    text: str | None = None
    """A plan or a task list, in any format that `bernstein run` reads."""
    name: Name | None = None
    """The name of the file that `text` came from, which helps to tell its format."""
    path: Note | None = None
    """In place of `text`, one of the repository's task lists. Its tasks are ticked off as they land."""
    dry_run: bool = False


class SeenBody(Body):
    seen: bool


class ChangeBody(Body):
    model_config = ConfigDict(extra="ignore")

    commit: Name | None = None
    """A commit or branch of the server's repository."""
    patch: str | None = None
    """As `git diff --binary` prints it."""
    base: Name | None = None
    """What the patch applies to. By default, the target."""


class LeaseBody(Body):
    lease: Name | None = None
    """The claim's id. A claim's own token needs none."""


class CompletionBody(LeaseBody, ChangeBody):
    model_config = ConfigDict(extra="forbid")

    result_summary: Note = ""
    payload: ChangeBody | None = None
    """Another place for `commit`, `patch` and `base`."""


class FailureBody(LeaseBody, ReasonBody):
    pass


class ProgressBody(LeaseBody):
    message: Note = ""
    percent: Annotated[float, Field(ge=0, le=100)] | None = None
    files_changed: Count | None = None
    tests_passing: Count | None = None
    errors: Count | Annotated[list[Note], Field(max_length=20)] = []


class HoldBody(Body):
    reason: Annotated[str, Field(min_length=1, max_length=1000)]
    ttl_seconds: Seconds = 45


class PostBody(Body):
    agent_id: Name
    content: Annotated[str, Field(min_length=1, max_length=10_000)]
    type: PostType = "status"
    cell_id: Name | None = None


class GoalBody(Body):
    goal: Annotated[str, Field(min_length=1, max_length=200_000)]
    trust: Trust = "operator"


class AnswerBody(Body):
    note: Text = ""
    """A rejected change goes back to an agent with it. Without one, its task fails."""


class ShutdownBody(ReasonBody):
    hard: bool = False
    """End the agents now, keeping their work."""


class TokenBody(Body):
    name: Name
    role: Role
    task: Name | None = None
    """For the role `agent`, and no other."""
    ttl_seconds: Annotated[float, Field(gt=0, le=3660 * DAY)] | None = None


class HandoffBody(Body):
    token: Name
