"""Drafts and trials run in throwaway repositories. What they cost is recorded in the user's own."""

from pathlib import Path

from bernstein.api import client
from bernstein.core.events import TrialPaid
from bernstein.core.values import Route
from bernstein.journal import costs, layout
from bernstein.journal.disk import Folder
from bernstein.runtime.project import Project


async def record_sessions(project: Project, file: Path, folder: Path) -> None:
    """Those of the trial in that folder which the ledger lacks."""
    disk = Folder(folder / "repository" / layout.FOLDER)
    subject = f"evolve-{file.parent.name}-{file.stem}"  # such as evolve-1-drafting
    known = {it.session for it in costs.charges(project.disk)}
    for it in costs.charges(disk) if disk.size(layout.LOG) else ():
        if (session := f"{folder.name}/{it.seq}") not in known:
            route = Route.model_validate({"cli": it.cli, "model": it.model, "effort": it.effort})
            await client.submit(project, TrialPaid(subject, session, it.role, route, it.usage))
