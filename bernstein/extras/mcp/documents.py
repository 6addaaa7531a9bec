"""What the tools take and return. A model reads it, so it is short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import Field

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Card
from bernstein.errors import InputError
from bernstein.extras.mcp.server import Json
from bernstein.runtime.report import TaskReport

MOST_TASKS = 100

Name = Annotated[str, Field(min_length=1, max_length=200)]
Note = Annotated[str, Field(max_length=10_000)]
Text = Annotated[str, Field(max_length=200_000)]
Priority = Annotated[int, Field(ge=1, le=5, description="1 goes first.")]
Wait = Annotated[float, Field(ge=0, le=300)]
Workdir = Annotated[str | None, Field(description="If given, it must be the server's own repository.")]

_BRIEF = {"id", "title", "status", "attempts", "commit", "cost_usd", "reason", "activity", "proof", "answer"}


def listed(tasks: Sequence[TaskReport], *, detail: bool = False) -> Json:
    """If there are too many, those that have landed or have yet to start are left out first."""
    quiet = (TaskStatus.CLOSED, TaskStatus.PLANNED, TaskStatus.OPEN)
    shown = (
        tasks if len(tasks) <= MOST_TASKS else sorted(tasks, key=lambda it: it.status in quiet)[:MOST_TASKS]
    )
    return {
        "counts": dict(Counter(task.status.value for task in tasks)),
        "tasks": [task.model_dump(mode="json", include=None if detail else _BRIEF) for task in shown],
        "tasks_left_out": len(tasks) - len(shown),
    }


def cards(waiting: Sequence[Card]) -> list[Json]:
    return [{"id": card.id, **asdict(card)} for card in waiting[:MOST_TASKS]]


def check_workdir(orchestrator: Orchestrator, workdir: str | None) -> None:
    root = orchestrator.root.resolve()
    if workdir and ("\0" in workdir or not Path(root, workdir).resolve().is_relative_to(root)):
        raise InputError(f"workdir: this server works in {root} alone. Start another with --dir.")
