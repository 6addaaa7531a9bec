"""The tools that send work and follow it."""

from typing import Annotated, Any, Literal

import anyio
from pydantic import Field

from bernstein.api.goals import check_goal
from bernstein.api.intake import below, read_task, task_from_text
from bernstein.api.orchestrator import Orchestrator
from bernstein.config.fields import Effort
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.statuses import TaskStatus
from bernstein.errors import InputError, NoRunYet
from bernstein.extras.mcp.documents import (
    Name,
    Note,
    Priority,
    Text,
    Wait,
    Workdir,
    cards,
    check_workdir,
    listed,
)
from bernstein.extras.mcp.server import Json, Tool
from bernstein.plan.load import load_plan
from bernstein.plan.model import Complexity, Scope, Task

SCENARIOS = ".bernstein/scenarios"
POLL_SECONDS = 0.25
_LABELS = {"by": "mcp"}


class RunTools:
    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator

    def all(self) -> list[Tool]:
        return [
            Tool(self.bernstein_run, "core"),
            Tool(self.bernstein_status, "core", "viewer"),
            Tool(self.bernstein_run_status, "core", "viewer"),
            Tool(self.bernstein_create_task),
            Tool(self.bernstein_scenario, "all"),
        ]

    async def bernstein_run(
        self,
        goal: Text,
        plan: Annotated[bool, Field(description="Have an agent split it into parallel tasks first.")] = False,
        role: Name | None = None,
        priority: Priority | None = None,
        scope: Scope | None = None,
        complexity: Complexity | None = None,
        estimated_minutes: Annotated[float, Field(gt=0, le=10**6)] | None = None,
        parent_task_id: Name | None = None,
    ) -> Json:
        """Have coding agents carry out a goal. Their work lands as commits only if it passes the gates.

        It returns at once with a `run_id` for bernstein_run_status, and the work goes on if you disconnect.
        The goal is one task, unless `plan` is true. A task takes on its parent's trust and need for approval.
        """
        check_goal(goal)
        step = _given(
            role=role,
            priority=priority,
            scope=scope,
            complexity=complexity,
            estimated_minutes=estimated_minutes,
        )
        if plan and (step or parent_task_id):
            raise InputError(
                "A plan decides each task's role, priority and size. With `plan`, give only `goal`."
            )
        if plan:
            return await self._standing(await self._orchestrator.background.send_goal(goal, _LABELS))
        task, warnings = task_from_text(goal, **step)
        if parent_task_id:
            task = below(task, find_task(self._orchestrator.history.latest_run(), parent_task_id))
        return await self._send(task, warnings, _given(parent_task_id=parent_task_id))

    async def bernstein_create_task(
        self,
        title: Annotated[str, Field(min_length=1, max_length=1000)],
        description: Text,
        run_id: Annotated[Name | None, Field(description="If given, that run must still be live.")] = None,
        role: Name | None = None,
        priority: Priority | None = None,
        depends_on: Annotated[list[Name], Field(max_length=1000)] | None = None,
        scope: Scope | None = None,
        model: Name | None = None,
        effort: Effort | None = None,
        cli: Annotated[
            Name | None, Field(description="The agent. `outside` leaves it to bernstein_claim.")
        ] = None,
    ) -> Json:
        """Add one task, which may wait for others. It joins the live run, or starts one."""
        if run_id and (await self._orchestrator.progress(run_id)).run.state != "running":
            raise Refused("That run has ended. Leave out `run_id` to start another.")
        step = _given(role=role, priority=priority, scope=scope, model=model, effort=effort, cli=cli)
        task, warnings = read_task({"title": title, "description": description, **step}, depends_on or ())
        return await self._send(task, warnings, {})

    async def bernstein_status(self, status: TaskStatus | None = None, detail: bool = False) -> Json:
        """How the latest run stands: its tasks, cost, and approval cards. `closed` means landed."""
        try:
            report = await self._orchestrator.status()
        except NoRunYet:
            return {"run_id": None, "state": "idle", "cost_usd": 0, **listed([]), "approvals": []}
        brief = {"run_id", "state", "reason", "cost_usd", "target", "queue", "paused", "warnings"}
        tasks = [task for task in report.tasks if status in (None, task.status)]
        return {
            **report.model_dump(mode="json", include=None if detail else brief, exclude={"tasks"}),
            **listed(tasks, detail=detail),
            "approvals": cards(self._orchestrator.approvals.pending()),
        }

    async def bernstein_run_status(
        self, run_id: Name, wait_seconds: Wait = 0, workdir: Workdir = None
    ) -> Json:
        """How the work behind a `run_id` stands: planning, running, succeeded, failed, stopped or cancelled.

        With `wait_seconds`, it returns as soon as the work is over or needs an answer.
        """
        check_workdir(self._orchestrator, workdir)
        deadline = anyio.current_time() + wait_seconds
        while True:
            began, standing = anyio.current_time(), await self._standing(run_id)
            if standing["done"] or standing["needs_answer"] or anyio.current_time() >= deadline:
                return standing
            await anyio.sleep(max(POLL_SECONDS, 5 * (anyio.current_time() - began)))

    async def bernstein_scenario(
        self,
        action: Literal["list", "run", "status"] | None = None,
        scenario_id: Name | None = None,
        context: Annotated[Note, Field(description="It is added to each task's description.")] = "",
        orchestration_id: Name | None = None,
    ) -> Json:
        """List, run or follow the plans that the project keeps in .bernstein/scenarios/."""
        if scenario_id and not action:
            raise InputError("To run that scenario, also give `action: run`.")
        action = action or ("status" if orchestration_id else "list")
        if action == "status":
            if not orchestration_id:
                raise InputError("Give the `orchestration_id` that `run` returned.")
            return await self._standing(orchestration_id)
        folder = self._orchestrator.root / SCENARIOS
        files = {it.stem: it for it in sorted(folder.glob("*")) if it.suffix in (".yaml", ".yml", ".md")}
        if action == "list":
            plans = {name: load_plan(file) for name, file in files.items()}
            return {
                "scenarios": [
                    {"id": name, "name": it.name, "tasks": len(it.tasks)} for name, it in plans.items()
                ]
            }
        if scenario_id is None or scenario_id not in files:
            raise InputError(
                f"There is no such scenario in {SCENARIOS}/. There are: {', '.join(files) or 'none'}."
            )
        plan = load_plan(files[scenario_id])
        for setting in ("cli", "model", "budget", "max_agents", "constraints", "context_files"):
            if getattr(plan, setting) not in (None, (), "auto"):
                raise InputError(
                    f"{scenario_id} sets `{setting}` for its whole run, and a scenario may share its run. "
                    "Move that to bernstein.yaml or to the steps."
                )
        tasks = [
            it.model_copy(update={"description": f"{it.description}\n\n{context}".strip()})
            for it in plan.tasks
        ]
        handle = await self._orchestrator.background.send_tasks(plan.name, tasks, _LABELS)
        return {**await self._standing(handle), "orchestration_id": handle, "warnings": list(plan.warnings)}

    async def _send(self, task: Task, warnings: tuple[str, ...], labels: Json) -> Json:
        standing = await self._standing(
            await self._orchestrator.background.send_tasks(task.title, [task], _LABELS | labels)
        )
        return {**standing, "task_id": standing["tasks"][0]["id"], "warnings": list(warnings)}

    async def _standing(self, handle: str) -> Json:
        progress = await self._orchestrator.progress(handle)
        return {
            "run_id": handle,
            "state": progress.state,
            "done": progress.is_over,
            "reason": progress.reason,
            "needs_answer": bool(progress.cards or progress.questions),
            "approvals": cards(progress.cards),
            **listed(progress.tasks),
        }


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
