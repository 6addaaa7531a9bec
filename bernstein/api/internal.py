"""What Bernstein's own commands and servers need beyond the public API. It may change in any release."""

from typing import TYPE_CHECKING

from bernstein.api import planning as goals
from bernstein.api.activity import ActivityReader
from bernstein.api.background import Detached
from bernstein.api.bulletin import Bulletin
from bernstein.api.dead_letters import dead_letter, dead_letters
from bernstein.api.goals import Goals
from bernstein.api.holds import Holds
from bernstein.api.intake import Intake
from bernstein.api.ledger import Ledger
from bernstein.api.processes import Processes, processes_of
from bernstein.api.progress import Progress, progress_of
from bernstein.config.model import Overrides
from bernstein.core.state import RunState, State, Unlanded
from bernstein.plan.graph import check_tasks
from bernstein.plan.model import Plan
from bernstein.runtime import start
from bernstein.runtime.project import Project

if TYPE_CHECKING:
    from bernstein.api.prompt_preview import Prompt


class Internal:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.intake = intake = Intake(project)
        self.activity = ActivityReader(project)
        self.goals = Goals(project, self.activity, intake)
        self.detached = Detached(project, self.goals)
        self.holds = Holds(project)
        self.ledger = Ledger(project)

    @property
    def bulletin(self) -> Bulletin:
        return Bulletin(self._project)

    def check_is_user(self) -> None:
        self._project.check_is_user()

    @property
    def mark(self) -> int:
        """What this repository's agents and gates carry."""
        return self._project.mark

    def state(self) -> State:
        """All that the journal says so far. It is shared, so read it and leave it as it is."""
        return self._project.state()

    def latest_run(self) -> RunState:
        return self._project.latest_run()

    async def progress(self, handle: str) -> Progress:
        return await progress_of(self._project, self.activity, handle)

    def dead_letters(self) -> list[Unlanded]:
        return dead_letters(self.state())

    def dead_letter(self, task: str) -> Unlanded:
        return dead_letter(self.state(), task)

    async def processes(self) -> Processes:
        return await processes_of(self._project)

    def planning_cost(self) -> float | None:
        planning = self.state().planning
        return planning.usage.cost_usd if planning else None

    def saved_plan(self, goal: str, *, fresh: bool = False) -> Plan | None:
        """The plan that `Orchestrator.plan` would return without asking an agent."""
        return goals.saved_plan(self._project, goal, fresh=fresh)

    async def prompt(self, plan: Plan, task: str) -> "Prompt":
        """What the task's first agent would be told now, but for what its dependencies' agents will say."""
        from bernstein.api.prompt_preview import prompt_for

        check_tasks(plan.tasks)
        return await prompt_for(self._project, start.RunRequest(plan, Overrides()), task)
