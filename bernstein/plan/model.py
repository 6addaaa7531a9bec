"""A plan as the rest of the product sees it: a flat list of tasks with dependencies between ids."""

import hashlib
from typing import Any, Literal, get_args

import orjson
from pydantic import Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from bernstein.config.fields import Budget, Effort, Keyword, Minutes, Model, Name, RepoPath

Scope = Literal["small", "medium", "large"]
Complexity = Literal["low", "medium", "high", "critical"]
Trust = Literal["operator", "workspace", "first-party", "third-party", "public"]
TRUST_ORDER: tuple[Trust, ...] = get_args(Trust)
"""The most trusted first."""
UNTRUSTED = TRUST_ORDER[-2:]


def lowest_trust(*classes: Trust) -> Trust:
    return max(classes, key=TRUST_ORDER.index)


class Signal(Model):
    """Something that must be true of a task's work before it counts."""

    type: Literal[
        "path_exists", "glob_exists", "file_contains", "test_passes", "llm_review", "llm_judge", "page"
    ]
    """The kind of check."""
    value: str
    """The path, glob, shell command or instruction."""
    contains: str | None = None
    """The literal text that `file_contains` or `page` looks for."""
    selector: str | None = None
    """What `page` must show, and where it looks for the text."""
    proposed: bool = False
    """An agent wrote it, and may have got it wrong. If it fails, the reviewer or the user may set it aside."""

    @property
    def asked(self) -> tuple[str | None, ...]:
        """For fingerprints, which never change."""
        return (self.type, self.value, self.contains, *([self.selector] if self.selector else []))


class EarlierTask(Model):
    """What a task is told of one that it builds on, which may be of another run."""

    id: str
    title: str
    commits: tuple[str, ...] = ()
    summary: str = ""
    """Its author's closing words."""
    trust: Trust = "operator"
    request: str = ""
    """All that it was asked. Only a follow-up has this, and is shown the diff too."""


HERE = "."


class PlanRepository(Model):
    """An entry of `repos`."""

    path: Name
    """From the root of the repository where the plan is started, which is `.`."""
    name: Name = ""
    """What tasks call it in their `repo`."""
    branch: Name | None = None
    """Where its work lands. Unset, it is the branch that is checked out."""
    line: int | None = Field(default=None, exclude=True)


SET_BY_THE_RUN = ("builds_on", "planned_as")
"""The fields of a task that no plan can give."""


class Task(Model):
    id: str
    """What commands and other tasks call it. In a file it may be left out, and is then made from the title."""
    title: str
    """What to do, in one line."""
    description: str = ""
    """What to do, in full."""
    role: Keyword = "backend"
    """Chooses its prompt, and its agent under `roles`."""
    stage: Name = ""
    """The group of tasks that it belongs to."""
    story: Name | None = None
    """Groups tasks for `undo --story` and pull requests."""
    repo: Name | None = None
    """One of its plan's `repos`. Without one, it is for the repository where the plan is started."""
    depends_on: tuple[str, ...] = ()
    """What must land first."""
    priority: int = Field(default=2, ge=1, le=5)
    """1 goes first."""
    scope: Scope = "medium"
    """Its size, which chooses its time limit."""
    complexity: Complexity = "medium"
    """How hard it is, which guides the choice of model."""
    estimated_minutes: Minutes | None = Field(default=None, gt=0)
    """Unset, it is 10, 30 or 60, by scope."""
    files: tuple[RepoPath, ...] = ()
    """Paths, folders or globs that the task owns. Tasks whose files overlap do not run together."""
    signals: tuple[Signal, ...] = ()
    """What must be true of its work before it lands."""
    context_files: tuple[RepoPath, ...] = ()
    """Files added to its prompt."""
    cli: Keyword | None = None
    """Pins its agent. `outside` leaves it to an outside worker."""
    model: Name | None = None
    """Pins its model."""
    effort: Effort | None = None
    """Pins the model's reasoning effort."""
    mcp_servers: tuple[Name, ...] = ()
    """Names from the settings' `mcp_servers`."""
    attempts: int = Field(default=1, ge=1, le=16)
    """More than one makes a tournament."""
    max_retries: int | None = Field(default=None, ge=0, le=100)
    """In place of the run's."""
    approval_required: bool = False
    """It lands only once the user has approved its diff."""
    tests_first: bool | None = None
    """In place of the run's."""
    trust: Trust = "operator"
    """Who could have written its text."""
    alone: bool = False
    """Nothing else runs while this task does."""
    done: bool = False
    """The user ticked it off: it is not run, and its dependents do not wait for it."""
    only_checks: bool = False
    """It asks for no change, so none is needed while the gates pass."""
    needs_a_person: bool = False
    """It gets a card and no agent. Approving it says that it has been done."""
    builds_on: tuple[EarlierTask, ...] = ()
    """The task that it follows up, and those of its dependencies that landed in an earlier run."""
    planned_as: str | None = None
    """Its id in its own plan, if the run that it joined already had that one."""

    @field_validator("depends_on", mode="wrap")
    @classmethod
    def _share(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """The tasks of a stage share one tuple. The journal's reader gives its table of ids as the context."""
        if isinstance(value, dict) and info.context is not None:
            return info.context.unpack(value)
        valid = validate(value)
        return value if type(value) is tuple and value == valid else valid

    @property
    def fingerprint(self) -> str:
        """Identifies the work asked for, so that a later run can tell whether the task has changed.

        Fingerprints are compared across releases: what goes into one must never change.
        """
        signals = [signal.asked for signal in self.signals]
        asked = [self.planned_as or self.id, self.title, self.description, self.role, self.files, signals]
        return hashlib.sha256(orjson.dumps(asked)).hexdigest()[:24]


class Plan(Model):
    name: Name
    """What the plan is called."""
    tasks: tuple[Task, ...]
    """Its tasks."""
    description: str = ""
    """Background that every task's agent is told."""
    check_goal: bool = False
    """The description is a goal, and what has landed is held against it at the end."""
    source: str | None = None
    """The file that it was read from."""
    location: str | None = None
    """Of a task list: that file, from its repository's root."""
    format: str | None = None
    """Of a task list, such as `spec-kit`."""
    notes: dict[str, str] = Field(default_factory=dict)
    """What a task list says outside its tasks, by stage. Those under the empty key are for every task."""
    branch: str | None = None
    """The one that has to be checked out, unless a target is given."""
    repos: tuple[PlanRepository, ...] = ()
    """Empty, unless it works in other repositories than the one where it is started."""
    cli: Keyword | None = None
    """The agent, in place of that in the settings."""
    model: Name | None = None
    """The model, in place of that in the settings."""
    budget: Budget | None = Field(default=None, ge=0)
    """Of this and the settings' `budget`, the lower holds."""
    max_agents: int | None = Field(default=None, ge=1, le=1000)
    """The most agents at once."""
    constraints: tuple[str, ...] = ()
    """Sentences added to every prompt."""
    context_files: tuple[RepoPath, ...] = ()
    """Files added to every prompt."""
    warnings: tuple[str, ...] = Field(default=(), exclude=True)
    """What the reader noticed and went on from."""

    def background_of(self, task: Task) -> str:
        """What its agents and reviewers are told beside the task itself."""
        parts = (self.description, *map(self.notes.get, dict.fromkeys(("", task.stage))))
        return "\n\n".join(filter(None, parts))
