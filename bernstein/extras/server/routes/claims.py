"""Outside workers lease a task and hand back a change, which is gated like any other."""

from typing import Annotated, Any

from fastapi import HTTPException, Query

from bernstein.api.claims import LEASE_SECONDS, Lease
from bernstein.api.types import events as ev
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import AgentDocument, Document, TaskDocument, agents_of
from bernstein.extras.server.routes.common import (
    Call,
    Contributor,
    Id,
    Operator,
    TaskWorker,
    Viewer,
    new_router,
)
from bernstein.extras.server.tokens import Grant

router = new_router("workers")

TOKEN_SECONDS = 7 * bodies.DAY
Worker = Annotated[str | None, Query(min_length=1, max_length=200, description="The worker's name.")]
LeaseSeconds = Annotated[float, Query(gt=0, le=bodies.DAY)]


class ClaimedTask(TaskDocument):
    lease: str
    lease_expires_at: float
    base: str
    """The commit to work from."""
    earlier_work: str | None
    failure: dict[str, Any] | None
    """Why the last attempt did not land."""
    token: str | None
    """For the agent that does the work. It serves this task and this lease alone."""


def _claimed(call: Call, lease: Lease, *, with_token: bool = True) -> ClaimedTask:
    task, token = lease.task.id, None
    if with_token:
        grant = Grant(lease.worker, "agent", kind="lease", run=call.service.run.id, task=task, lease=lease.id)
        token, _ = call.service.tokens.issue(grant, call.grant, ttl=TOKEN_SECONDS)
    call.service.writes += 1  # A claim may come as a GET.
    failure = lease.failure
    return ClaimedTask(
        **vars(call.task(task)),
        lease=lease.id,
        lease_expires_at=lease.expires_at,
        base=lease.base,
        earlier_work=lease.earlier_work,
        failure={"kind": failure.kind, "message": failure.message, "output": failure.output}
        if failure
        else None,
        token=token,
    )


def _lease(call: Call, body: bodies.LeaseBody | None = None) -> str | None:
    return call.grant.lease or (body.lease if body else None)


async def _renew(call: Call, task: str, body: bodies.LeaseBody | None = None) -> Lease:
    """For as long as it was last taken."""
    claims = call.orchestrator.claims
    held = claims.held(task, _lease(call, body))
    return await claims.claim(
        task, held.worker, ttl=call.service.history.tasks[task].lease_seconds, renew=held.id
    )


@router.get("/tasks/next/{role}")
async def claim_next_task(
    call: Operator, role: Id, claimed_by_session: Worker = None, ttl_seconds: LeaseSeconds = LEASE_SECONDS
) -> ClaimedTask:
    """Claim the best open task of a role, or of `any`."""
    lease = await call.orchestrator.claims.claim_next(
        claimed_by_session or call.grant.name, role=role, ttl=ttl_seconds
    )
    if lease is None:
        raise HTTPException(404, "No task for that role can be claimed now.")
    return _claimed(call, lease)


@router.post("/tasks/{id}/claim")
async def claim_task(
    call: TaskWorker,
    id: Id,
    expected_version: int | None = None,
    claimed_by_session: Worker = None,
    ttl_seconds: LeaseSeconds = LEASE_SECONDS,
) -> ClaimedTask:
    """Lease this task, as an outside worker."""
    if expected_version not in (None, version := call.task(id).version):
        raise HTTPException(409, f"{id} is at version {version}, not {expected_version}.")
    worker = claimed_by_session or call.grant.name
    return _claimed(call, await call.orchestrator.claims.claim(id, worker, ttl=ttl_seconds))


@router.post("/tasks/{id}/renew")
async def renew_claim(call: TaskWorker, id: Id, body: bodies.LeaseBody | None = None) -> ClaimedTask:
    """Renew its lease."""
    return _claimed(call, await _renew(call, id, body), with_token=False)


@router.post("/tasks/{id}/progress")
async def report_progress(call: TaskWorker, id: Id, body: bodies.ProgressBody) -> TaskDocument:
    """It also renews the lease, if there is one."""
    if body.lease or id in call.service.run.claims:
        await _renew(call, id, body)
    errors = body.errors if isinstance(body.errors, list) else [f"{body.errors} errors"] * bool(body.errors)
    await call.orchestrator.claims.report_progress(
        ev.Progressed(id, body.message, body.percent, body.files_changed, body.tests_passing, tuple(errors))
    )
    return call.task(id)


@router.post("/tasks/{id}/complete")
async def complete_task(call: TaskWorker, id: Id, body: bodies.CompletionBody) -> TaskDocument:
    """Hand in a commit or a patch. With neither, the attempt has failed: a summary is not evidence."""
    change = body if body.commit or body.patch else body.payload or body
    await call.orchestrator.claims.complete(
        id,
        _lease(call, body),
        commit=change.commit,
        patch=change.patch,
        base=change.base,
        summary=body.result_summary,
    )
    return call.task(id)


@router.post("/tasks/{id}/fail")
async def fail_task(call: TaskWorker, id: Id, body: bodies.FailureBody | None = None) -> TaskDocument:
    """Give up on this attempt. The task opens again if it has attempts left."""
    await call.orchestrator.claims.fail(id, _lease(call, body), body.reason if body else "")
    return call.task(id)


@router.post("/tasks/{id}/release")
async def release_task(call: TaskWorker, id: Id, body: bodies.LeaseBody | None = None) -> TaskDocument:
    """Give the task back, at no cost in attempts."""
    await call.orchestrator.claims.release(id, _lease(call, body))
    return call.task(id)


class Acknowledged(Document):
    agent_id: str
    acknowledged: bool = True
    task_ids: list[str]


def _agent(call: Call, name: str) -> AgentDocument:
    for agent in agents_of(call.service.run, call.service.history):
        if agent.id == name:
            return agent
    raise HTTPException(404, "No agent or worker of that name is at work.")


@router.get("/agents")
async def list_agents(call: Viewer) -> list[AgentDocument]:
    """Agents and outside workers."""
    return agents_of(call.service.run, call.service.history)


@router.post("/agents/{id}/heartbeat")
async def heartbeat(call: Contributor, id: Id) -> Acknowledged:
    """Renew a worker's leases. A body is not read."""
    tasks = [task for task in _agent(call, id).task_ids if call.grant.task in (None, task)]
    for task in tasks:
        if task in call.service.run.claims:
            await _renew(call, task)
    return Acknowledged(agent_id=id, task_ids=tasks)


@router.post("/agents/{id}/kill")
async def kill_agent(call: Operator, id: Id) -> Acknowledged:
    """End an agent, which blocks its task and keeps its work. A worker loses its claims."""
    tasks = _agent(call, id).task_ids
    for task in tasks:
        if task in call.service.run.claims:
            await call.orchestrator.claims.release(task, None)
        else:
            await call.orchestrator.tasks.suspend(task)
    return Acknowledged(agent_id=id, task_ids=tasks)
