"""The tools of an outside worker: claims, and posts to the bulletin."""

from dataclasses import asdict
from itertools import islice
from typing import Annotated, Literal

import orjson
from pydantic import Field

from bernstein.api.claims import LEASE_SECONDS
from bernstein.api.types import events as ev
from bernstein.errors import InputError
from bernstein.extras.mcp.replies import MOST_TASKS, Tools, Wait
from bernstein.extras.mcp.server import Json
from bernstein.extras.server.bodies import Name, Note

LARGEST_ARTIFACT = 64_000

_NEEDS = {"report": "body", "finding": "body", "table": "columns", "link": "url"}


class Workers(Tools):
    async def bernstein_subscribe(self, role: Name, timeout_seconds: Wait = 30) -> Json:
        """Wait until a task of a role, or of `any`, can be claimed. It claims nothing."""
        async for _ in self._orchestrator.history.changes(timeout=timeout_seconds):
            if ready := list(islice(self._orchestrator.claims.claimable(role), MOST_TASKS)):
                break
        return {"tasks": [{"id": it.id, "title": it.title, "role": it.role} for it in ready]}

    async def bernstein_claim(
        self,
        claimer_id: Name,
        role: Name | None = None,
        task_id: Name | None = None,
        lease: Annotated[Name | None, Field(description="With `task_id`, the lease to renew.")] = None,
        ttl_seconds: Annotated[float, Field(gt=0, le=86400)] = LEASE_SECONDS,
    ) -> Json:
        """Lease the best open task, or the one named. Work from `base`, then call bernstein_complete."""
        claims, held = self._orchestrator.claims, None
        if task_id:
            held = await claims.claim(task_id, claimer_id, ttl=ttl_seconds, renew=lease)
        elif lease:
            raise InputError("To renew a lease, also give its `task_id`.")
        if not (held := held or await claims.claim_next(claimer_id, role=role, ttl=ttl_seconds)):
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
        """Hand in a claimed task's change, as a commit or a patch. It lands only if it passes the gates.

        With neither, the attempt has failed: a summary is not evidence.
        """
        await self._orchestrator.claims.complete(
            task_id, lease, commit=commit, patch=patch, base=base, summary=result_summary
        )
        task = self._orchestrator.history.latest_task(task_id)
        return {"task_id": task.id, "status": task.status, "reason": task.reason}

    async def bernstein_post_message(
        self,
        task_id: Name,
        body: Annotated[Note, Field(min_length=1)],
        sender: Name,
        kind: Literal["finding", "artefact_ref", "question"] = "finding",
    ) -> Json:
        """Put a note on the live run's bulletin, for a task's next agent. bernstein_steer tells a live one."""
        task = self._orchestrator.history.latest_task(task_id)
        await self._orchestrator.tasks.post(ev.Posted(sender, kind, body, task.id, "first-party"))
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
        task = self._orchestrator.history.latest_task(task_id)
        await self._orchestrator.tasks.post(
            ev.Posted(poster, "artifact", content.decode(), task.id, "first-party")
        )
        return {"posted": key}
