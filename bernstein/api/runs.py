"""Starting, stopping and reporting a run of one repository. An extension has its own for a run of several."""

import contextlib
import time
from typing import TYPE_CHECKING

from bernstein.api import client
from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.journal.lock import AlreadyRunning
from bernstein.redaction import Redactor
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report, report_of
from bernstein.runtime.run import Run
from bernstein.runtime.start import RunRequest

if TYPE_CHECKING:
    from bernstein.api.dry_run import Preview
    from bernstein.api.history import History, Recap


class Runs:
    """`Orchestrator` says what each method does."""

    def __init__(self, project: Project) -> None:
        self._project = project

    async def start(self, request: RunRequest) -> Run:
        return await start.start(self._project, request)

    async def resume(self, overrides: Overrides, *, stay_open: bool) -> Run:
        return await start.resume(self._project, overrides, stay_open=stay_open)

    async def dry_run(self, request: RunRequest) -> "Preview":
        from bernstein.api.dry_run import dry_run

        return await dry_run(self._project, request)

    def latest_request(self) -> RunRequest:
        run = self._project.latest_run()
        return RunRequest(run.plan, run.overrides, run.target)

    async def status(self) -> Report:
        live = self._project.is_live()  # First, or a run that ends in between would look killed.
        return report_of(self._project.latest_run(), self._project.disk, live=live, now=time.time())

    async def recap(self, history: "History", run: str | None) -> "Recap":
        return await history.recap(run)

    async def stop(self, *, hard: bool, reason: str, wait: bool) -> bool:
        from bernstein.api.history import History

        project = self._project
        event, was_live = ev.StopRequested(hard, Redactor(project.environment)(reason)), project.is_live()
        with contextlib.suppress(Refused):
            await client.tell(project, event)
        if was_live and not wait:
            return True
        await History(project).until_idle()
        if not ((run := project.state().run) and run.agents):
            if not (run and project.jobs.names()):
                return was_live
            with contextlib.suppress(AlreadyRunning), await project.lock():
                await project.jobs.remove_all()  # A killed run's gates would go on until their time limit.
            return True
        async with project.journal() as journal:
            await start.stop_abandoned(project, journal)
        return True
