"""One plan over several repositories. Each carries out its own part, with its own settings, journal and merge queue.

`parts.py` splits the plan, `record.py` notes which parts belong together, `run.py` carries them out as one, and
`report.py` shows them as one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bernstein.extension import Extension, PromptSection
from bernstein.extras.repos.layout import FOLDER, LATEST, record_of

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    from bernstein.api.runs import Runs
    from bernstein.core.state import RunState
    from bernstein.plan.model import Plan
    from bernstein.runtime.ports import World
    from bernstein.runtime.project import Project
    from bernstein.runtime.prompts.sections import Audience
    from bernstein.workspaces.linked import LinkedRepository

_BESIDE = (
    "The plan also works in these. Each is a copy of what has landed there, for you and the checks to read. "
    "What you change in one is thrown away."
)


class ReposExtension(Extension):
    def api(self, project: Project) -> object:
        from bernstein.extras.repos.runs import Repositories

        return Repositories(project)

    async def locate_plan(self, plan: Plan, folder: Path, environment: Mapping[str, str]) -> Plan:
        from bernstein.extras.repos.parts import locate

        return (await locate(plan, folder, environment))[0]

    def runs(self, project: Project, plan: Plan | None, run: str | None) -> Runs | None:
        if not (plan.repos if plan else project.disk.names(FOLDER)):
            return None
        from bernstein.extras.repos.record import find
        from bernstein.extras.repos.runs import CombinedRuns

        record = find(project, run)
        return CombinedRuns(project, record) if plan or record else None

    def linked_repositories(self, project: Project) -> Sequence[LinkedRepository]:
        if not project.disk.size(LATEST):
            return ()
        from bernstein.extras.repos.record import find

        record = find(project)
        return record.linked_to(project.repository.root) if record else ()

    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        lines = [f"- {it.name}: ../{it.place}" for it in world.linked()] if audience.session else []
        return (
            [PromptSection("Other repositories", "\n".join([_BESIDE, *lines]), shared=True)] if lines else ()
        )

    async def on_run_end(self, world: World, run: RunState) -> Sequence[str]:
        if world.disk.size(LATEST) and not world.disk.size(record_of(run.id)):
            world.disk.remove(LATEST)  # So that later runs of this repository alone need not read it.
        return ()


extension = ReposExtension()
