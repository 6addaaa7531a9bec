"""What the process that has the run does for those that send it work (see dispatch.py)."""

import contextlib
import logging

import anyio

from bernstein.api import remote
from bernstein.api.activity import Activity
from bernstein.api.dispatch import HOLD_SECONDS, release
from bernstein.api.intake import Intake
from bernstein.api.project import Project
from bernstein.api.run import Run
from bernstein.core import events as ev
from bernstein.errors import BernsteinError

log = logging.getLogger("bernstein.hosting")


async def plan_sent_goals(project: Project, activity: Activity, intake: Intake, run: Run) -> None:
    """Until the run ends. A sender asks for a plan by taking the hold `plan-GOAL` first."""
    asked: set[str] = set()
    planning: dict[str, anyio.CancelScope] = {}

    async def plan(name: str) -> None:
        try:
            with planning[name], contextlib.suppress(BernsteinError):
                async with anyio.create_task_group() as group:
                    group.start_soon(_keep_holding, project, f"plan-{name}")
                    with contextlib.suppress(BernsteinError):  # The run has ended.
                        await intake.pursue(activity.now().goals[name])
                    group.cancel_scope.cancel()
        except Exception:
            log.exception("Planning a goal failed. The run goes on.")
        del planning[name]
        await release(project, f"plan-{name}")

    async def listen() -> None:
        async for record in run.events():
            match record.event:
                case ev.HoldTaken(hold):
                    asked.add(hold)
                case ev.GoalAccepted(name) if f"plan-{name}" in asked and name not in planning:
                    planning[name] = anyio.CancelScope()
                    work.start_soon(plan, name)
                case ev.GoalSettled(name) if name in planning:
                    planning[name].cancel()

    async with anyio.create_task_group() as work:
        work.start_soon(listen)
        with contextlib.suppress(Exception):  # Whoever started the run hears of it.
            await run.wait()
        work.cancel_scope.cancel()


async def wind_down(project: Project, run: Run) -> None:
    """Once its first sender has a hold on it, let an open run end when it has nothing left to do."""
    with anyio.move_on_after(HOLD_SECONDS):
        async for record in run.events():
            if isinstance(record.event, ev.HoldTaken):
                break
    await remote.ask_live(project, ev.WindingDown.type, ev.WindingDown())


async def _keep_holding(project: Project, hold: str) -> None:
    fact = ev.HoldTaken(hold, "a goal is being planned", HOLD_SECONDS)
    while True:
        await anyio.sleep(HOLD_SECONDS / 2)
        with contextlib.suppress(BernsteinError):
            await remote.ask_live(project, fact.type, fact)
