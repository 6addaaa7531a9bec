"""What the user's tools share. A model reads their answers, so those are short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Card, TaskReport, TaskStatus
from bernstein.errors import InputError
from bernstein.extras.mcp.server import Json

MOST_TASKS = 100

Wait = Annotated[float, Field(ge=0, le=300)]

Workdir = Annotated[str | None, Field(description="If given, it must be the server's own repository.")]

BRIEF = {"id", "title", "status", "attempts", "commit", "cost_usd", "reason", "activity", "proof", "answer"}


class Tools:
    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator

    async def progress(self, handle: str) -> Json:
        progress = await self._orchestrator.history.progress(handle)
        return {
            "run_id": handle,
            "state": progress.state,
            "done": progress.is_over,
            "reason": progress.reason,
            "needs_answer": bool(progress.cards or progress.questions),
            "approvals": cards(progress.cards),
            **listed(progress.tasks),
        }

    async def taken(self, live: bool, **what: str) -> Json:
        if live or await self._orchestrator.background.resume():
            return what
        return {**what, "note": "No run is live: `bernstein resume` goes on from here."}

    def _check_workdir(self, workdir: str | None) -> None:
        root = self._orchestrator.root.resolve()
        if workdir and ("\0" in workdir or not Path(root, workdir).resolve().is_relative_to(root)):
            raise InputError(f"workdir: this server works in {root} alone. Start another with --dir.")


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def listed(tasks: Sequence[TaskReport], *, detail: bool = False) -> Json:
    """If there are too many, those that have landed or have yet to start are left out first."""
    quiet = (TaskStatus.CLOSED, TaskStatus.PLANNED, TaskStatus.OPEN)
    shown = (
        tasks if len(tasks) <= MOST_TASKS else sorted(tasks, key=lambda it: it.status in quiet)[:MOST_TASKS]
    )
    return {
        "counts": dict(Counter(task.status.value for task in tasks)),
        "tasks": [task.model_dump(mode="json", include=None if detail else BRIEF) for task in shown],
        "tasks_left_out": len(tasks) - len(shown),
    }


def cards(waiting: Sequence[Card]) -> list[Json]:
    return [{"id": card.id, **asdict(card)} for card in waiting[:MOST_TASKS]]
