"""For workers outside the run: lease a task, and hand back a change that is verified like any other."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bernstein.api import client
from bernstein.core import claims
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.state import Claim
from bernstein.core.values import Failure, FailureKind, Work, slug
from bernstein.errors import InputError
from bernstein.git.command import GitError
from bernstein.git.import_change import take_in
from bernstein.git.repository import WORK_REFS
from bernstein.plan.model import Task
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project
from bernstein.text import clip

LEASE_SECONDS = 15 * 60


@dataclass(frozen=True)
class Lease:
    id: str
    task: Task
    worker: str
    expires_at: float
    base: str
    """The commit to work from."""
    earlier_work: str | None
    failure: Failure | None
    """Why the last attempt did not land."""


class Claims:
    def __init__(self, project: Project) -> None:
        self._project, self._redact = project, Redactor(project.environment)

    def claimable(self, role: str | None = None) -> Iterator[Task]:
        """Of a role, or of `any`. The best first."""
        run = self._project.state().run
        for task in list(run.task_index.ready(time.time())) if run and self._project.is_live() else ():
            if run and role in (None, "any", task.spec.role) and not claims.obstacle(run, task):
                yield task.spec

    async def claim(
        self, task: str, worker: str, *, ttl: float = LEASE_SECONDS, renew: str | None = None
    ) -> Lease:
        """Pass a lease's id as `renew` to extend it."""
        if renew:
            self.held(task, renew)
        event = ev.Claimed(task, renew or secrets.token_hex(8), self._redact(worker), ttl)
        await client.tell(self._project, event)
        run = self._project.latest_run()
        spec, held = run.tasks[task].spec, run.claims.get(task)
        if held is None:
            raise Refused(f"The claim on {task} ended as soon as it was taken.")
        earlier = held.request.work.commit if held.request.work else None
        base = await self._project.repository.tip(run.branch)
        return Lease(held.id, spec, held.worker, held.expires_at, base, earlier, held.request.failure)

    async def claim_next(
        self, worker: str, *, role: str | None = None, ttl: float = LEASE_SECONDS
    ) -> Lease | None:
        if not self._project.is_live():
            raise client.NoLiveRun
        for task in self.claimable(role):
            with contextlib.suppress(Refused):  # Someone else was quicker.
                return await self.claim(task.id, worker, ttl=ttl)
        return None

    async def complete(
        self,
        task: str,
        lease: str | None,
        *,
        commit: str | None = None,
        patch: str | None = None,
        base: str | None = None,
        summary: str = "",
    ) -> None:
        """The change is a commit or branch of this repository, or a patch onto `base`, by default the target.

        With neither, the attempt has failed: a summary is not evidence.
        """
        if commit and patch:
            raise InputError("Give the change as either a commit or a patch.")
        lease, run, repository = (
            self.held(task, lease).id,
            self._project.latest_run(),
            self._project.repository,
        )
        ref, tip = f"{WORK_REFS}/{run.id}/{slug(task)}.claim-{lease}", await repository.tip(run.branch)
        work: Work | None = None
        if commit or patch:
            try:
                work = await take_in(
                    repository, tip, ref, commit=commit or None, patch=patch or None, base=base
                )
            except GitError as error:
                raise InputError(f"The change cannot be used: {error.said}") from None
        await client.tell(
            self._project, ev.ClaimEnded(task, lease, work, summary=clip(self._redact(summary), 2000))
        )

    async def fail(self, task: str, lease: str | None, reason: str) -> None:
        failure = Failure(FailureKind.AGENT_ERROR, clip(self._redact(reason), 1000) or "its worker gave up")
        await client.tell(self._project, ev.ClaimEnded(task, self.held(task, lease).id, failure=failure))

    async def release(self, task: str, lease: str | None) -> None:
        """Give the task back, at no cost in attempts."""
        await client.tell(self._project, ev.ClaimEnded(task, self.held(task, lease).id, released=True))

    async def report_progress(self, news: ev.Progressed) -> None:
        errors = tuple(map(self._redact, news.errors))
        await client.tell(self._project, replace(news, message=self._redact(news.message), errors=errors))

    def held(self, task: str, lease: str | None) -> Claim:
        """The one check of a lease. With none named, it is whichever holds."""
        run = self._project.latest_run()
        found, held = find_task(run, task), run.claims.get(task)
        if lease and not (held and held.id == lease):
            raise Refused(f"That claim on {task} has expired or ended. Claim the task again.")
        if held is None:
            raise Refused(f"{task} is {found.status}, and no worker has a claim on it.")
        return held
