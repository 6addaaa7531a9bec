"""Reading what runs have left: transcripts, diffs, dead letters and the live actor tree."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from bernstein.api import remote, routes
from bernstein.api.project import Project
from bernstein.core.history import unlanded
from bernstein.core.model import RunState, SessionState, State, Unlanded
from bernstein.core.requests import NoSuchTask, find_task
from bernstein.core.states import TaskStatus
from bernstein.core.values import slug
from bernstein.errors import BernsteinError
from bernstein.journal.disk import read
from bernstein.journal.log import Follower, Reader
from bernstein.redaction import Redactor
from bernstein.runtime.control import DESCRIBE
from bernstein_supervisors import Node


@dataclass(frozen=True)
class Processes:
    run: RunState
    tree: Node | None
    """None if no orchestrator is live."""
    agents: list[SessionState]
    """Those whose process is running, with or without an orchestrator."""


class Records:
    def __init__(self, project: Project) -> None:
        self._project = project

    def is_live(self) -> bool:
        return self._project.is_live()

    def logs(self, task: str) -> list[tuple[str, str]]:
        """The name and text of each transcript and each gate log of a task in the latest run, oldest first."""
        run = self._project.latest_run()
        return self._logs(run.id, find_task(run, task).id)

    def events(self) -> Reader:
        """A reader of the latest run's records. Each call of its `records()` gives those that are new."""
        self._project.latest_run()
        disk, key = self._project.disk, self._project.key()
        return Reader(disk, key, Follower(disk, key).position.run_start)

    async def diff(self, task: str, *, stat: bool = False) -> str:
        """What a task landed, or else its latest saved work. Keys are blanked out."""
        state, repository = self._project.state(), self._project.repository
        found = find_task(self._project.latest_run(), task) if not self._is_older(task) else None
        older = [it.carried.work for it in unlanded(state).values() if it.spec.id == task]
        commits = [it.commit for it in state.landed.values() if it.task == task]
        work = found.work if found else next(reversed(older), None)
        commit = found.commit if found else next(reversed(commits), None)
        commit = (
            commit or (work.commit if work else None) or (found.refs[-1] if found and found.refs else None)
        )
        if commit is None or not await repository.resolve(commit):
            raise BernsteinError(f"{task} has no saved work.")
        return Redactor(self._project.environment)(await repository.patch(f"{commit}^", commit, stat=stat))

    def dead_letters(self) -> list[Unlanded]:
        """Of this run and of earlier ones, the latest for each id."""
        state = self._project.state()
        current = state.run.tasks if state.run else {}
        latest = {it.spec.id: it for it in unlanded(state).values()}
        return [
            it
            for name, it in latest.items()
            if it.status is TaskStatus.FAILED
            and (name not in current or current[name].status is TaskStatus.FAILED)
        ]

    def dead_letter(self, task: str) -> Unlanded:
        for letter in self.dead_letters():
            if letter.spec.id == task:
                return letter
        raise NoSuchTask(f"There is no dead letter {task!r}. `bernstein dead-letter list` shows them.")

    async def processes(self) -> Processes:
        answer = await remote.ask_live(self._project, DESCRIBE)
        run = self._project.latest_run()
        alive = [
            run.sessions[name] for name in run.live if (job := self._project.jobs.attach(name)) and job.alive
        ]
        return Processes(run, TypeAdapter(Node).validate_python(answer["result"]) if answer else None, alive)

    def routing(self, task: str) -> list[routes.Explanation]:
        return routes.explain(self._project.latest_run(), task)

    def state(self) -> State:
        """All that the journal says so far. It is shared, so read it and leave it as it is."""
        return self._project.state()

    def planning_cost(self) -> float | None:
        planning = self._project.state().planning
        return planning.usage.cost_usd if planning else None

    def _is_older(self, task: str) -> bool:
        state = self._project.state()
        earlier = {it.task for it in state.landed.values()} | {it.spec.id for it in state.unlanded.values()}
        return task in earlier and task not in self._project.latest_run().tasks

    def _logs(self, run: str, task: str) -> list[tuple[str, str]]:
        folder = self._project.disk.path / "runs" / run
        files = sorted(folder.glob(f"{slug(task)}.*.log"), key=lambda file: file.stat().st_mtime_ns)
        return [(file.name, read(self._project.disk, str(file)).decode(errors="replace")) for file in files]
