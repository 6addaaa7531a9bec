"""What the user does about a task of any run once they have read it, and plans that join the live run."""

import hashlib
import re
from pathlib import Path, PurePosixPath

import anyio.to_thread

from bernstein.api.storage import layout, sdd_folder
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document, TaskDocument
from bernstein.extras.server.routes.common import Id, Operator, Viewer, new_router
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan

router = new_router("review")


@router.post("/tasks/{id}/follow-up", status_code=201)
async def follow_up_task(call: Operator, id: Id, body: bodies.FollowUpBody) -> TaskDocument:
    """Add a task that knows this one's request, diff and closing words."""
    labels = {"by": call.grant.name}
    added = await call.orchestrator.tasks.follow_up(id, body.message, id=body.id, run=body.run, labels=labels)
    return call.task(added.ids[0])


@router.post("/tasks/{id}/undo", status_code=202)
async def undo_task(call: Operator, id: Id) -> TaskDocument:
    """Send a revert of its change through the gates, as a task of its own."""
    task = await call.newest_task(id)
    await call.orchestrator.undo(id)
    return task


class Checkout(Document):
    path: str


@router.post("/tasks/{id}/checkout")
async def check_out_task(call: Operator, id: Id) -> Checkout:
    """Take it over. Its work is put in a folder on the server's machine, and no agent goes on with it."""
    return Checkout(path=str(await call.orchestrator.takeover.checkout(id, by=call.grant.name)))


@router.post("/tasks/{id}/submit", status_code=202)
async def submit_task(call: Operator, id: Id, body: bodies.MessageBody | None = None) -> TaskDocument:
    """Send that folder's files through the gates. `message` is for the commit."""
    await call.orchestrator.takeover.submit(id, body.message if body else "", by=call.grant.name)
    return await call.newest_task(id)


@router.post("/tasks/{id}/done")
async def mark_task_done(call: Operator, id: Id, body: bodies.MessageBody | None = None) -> TaskDocument:
    """Record that it was done elsewhere. Nothing is verified, and its dependents go on."""
    await call.orchestrator.takeover.done(id, body.message if body else "", by=call.grant.name)
    return await call.newest_task(id)


def _task_lists(root: Path) -> list[str]:
    return [path for extension in extensions() for path in extension.find_plans(root)]


@router.get("/plans")
async def list_plans(call: Viewer) -> list[str]:
    """The repository's task lists that have open work."""
    return await anyio.to_thread.run_sync(_task_lists, call.orchestrator.root)


class PlanStep(Document):
    id: str
    title: str
    depends_on: tuple[str, ...]


class SentPlan(Document):
    name: str
    warnings: tuple[str, ...]
    skipped: int
    """Tasks that are ticked off, have landed, or are in the run already."""
    tasks: list[PlanStep]


@router.post("/plans")
async def send_plan(call: Operator, body: bodies.PlanBody) -> SentPlan:
    """Add a plan or a task list to the live run, as `bernstein run --join` does."""
    orchestrator = call.orchestrator
    plan = await anyio.to_thread.run_sync(_read_plan, orchestrator.root, body)
    target = plan.branch or call.service.run.target
    new = set(await orchestrator.check_join(plan, target=target))
    if not body.dry_run:
        await orchestrator.join(plan, target=target, labels={"by": call.grant.name})
    steps = [
        PlanStep(id=it.id, title=it.title, depends_on=it.depends_on) for it in plan.tasks if it.id in new
    ]
    return SentPlan(name=plan.name, warnings=plan.warnings, skipped=len(plan.tasks) - len(steps), tasks=steps)


def _read_plan(root: Path, body: bodies.PlanBody) -> Plan:
    """Text is saved first, so that the run has a file to name, and to be run from again."""
    if (body.path is None) == (body.text is None):
        raise InputError("Give either `text` or `path`.")
    if body.path is not None:
        if body.path not in _task_lists(root):
            raise InputError("path: that is not one of the task lists that `GET /plans` names.")
        return load_plan(root / body.path)
    text, disk = (body.text or "").encode(), sdd_folder(root)
    name = re.sub(r"[^\w.-]", "-", PurePosixPath(body.name or "").name, flags=re.A).lstrip(".") or "plan"
    folder = f"{layout.PLANS}/sent/{hashlib.sha256(text).hexdigest()[:12]}/"
    disk.write(folder + name, text)
    place = f"{disk.path}/{folder}"
    try:
        plan = load_plan(place + name)
    except InputError as error:
        disk.remove(folder)
        raise InputError(str(error).replace(place, "")) from None
    return plan.model_copy(update={"warnings": tuple(it.replace(place, "") for it in plan.warnings)})
