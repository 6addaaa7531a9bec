"""Where work and news from clients come in. A call returns once it is on disk, and needs a live run."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import orjson

from bernstein.api import goals, remote
from bernstein.api.activity import Activity, Goal
from bernstein.api.project import Project
from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.values import OUTSIDE
from bernstein.errors import BernsteinError, InputError, Problem
from bernstein.plan.graph import check_graph, in_dependency_order
from bernstein.plan.ids import normal_name
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Plan, Task, Trust, lowest_trust
from bernstein.redaction import Redactor

Labels = Mapping[str, Any]
"""JSON that is kept with a task for its sender. Nothing is decided by it."""


def read_task(step: Mapping[str, Any], depends_on: Sequence[str] = ()) -> tuple[Task, tuple[str, ...]]:
    """A task from the fields of a plan's step, with the reader's warnings."""
    try:
        plan = parse_plan(orjson.dumps({"steps": [step]}).decode(), source="task")
    except InputError as error:
        raise InputError(Problem(it.message, fix=it.fix) for it in error.problems) from None
    needs = tuple(dict.fromkeys(map(normal_name, depends_on)))
    warnings = tuple(warning.removeprefix("task:1: ") for warning in plan.warnings)
    return plan.tasks[0].model_copy(update={"depends_on": needs, "stage": ""}), warnings


class Intake:
    def __init__(self, project: Project, activity: Activity) -> None:
        self._project, self._activity = project, activity
        self._on_their_way: set[str] = set()

    @property
    def can_plan(self) -> bool:
        return self._project.hosted is not None

    async def submit(
        self, task: Task, labels: Labels | None = None, *, rename: bool = False, avoid: Collection[str] = ()
    ) -> str:
        """Returns its id. With `rename`, an id that is taken or to be avoided gets a suffix."""
        taken = (self._project.latest_run().tasks, self._on_their_way, avoid) if rename else ()
        spellings = chain([task.id], (f"{task.id}-{number}" for number in count(2)))
        name = next(name for name in spellings if not any(name in names for names in taken))
        self._on_their_way.add(name)
        try:
            await self._tell(ev.TaskAdded(task.model_copy(update={"id": name}), labels=dict(labels or {})))
        finally:
            self._on_their_way.discard(name)
        return name

    async def submit_plan(self, plan: Plan, goal: Goal | None = None) -> list[str]:
        """Returns its tasks' ids. Those that an interrupted call added for the same goal are not added again."""
        check_graph(plan.tasks)
        names = dict(goal.steps) if goal else {}
        for task in in_dependency_order(plan.tasks):
            if task.id not in names:
                needs = tuple(names[other] for other in task.depends_on)
                trust = lowest_trust(task.trust, goal.trust) if goal else task.trust
                labels = {"goal": goal.id, "step": task.id} if goal else {}
                own = task.model_copy(update={"depends_on": needs, "trust": trust})
                names[task.id] = await self.submit(own, labels, rename=True)
        return list(names.values())

    async def edit(self, task: str, changes: Mapping[str, Any]) -> None:
        """Change the `role`, `priority`, `model` or `cli` of a task that no agent has."""
        spec = find_task(self._project.latest_run(), task).spec
        read, _ = read_task({"title": "Edited", **changes})
        await self._tell(
            ev.TaskEdited(task, spec.model_copy(update={it: getattr(read, it) for it in changes}))
        )

    async def post(self, post: ev.Posted) -> ev.Posted:
        """Returns it as it was recorded."""
        await self._tell(post := replace(post, content=self._redact(post.content)))
        return post

    async def stop(self, reason: str, *, hard: bool = False) -> None:
        """Unlike `Orchestrator.stop`, it does not wait for the run to end."""
        await self._tell(ev.StopRequested(hard, self._redact(reason)))

    async def progress(self, news: ev.Progressed) -> None:
        find_task(self._project.latest_run(), news.task)
        errors = tuple(map(self._redact, news.errors))
        await self._tell(replace(news, message=self._redact(news.message), errors=errors))

    async def accept_goal(
        self, text: str, trust: Trust = "operator", labels: Labels | None = None, *, name: str | None = None
    ) -> Goal:
        """Put a goal on record. `pursue` then plans it."""
        if not text.strip():
            raise InputError("The goal is empty. Say what you want done.")
        if not self.can_plan:
            raise Refused(
                "Only the process that has the run can plan a goal. Send a task, or use `bernstein serve`."
            )
        name = name or f"goal-{secrets.token_hex(4)}"
        await self._tell(ev.GoalAccepted(name, self._redact(text), trust, dict(labels or {})))
        return self._activity.now().goals[name]

    async def pursue(self, goal: Goal, *, again: bool = False) -> None:
        """Plan a goal and add its tasks. `again` goes on from where an interruption left it."""
        project = self._project
        try:
            saved = goals.saved_plan(project, goal.text, fresh=False) if again else None
            flags = project.latest_run().overrides
            # The run's workers may all be outside, and then its planner is the one in the settings.
            flags = Overrides() if flags.cli == OUTSIDE else flags
            plan = saved or await goals.plan_goal(project, goal.text, flags, None, goal.trust)
            await self.submit_plan(plan, goal)
        except BernsteinError as error:
            await self.settle(goal, str(error))
        else:
            await self.settle(goal)

    async def settle(self, goal: Goal, error: str | None = None) -> None:
        await self._tell(ev.GoalSettled(goal.id, error and self._redact(error)))

    def _redact(self, text: str) -> str:
        return Redactor(self._project.environment)(text)

    async def _tell(self, fact: ev.Fact) -> None:
        if await remote.ask_live(self._project, fact.type, fact) is None:
            raise Refused("No run is live. `bernstein serve` keeps one open.")
