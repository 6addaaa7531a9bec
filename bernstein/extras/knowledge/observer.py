"""Writes each task's diary entry as it ends, and files the lesson that it taught or confirmed."""

from bernstein.core import events as ev
from bernstein.core.routing import is_checked
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import TaskStatus
from bernstein.extras.knowledge import diaries
from bernstein.extras.knowledge.lessons import Lessons
from bernstein.runtime.context import Context

_ENDS = (TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.CANCELLED)


class DiaryWriter:
    def __init__(self, context: Context) -> None:
        self._context, self._world = context, context.world

    async def __call__(self, record: ev.Record) -> None:
        match record.event:
            case ev.TaskMoved(task, target=target) if target in _ENDS:
                run = await self._context.read_run(lambda run: run)
                self._write(run, run.tasks[task])
            case ev.RunResumed():  # A crash may have come between a task's end and its entry.
                run = await self._context.read_run(lambda run: run)
                written = {(entry.task, entry.at) for entry in diaries.read(self._world.disk, run.id)}
                for unwritten in [it for it in run.tasks.values() if (it.id, it.since) not in written]:
                    self._write(run, unwritten)

    def _write(self, run: RunState, task: TaskState) -> None:
        if task.status not in _ENDS or not task.attempts:
            return
        lessons = Lessons.of(self._world)
        if task.lesson:
            lessons.learn(task.lesson)
        elif (
            task.status is TaskStatus.CLOSED
            and not task.failed_attempts
            and is_checked(run, task.spec, task.checked_by)
        ):
            for name in task.lessons_given:
                lessons.confirm(name, f"{run.id}/{task.id}", task.since)
        diaries.write(self._world.disk, diaries.entry_for(run, task, self._world.redact))
