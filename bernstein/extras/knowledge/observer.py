"""Writes each task's diary entry as it ends, and files the lesson or theme that it taught or confirmed."""

import anyio.lowlevel

from bernstein.core import events as ev
from bernstein.core.knowledge import INSTRUCTIVE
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
        self._clusters: diaries.Clusters | None = None

    async def __call__(self, record: ev.Record) -> None:
        match record.event:
            case ev.TaskMoved(task, target=target) if target in _ENDS:
                run = await self._context.read_run(lambda run: run)
                await self._write(run, run.tasks[task])
            case ev.RunResumed():  # A crash may have come between a task's end and its entry.
                run = await self._context.read_run(lambda run: run)
                written = {(entry.task, entry.at) for entry in diaries.read(self._world.disk, run.id)}
                for unwritten in [it for it in run.tasks.values() if (it.id, it.since) not in written]:
                    await self._write(run, unwritten)

    async def _write(self, run: RunState, task: TaskState) -> None:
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
        entry = diaries.entry_for(run, task, self._world.redact)
        diaries.write(self._world.disk, entry)
        alike = await self._cluster_of(entry) if entry.failed else []
        if len(alike) >= diaries.FEWEST and any(
            it.failure.kind in INSTRUCTIVE for it in task.failed_attempts
        ):
            lessons.revise(diaries.theme_of(alike).lesson, unless_forgotten=True)

    async def _cluster_of(self, entry: diaries.DiaryEntry) -> list[diaries.DiaryEntry]:
        if self._clusters is None:
            self._clusters = diaries.Clusters()
            for earlier in diaries.latest_failures(diaries.read(self._world.disk)):
                self._clusters.add(earlier)
                await anyio.lowlevel.checkpoint()  # Thousands of them take seconds.
        return self._clusters.add(entry)
