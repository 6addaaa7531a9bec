"""Sending goals to a live run, from any process. `core.goals` has the rules."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from bernstein.api import client
from bernstein.core import events as ev
from bernstein.core.goals import find_goal
from bernstein.core.state import GoalState
from bernstein.errors import InputError
from bernstein.plan.model import Task, Trust
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

LONGEST_GOAL = 200_000

Labels = Mapping[str, Any]
"""JSON that is kept with a goal or a task for its sender. Nothing is decided by it."""


def check_goal(text: str) -> None:
    if not text.strip():
        raise InputError("The goal is empty. Say what you want done.")
    if len(text) > LONGEST_GOAL:
        raise InputError(f"A goal may have at most {LONGEST_GOAL:,} characters.")


class Goals:
    def __init__(self, project: Project) -> None:
        self._project = project

    async def send(self, text: str, labels: Labels | None = None, trust: Trust = "operator") -> GoalState:
        """Have the run plan it. Returns once it is on record."""
        check_goal(text)
        return await self._submit(text, trust, labels, check=True, tasks=None)

    async def add(self, text: str, tasks: Sequence[Task], labels: Labels, *, check: bool) -> GoalState:
        """For `Tasks.submit`, which has checked the goal's tasks and put them in order."""
        return await self._submit(text, "operator", labels, check=check, tasks=tasks)

    async def cancel(self, goal: str, reason: str = "its goal was cancelled") -> None:
        """Stop its planning, and cancel those of its tasks that can be. The run's other work goes on."""
        # Another process's answer would not say what kind of error this is.
        find_goal(self._project.latest_run(), goal)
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
