"""Sending goals to a live run, from any process. `core.goals` has the rules."""

import secrets
from collections.abc import Sequence

from bernstein.api import client
from bernstein.api.intake import Intake, Labels
from bernstein.core import events as ev
from bernstein.core.goals import find_goal
from bernstein.core.state import GoalState
from bernstein.errors import InputError
from bernstein.plan.model import Task, Trust
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

LONGEST_GOAL = 200_000


def check_goal(text: str) -> None:
    if not text.strip():
        raise InputError("The goal is empty. Say what you want done.")
    if len(text) > LONGEST_GOAL:
        raise InputError(f"A goal may have at most {LONGEST_GOAL:,} characters.")


class Goals:
    def __init__(self, project: Project, intake: Intake) -> None:
        self._project, self._intake = project, intake

    async def send(self, text: str, labels: Labels | None = None, trust: Trust = "operator") -> GoalState:
        """Have the run plan it. Returns once it is on record."""
        check_goal(text)
        return await self._submit(text, trust, labels, check=True, tasks=None)

    async def add(
        self, text: str, tasks: Sequence[Task], labels: Labels | None = None, *, check: bool = False
    ) -> tuple[GoalState, list[str]]:
        """For a sender that has the goal's tasks. It gets their ids in the run: one that is taken has a suffix."""
        if not tasks:
            raise InputError("Give at least one task.")
        ordered = await self._intake.in_order(tasks)
        goal = await self._submit(text, "operator", labels, check=check, tasks=ordered)
        names = {task.id: name for task, name in zip(ordered, goal.tasks, strict=False)}
        return goal, [names[task.id] for task in tasks]

    async def cancel(self, goal: str, reason: str = "its goal was cancelled") -> None:
        """Stop its planning, and cancel those of its tasks that can be. The run's other work goes on."""
        find_goal(
            self._project.latest_run(), goal
        )  # Another process's answer would not say what kind of error.
        await client.submit(self._project, ev.GoalCancelRequested(goal, self._redact(reason)))

    async def _submit(
        self, text: str, trust: Trust, labels: Labels | None, *, check: bool, tasks: Sequence[Task] | None
    ) -> GoalState:
        name = f"goal-{secrets.token_hex(4)}"
        event = ev.GoalAccepted(
            name, self._redact(text), trust, dict(labels or {}), check, tasks is None, tuple(tasks or ())
        )
        await client.tell(self._project, event)
        return self._project.latest_run().goals[name]

    def _redact(self, text: str) -> str:
        return Redactor(self._project.environment)(text)
