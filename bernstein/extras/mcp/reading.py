"""The tools that say how work stands."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from bernstein.api.types import TaskStatus
from bernstein.errors import NoRunYet
from bernstein.extras.mcp.replies import BRIEF, MOST_TASKS, Tools, Wait, Workdir, cards, listed
from bernstein.extras.mcp.server import Json
from bernstein.extras.server.bodies import Name


class Reading(Tools):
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

    async def bernstein_recap(self, run_id: Name | None = None) -> Json:
        """What a run needs from the user, each thing with its commands, and then what landed."""
        history = self._orchestrator.history
        recap = await history.recap(run_id and history.find_run(run_id.partition("/")[0]))
        tasks = {task.id: task for task in recap.tasks}
        return {
            **recap.model_dump(
                mode="json", include={"run_id", "state", "reason", "cost_usd", "left_earlier"}
            ),
            "needs_you": [asdict(it) for it in recap.needs_you[:MOST_TASKS]],
            "needs_left_out": len(recap.needs_you[MOST_TASKS:]),
            "landed": [tasks[it].model_dump(mode="json", include=BRIEF) for it in recap.landed[:MOST_TASKS]],
            "landed_left_out": len(recap.landed[MOST_TASKS:]),
        }

    async def bernstein_run_status(
        self, run_id: Name, wait_seconds: Wait = 0, workdir: Workdir = None
    ) -> Json:
        """How the work behind a `run_id` stands: planning, running, succeeded, failed, stopped or cancelled.

        With `wait_seconds`, it returns as soon as the work is over or needs an answer.
        """
        self._check_workdir(workdir)
        async for _ in self._orchestrator.history.changes(timeout=wait_seconds):
            progress = await self.progress(run_id)
            if progress["done"] or progress["needs_answer"]:
                break
        return progress

    async def bernstein_task_capsule(
        self, task_id: Name, verify: bool = False, workdir: Workdir = None
    ) -> Json:
        """All about a task of any run: what it asks, how it stands, its gates, cards and posts.

        `verify` also checks the audit chain that this is read from.
        """
        orchestrator = self._orchestrator
        self._check_workdir(workdir)
        if verify:
            await orchestrator.audit.verify()
        run = await orchestrator.history.run_with(task_id)
        past = await orchestrator.history.of(run.id)
        return {
            **(await orchestrator.history.task(task_id, run.id)).model_dump(mode="json"),
            "run_id": run.id,
            "spec": run.tasks[task_id].spec.model_dump(mode="json", exclude_defaults=True),
            "gates": [
                {"gate": it.gate, "status": it.status, "summary": it.summary, "output": it.output[-2000:]}
                for it in past.tasks[task_id].latest_gates()
            ],
            "approvals": cards([it for it in orchestrator.approvals.pending() if it.task == task_id]),
            "posts": [
                {"at": at, "sender": it.author, "kind": it.kind, "body": it.content}
                for at, it in past.bulletin
                if it.cell == task_id
            ][-MOST_TASKS:],
            "verified": verify,
        }

    async def bernstein_verify_lineage(self, artefact_path: Annotated[str, Field(max_length=4096)]) -> Json:
        """Check the audit chain, and give the tasks and the lowest trust class behind a file or folder."""
        audit = self._orchestrator.audit
        await audit.verify()
        taint = await audit.taint(artefact_path)
        return {"ok": not taint.missing, **asdict(taint)}
