"""An agent writes its subtasks' text and chooses their ids and roles, so they may get no secret that it lacks."""

from dataclasses import replace

from bernstein.core.events import AgentEnded
from bernstein.core.values import Failure, FailureKind
from bernstein.extension import SessionWatcher
from bernstein.extras.secrets.settings import Secrets
from bernstein.plan.model import Task


class SubtaskCheck(SessionWatcher):
    def __init__(self, settings: Secrets, task: Task) -> None:
        self._settings, self._task = settings, task

    def amend(self, ended: AgentEnded) -> AgentEnded:
        granted, task = self._settings.granted, self._task
        for it in () if ended.failure else ended.subtasks:
            if more := granted(f"{task.id}.{it.id}", it.role).keys() - granted(task.id, task.role).keys():
                message = (
                    f"its subtask {it.id} would get the secret `{min(more)}`, which this task does not have. "
                    f"Give it the role {task.role}, or another id"
                )
                return replace(ended, subtasks=(), failure=Failure(FailureKind.AGENT_ERROR, message))
        return ended
