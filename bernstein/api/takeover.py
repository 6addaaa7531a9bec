"""A person takes a task over, and hands it back or says that it is done."""

from dataclasses import dataclass
from pathlib import Path

from bernstein.api.history import History
from bernstein.api.tasks import Tasks
from bernstein.core.statuses import TaskStatus
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run


@dataclass(frozen=True)
class Submission:
    """What became of the work that a person sent."""

    status: TaskStatus
    commit: str | None
    reason: str | None
    output: str
    """Of the gates that refused it."""


class Takeover:
    """Each method finds its task in the newest run that has it. `by` names the person, by default as git does."""

    def __init__(self, project: Project, tasks: Tasks, history: History) -> None:
        self._project, self._tasks, self._history = project, tasks, history

    async def checkout(self, task: str, *, by: str | None = None) -> Path:
        """A folder with the task's work and its packages. No agent works on the task until `Tasks.retry`."""
        raise NotImplementedError

    async def folder(self, task: str) -> Path | None:
        """The one that the task has now. It changes nothing."""
        raise NotImplementedError

    async def submit(self, task: str, message: str = "", *, by: str | None = None) -> Run | None:
        """Send the folder's files through the gates: the live run's, giving None, or else those of a run
        that this resumes or starts. `message` is for the commit.
        """
        raise NotImplementedError

    async def verdict(self, task: str) -> Submission:
        """Waits until the task has left the merge queue, or no run is live."""
        raise NotImplementedError

    async def done(self, task: str, note: str = "", *, by: str | None = None) -> bool:
        """Close a task whose work was done elsewhere. Nothing is verified. Says whether a live run took it."""
        raise NotImplementedError
