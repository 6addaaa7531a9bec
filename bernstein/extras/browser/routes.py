"""A task's screenshots, on the task server."""

from fastapi import HTTPException, Response

from bernstein.api.storage import read, sdd_folder
from bernstein.extras.browser.screenshots import folder_of
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.board import Named
from bernstein.extras.server.routes.common import Viewer, new_router

router = new_router("previews")


class Screenshots(Document):
    page: str
    before: str | None
    after: str | None
    """Each is a name under `screenshots/`."""


@router.get("/runs/{id}/tasks/{task}/screenshots")
async def task_screenshots(call: Viewer, named: Named) -> list[Screenshots]:
    """What each of its `page` signals last saw, without the change and with it."""
    run, _ = await call.service.run_named(named.run)
    kept, found = sdd_folder(call.orchestrator.root).names(folder_of(named.run, named.task)), []
    for number, signal in enumerate(run.tasks[named.task].spec.signals, 1):
        before, after = (it if it in kept else None for it in (f"{number}-before.jpg", f"{number}-after.jpg"))
        if before or after:
            found.append(Screenshots(page=signal.value, before=before, after=after))
    return found


@router.get("/runs/{id}/tasks/{task}/screenshots/{name}", response_class=Response)
async def task_screenshot(call: Viewer, named: Named, name: str) -> Response:
    """One screenshot, as JPEG."""
    disk, folder = sdd_folder(call.orchestrator.root), folder_of(named.run, named.task)
    if name not in disk.names(folder):
        raise HTTPException(404, "There is no such screenshot.")
    return Response(read(disk, f"{folder}/{name}"), media_type="image/jpeg")
