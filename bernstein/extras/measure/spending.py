"""Trials run in throwaway repositories. What they cost is recorded in the user's own, and held to its `daily_budget`."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

import anyio

from bernstein.api import client
from bernstein.core.agent_reports import Usage
from bernstein.core.budget import daily_spend
from bernstein.core.events import TrialPaid, TrialPurpose
from bernstein.core.values import Route
from bernstein.git.repository import NoRepository
from bernstein.journal import costs, layout
from bernstein.journal.disk import Folder
from bernstein.runtime.project import Project
from bernstein.workspaces.task_folders import users_repository

DAY_IS_SPENT = "the daily_budget is spent"


def left_today(project: Project) -> float | None:
    if (limit := project.config().settings.daily_budget) is None:
        return None
    today = daily_spend(project.state(), time.localtime().tm_gmtoff)
    return round(limit - today.spent_at(time.time()), 6)


@dataclass(frozen=True)
class Spending:
    project: Project
    purpose: TrialPurpose
    subject: str

    @staticmethod
    @asynccontextmanager
    async def here(purpose: TrialPurpose, subject: str) -> AsyncIterator["Spending | None"]:
        """None outside a repository, where there is no ledger."""
        try:
            repository = await users_repository(Path.cwd(), os.environ)
        except NoRepository:
            repository = None
        if repository is None:
            yield None
            return
        with closing(repository):
            yield Spending(Project(repository, dict(os.environ)), purpose, subject)

    async def record_sessions(self, repository: Path) -> None:
        """Those of that trial which the ledger lacks. The folder above names the trial."""
        disk = Folder(repository / layout.FOLDER)
        known = {it.session for it in costs.charges(self.project.disk)}
        for it in costs.charges(disk) if disk.size(layout.LOG) else ():
            if (session := f"{repository.parent.name}/{it.seq}") not in known:
                route = Route.model_validate({"cli": it.cli, "model": it.model, "effort": it.effort})
                await self.record(session, it.role, route, it.usage)

    async def record(self, session: str, role: str, route: Route, usage: Usage) -> None:
        with anyio.CancelScope(shield=True):
            await client.submit(
                self.project, TrialPaid(self.subject, session, role, route, usage, self.purpose)
            )
