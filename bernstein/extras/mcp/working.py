"""The tools of a worker outside the run: it leases a task, and hands back a change for the gates."""

from dataclasses import asdict
from typing import Annotated, Literal

import anyio
import orjson
from pydantic import Field

from bernstein.api.claims import LEASE_SECONDS, claimable
from bernstein.api.orchestrator import Orchestrator
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.state import RunState
from bernstein.errors import InputError
from bernstein.extras.mcp.documents import MOST_TASKS, Name, Note, Wait, Workdir, cards, check_workdir
from bernstein.extras.mcp.server import Json, Tool

POLL_SECONDS = 0.25
LARGEST_ARTIFACT = 64_000
_NEEDS = {"report": "body", "finding": "body", "table": "columns", "link": "url"}


class WorkerTools:
    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator

    def all(self) -> list[Tool]:
        return [
            Tool(self.bernstein_subscribe, role="viewer"),
            Tool(self.bernstein_claim),
            Tool(self.bernstein_complete),
            Tool(self.bernstein_post_message),
            Tool(self.bernstein_post_artifact),
            Tool(self.bernstein_task_capsule, role="viewer"),
        ]

    async def bernstein_subscribe(self, role: Name, timeout_seconds: Wait = 30) -> Json:
        """Wait until a task of a role, or of `any`, can be claimed. It claims nothing."""
        deadline = anyio.current_time() + timeout_seconds
        while not (ready := self._claimable(role)) and anyio.current_time() < deadline:
            await anyio.sleep(POLL_SECONDS)
        return {"tasks": ready[:MOST_TASKS]}

    async def bernstein_claim(
        self,
        claimer_id: Name,
        role: Name | None = None,
        task_id: Name | None = None,
        lease: Annotated[Name | None, Field(description="With `task_id`, the lease to renew.")] = None,
        ttl_seconds: Annotated[float, Field(gt=0, le=86400)] = LEASE_SECONDS,
    ) -> Json:
        """Lease the best open task, or the one named. Work from `base`, then call bernstein_complete."""
        leases = self._orchestrator.claims
        if task_id:
            held = await leases.claim(task_id, claimer_id, ttl=ttl_seconds, renew=lease)
        elif lease:
            raise InputError("To renew a lease, also give its `task_id`.")
        elif found := await leases.claim_next(
            claimer_id, role=None if role == "any" else role, ttl=ttl_seconds
        ):
            held = found
        else:
            return {"granted": False}
        return {
            "granted": True,
            "task": held.task.model_dump(mode="json", exclude_defaults=True),
            "lease": held.id,
            "expires_at": held.expires_at,
            "base": held.base,
            "earlier_work": held.earlier_work,
            "failure": asdict(held.failure) if held.failure else None,
        }

    async def bernstein_complete(
        self,
        task_id: Name,
        result_summary: Note,
        commit: Annotated[Name | None, Field(description="A commit or branch of this repository.")] = None,
        patch: Annotated[str | None, Field(description="As `git diff --binary` prints it.")] = None,
        base: Annotated[Name | None, Field(description="What the patch applies to.")] = None,
        lease: Name | None = None,
    ) -> Json:
        """Hand in a claimed task's change, as a commit or a patch. It lands only if it passes the gates."""
        task = find_task(self._run, task_id)
        if (held := self._run.claims.get(task.id)) is None:
            raise Refused(f"{task.id} is {task.status}, and no worker has a claim on it.")
        if not (commit or patch):
            raise InputError("A summary is not evidence. Give the change as `commit` or `patch`.")
        await self._orchestrator.claims.complete(
            task.id, lease or held.id, commit=commit, patch=patch, base=base, summary=result_summary
        )
        return {"task_id": task.id, "status": self._run.tasks[task.id].status}

    async def bernstein_post_message(
        self,
        task_id: Name,
        body: Annotated[Note, Field(min_length=1)],
        sender: Name,
        kind: Literal["finding", "artefact_ref", "question"] = "finding",
    ) -> Json:
        """Put a note about a task on the live run's bulletin. To tell its agent, use bernstein_steer."""
        await self._orchestrator.bulletin.post(
            ev.Posted(sender, kind, body, find_task(self._run, task_id).id)
        )
        return {"posted": task_id}

    async def bernstein_post_artifact(
        self,
        task_id: Name,
        key: Name,
        artifact_type: Literal["report", "table", "link", "finding"],
        poster: Name,
        body: str | None = None,
        columns: list[str] | None = None,
        rows: list[list[str | float | bool | None]] | None = None,
        url: Annotated[str, Field(pattern="^https?://")] | None = None,
        link_kind: Name | None = None,
    ) -> Json:
        """Attach a report or finding (`body`), a table (`columns`, `rows`) or a link (`url`) to a task."""
        fields = {"body": body, "columns": columns, "rows": rows, "url": url, "link_kind": link_kind}
        if not fields[_NEEDS[artifact_type]]:
            raise InputError(f"A {artifact_type} needs `{_NEEDS[artifact_type]}`.")
        if any(len(row) != len(columns or ()) for row in rows or ()):
            raise InputError("Each row needs one cell for each column.")
        content = orjson.dumps(
            {"key": key, "type": artifact_type} | {name: it for name, it in fields.items() if it}
        )
        if len(content) > LARGEST_ARTIFACT:
            raise InputError(f"An artifact may have at most {LARGEST_ARTIFACT:,} bytes. Post a link to it.")
        task = find_task(self._run, task_id)
        await self._orchestrator.bulletin.post(ev.Posted(poster, "artifact", content.decode(), task.id))
        return {"posted": key}

    async def bernstein_task_capsule(
        self, task_id: Name, verify: bool = False, workdir: Workdir = None
    ) -> Json:
        """All about one task: what it asks, how it stands, its gates, cards and posts.

        `verify` also checks the audit chain that this is read from.
        """
        orchestrator = self._orchestrator
        check_workdir(orchestrator, workdir)
        if verify:
            await orchestrator.audit.verify()
        task, activity = find_task(self._run, task_id), orchestrator.history.current()
        (report,) = (it for it in (await orchestrator.status()).tasks if it.id == task.id)
        return {
            **report.model_dump(mode="json"),
            "spec": task.spec.model_dump(mode="json", exclude_defaults=True),
            "gates": [
                {"gate": it.gate, "status": it.status, "summary": it.summary, "output": it.output[-2000:]}
                for it in activity.task(task.id).gates
            ],
            "approvals": cards([it for it in orchestrator.approvals.pending() if it.task == task.id]),
            "posts": [
                {"at": at, "sender": it.author, "kind": it.kind, "body": it.content}
                for at, it in activity.bulletin
                if it.cell == task.id
            ][-MOST_TASKS:],
            "verified": verify,
        }

    @property
    def _run(self) -> RunState:
        return self._orchestrator.history.latest_run()

    def _claimable(self, role: str) -> list[Json]:
        run = self._orchestrator.history.state().run
        if run is None or not self._orchestrator.is_live:
            return []
        return [
            {"id": task.id, "title": task.spec.title, "role": task.spec.role}
            for task in claimable(run, None if role == "any" else role)
        ]
