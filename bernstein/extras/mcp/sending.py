"""The tools that send work. Each returns a handle."""

from typing import Annotated, Literal

from pydantic import Field

from bernstein.api.tasks import NewTask
from bernstein.api.types import Refused
from bernstein.config.fields import Effort
from bernstein.errors import InputError
from bernstein.extras.mcp.replies import Tools, given
from bernstein.extras.mcp.server import Json
from bernstein.extras.server.bodies import Name, Note, Priority, Text
from bernstein.plan.load import load_plan
from bernstein.plan.model import Complexity, Scope

SCENARIOS = ".bernstein/scenarios"

_LABELS = {"by": "mcp"}


class Sending(Tools):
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
        step = given(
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
            return await self.progress(await self._orchestrator.background.send_goal(goal, _LABELS))
        labels = _LABELS | given(parent_task_id=parent_task_id)
        return await self._send(self._orchestrator.tasks.from_text(goal, labels, parent_task_id, **step))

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
        if run_id and (await self._orchestrator.history.progress(run_id)).run.state != "running":
            raise Refused("That run has ended. Leave out `run_id` to start another.")
        step = given(role=role, priority=priority, scope=scope, model=model, effort=effort, cli=cli)
        step |= {"title": title, "description": description}
        return await self._send(self._orchestrator.tasks.read(step, depends_on or (), _LABELS))

    async def bernstein_follow_up(self, task_id: Name, text: Text) -> Json:
        """Ask for one more change to a landed task of any run. The new task knows its request and its diff."""
        added = await self._orchestrator.tasks.follow_up(task_id, text, labels=_LABELS)
        return {**await self.progress(added.handle), "task_id": added.ids[0]}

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
            return await self.progress(orchestration_id)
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
        specs = [
            it.model_copy(update={"description": f"{it.description}\n\n{context}".strip()})
            for it in plan.tasks
        ]
        new = [NewTask(spec, _LABELS) for spec in specs]
        handle = (await self._orchestrator.tasks.submit(*new, if_idle="start", goal=plan.name)).handle
        return {**await self.progress(handle), "orchestration_id": handle, "warnings": list(plan.warnings)}

    async def _send(self, new: NewTask) -> Json:
        added = await self._orchestrator.tasks.submit(new, if_idle="start")
        return {**await self.progress(added.handle), "task_id": added.ids[0], "warnings": list(new.warnings)}
