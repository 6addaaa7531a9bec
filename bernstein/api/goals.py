"""Sending goals to a live run, from any process. `core.goals` has the rules."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bernstein.api import client
from bernstein.core import events as ev
from bernstein.core.goals import find_goal
from bernstein.core.state import GoalState
from bernstein.core.values import PriorWork
from bernstein.errors import InputError
from bernstein.plan.model import Plan, Task, Trust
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
        return await self._submit(replace(self._event(text, trust, labels, check=True), needs_plan=True))

    async def add(
        self,
        text: str,
        tasks: Sequence[Task],
        labels: Labels,
        *,
        check: bool,
        plan: Plan | None = None,
        carried: Mapping[str, PriorWork] | None = None,
    ) -> GoalState:
        """For tasks that have been checked and put in order."""
        event = self._event(text, "operator", labels, check=check)
        return await self._submit(replace(event, tasks=tuple(tasks), plan=plan, carried=dict(carried or {})))

    async def cancel(self, goal: str, reason: str = "its goal was cancelled") -> None:
        """Stop its planning, and cancel those of its tasks that can be. The run's other work goes on."""
        # Another process's answer would not say what kind of error this is.
        find_goal(self._project.latest_run(), goal)
        await client.submit(self._project, ev.GoalCancelRequested(goal, self._redact(reason)))

    def _event(self, text: str, trust: Trust, labels: Labels | None, *, check: bool) -> ev.GoalAccepted:
        return ev.GoalAccepted(
            f"goal-{secrets.token_hex(4)}", self._redact(text), trust, dict(labels or {}), check
        )

    async def _submit(self, event: ev.GoalAccepted) -> GoalState:
        await client.tell(self._project, event)
        return self._project.latest_run().goals[event.goal]

    def _redact(self, text: str) -> str:
        return Redactor(self._project.environment)(text)
