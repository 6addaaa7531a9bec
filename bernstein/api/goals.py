"""Goals that are sent to a live run, from any process. The process that has the run plans them.

A sender puts the goal on record and takes the hold `plan-GOAL`, which both asks for a plan and keeps the
run open until there is one.
"""

import contextlib
import logging
import secrets
from collections.abc import Sequence

import anyio
import anyio.to_thread

from bernstein.api import client
from bernstein.api.activity import ActivityReader, Goal
from bernstein.api.holds import PLAN_HOLD, Holds
from bernstein.api.intake import Intake, Labels
from bernstein.api.planning import plan_goal, saved_plan
from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import NoSuchTask
from bernstein.core.statuses import GoalStatus
from bernstein.core.values import OUTSIDE
from bernstein.errors import BernsteinError, InputError
from bernstein.plan.model import Task, Trust, lowest_trust
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run

HOLD_SECONDS = 60
LONGEST_GOAL = 200_000
MOST_WAITING = 20
CANCELLED = "cancelled"
log = logging.getLogger("bernstein")


def check_goal(text: str) -> None:
    if not text.strip():
        raise InputError("The goal is empty. Say what you want done.")
    if len(text) > LONGEST_GOAL:
        raise InputError(f"A goal may have at most {LONGEST_GOAL:,} characters.")


class Goals:
    def __init__(self, project: Project, activity: ActivityReader, intake: Intake) -> None:
        self._project, self._activity, self._intake = project, activity, intake
        self._holds, self._one_at_a_time = Holds(project), anyio.Lock()
        self._interrupted: set[str] = set()
        """Goals whose plan may have been saved already."""

    async def send(self, text: str, labels: Labels | None = None, trust: Trust = "operator") -> Goal:
        """Returns once it is on record."""
        check_goal(text)
        async with self._one_at_a_time:
            run = self._project.state().run
            if run and sum(hold.startswith(PLAN_HOLD) for hold in run.holds) >= MOST_WAITING:
                raise Refused(f"{MOST_WAITING} goals are waiting for a plan. Send this one later.")
            with anyio.CancelScope(shield=True):
                goal = await self._record(text, labels, trust, check=True)
                await self._hold(goal.id)
        return goal

    async def add(
        self, text: str, tasks: Sequence[Task], labels: Labels | None = None, *, check: bool = False
    ) -> Goal:
        """Ask for no plan: the sender has the goal's tasks. An id that is taken gets a suffix."""
        with anyio.CancelScope(shield=True):
            goal = await self._record(text, labels, "operator", check=check)
            try:
                await self._intake.add(tasks, labels, rename=True, goal=goal.id)
            except BernsteinError as error:
                await self._settle(goal.id, str(error))
                raise
            await self._settle(goal.id)
        return self._activity.now().goals[goal.id]

    async def _record(self, text: str, labels: Labels | None, trust: Trust, *, check: bool) -> Goal:
        name = f"goal-{secrets.token_hex(4)}"
        await client.tell(
            self._project, ev.GoalAccepted(name, self._redact(text), trust, dict(labels or {}), check)
        )
        return self._activity.now().goals[name]

    async def _settle(self, goal: str, error: str | None = None) -> None:
        await client.submit(self._project, ev.GoalSettled(goal, error and self._redact(error)))

    async def cancel(self, goal: str, reason: str = "its goal was cancelled") -> None:
        """Stop its planning, and cancel those of its tasks that can be. The run's other work goes on."""
        if (found := self._activity.now().goals.get(goal)) is None:
            raise NoSuchTask(f"The latest run has no goal {goal[:80]!r}.")
        checked = self._project.latest_run().goals.get(goal)
        if changed := not found.settled or bool(checked and checked.status is GoalStatus.OPEN):
            await self._settle(goal, CANCELLED)
        for task in reversed(list(self._activity.now().goals[goal].steps.values())):
            with contextlib.suppress(Refused):  # It has landed, or has been cancelled.
                await client.submit(self._project, ev.CancelRequested(task, self._redact(reason)))
                changed = True
        if not changed:
            raise Refused(
                f"Nothing of {goal} is left to cancel. `bernstein undo` reverts a task that has landed."
            )

    async def take_up_interrupted(self) -> None:
        """If this process has the run, ask again for the plans that it and the run before it never made."""
        for event in await anyio.to_thread.run_sync(self._activity.unsettled_goals):
            if self._project.live_run:
                self._interrupted.add(event.goal)
                if event.goal not in self._activity.now().goals:
                    await client.tell(self._project, event)
                await self._hold(event.goal)

    async def plan_as_asked(self, run: Run) -> None:
        """What the process that has the run does, until it is cancelled."""
        planning: dict[str, anyio.CancelScope] = {}
        async with anyio.create_task_group() as planners:
            async for record in run.events():
                match record.event:
                    case ev.HoldTaken(hold) if hold.startswith(PLAN_HOLD):
                        goal = self._activity.now().goals.get(hold.removeprefix(PLAN_HOLD))
                        if goal and goal.id not in planning:
                            planning[goal.id] = anyio.CancelScope()
                            planners.start_soon(self._attend_to, goal, planning[goal.id])
                    case ev.GoalSettled(name) if name in planning:
                        planning[name].cancel()

    async def _attend_to(self, goal: Goal, scope: anyio.CancelScope) -> None:
        with scope:
            async with anyio.create_task_group() as group:
                group.start_soon(self._keep_holding, goal.id)
                if not goal.settled:
                    error = await self._plan(goal)
                    # If the run has ended, the goal stays on record for the next server.
                    with contextlib.suppress(BernsteinError):
                        await client.tell(
                            self._project, ev.GoalSettled(goal.id, error and self._redact(error))
                        )
                group.cancel_scope.cancel()
        await self._holds.let_go(PLAN_HOLD + goal.id)
        if goal.error == CANCELLED:  # A task may have been on its way.
            with contextlib.suppress(BernsteinError):
                await self.cancel(goal.id)

    async def _plan(self, goal: Goal) -> str | None:
        """Plan it and add its tasks, or return why that could not be done."""
        project = self._project
        try:
            saved = saved_plan(project, goal.text, fresh=False) if goal.id in self._interrupted else None
            flags = project.latest_run().overrides
            # The run's workers may all be outside, and then its planner is the one in the settings.
            flags = Overrides() if flags.cli == OUTSIDE else flags
            plan = saved or await plan_goal(project, goal.text, flags, None, goal.trust)
            tasks = [it.model_copy(update={"trust": lowest_trust(it.trust, goal.trust)}) for it in plan.tasks]
            await self._intake.add(tasks, rename=True, goal=goal.id, added=goal.steps)
        except BernsteinError as error:
            return str(error)
        except Exception:
            log.exception("Planning a goal failed. The run goes on.")
            return "Planning met a bug, which has been logged."
        return None

    async def _hold(self, goal: str) -> None:
        await self._holds.take("a goal is being planned", HOLD_SECONDS, PLAN_HOLD + goal)

    async def _keep_holding(self, goal: str) -> None:
        while True:
            await anyio.sleep(HOLD_SECONDS / 2)
            with contextlib.suppress(BernsteinError):
                await self._hold(goal)

    def _redact(self, text: str) -> str:
        return Redactor(self._project.environment)(text)
