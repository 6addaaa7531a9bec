"""Which of a run's tasks belong to which story."""

from dataclasses import replace

from bernstein.core.state import RunState, TaskState
from bernstein.extras.forges.delivery.finished import FinishedRun

THE_REST = "other tasks"


def by_story(run: RunState) -> dict[str, list[TaskState]]:
    """Each story with all that it builds on, and then what no story needs. Empty if there are no stories."""
    needs = {task.id: list(task.spec.depends_on) for task in run.tasks.values()}
    for task in run.tasks.values():
        if task.parent:
            needs[task.parent].append(task.id)

    def with_needs(names: list[str]) -> list[TaskState]:
        found = set(names)
        while names:
            more = set(needs[names.pop()]) - found
            found |= more
            names += more
        return [task for task in run.tasks.values() if task.id in found]

    own: dict[str, list[str]] = {}
    for task in run.tasks.values():
        if task.spec.story:
            own.setdefault(task.spec.story, []).append(task.id)
    stories = {story: with_needs(names) for story, names in own.items()}
    taken = {task.id for tasks in stories.values() for task in tasks}
    if stories and (rest := [name for name in run.tasks if name not in taken]):
        stories[THE_REST] = with_needs(rest)
    return stories


def story_alone(run: FinishedRun, story: str, tasks: list[TaskState]) -> FinishedRun:
    names = {task.id for task in tasks}
    rows = [task for task in run.report.tasks if task.id in names]
    costs = [task.cost_usd for task in rows]
    cost = None if None in costs else sum(filter(None, costs))
    own = {"name": f"{story}: {run.report.name}", "tasks": rows, "cost_usd": cost}
    return replace(run, report=run.report.model_copy(update=own))
