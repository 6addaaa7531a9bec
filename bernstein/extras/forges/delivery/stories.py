"""Pull requests that are rebuilt on the remote's base: one for each story, or a run without the user's commits.

Their commits are gated again, since they never stood alone.
"""

from dataclasses import replace
from typing import cast

from bernstein.api.orchestrator import Options
from bernstein.core.state import RunState
from bernstein.core.tasks import TaskState
from bernstein.errors import BernsteinError
from bernstein.extras.forges.delivery.finished import FinishedRun, finished_run
from bernstein.extras.forges.delivery.pulls import PullOptions, base_for, check_ready, deliver
from bernstein.extras.forges.delivery.session import ForgeSession, StageResult
from bernstein.extras.forges.publishing import STORIES, own_branch
from bernstein.plan.model import Plan


async def deliver_all(
    session: ForgeSession, run: FinishedRun, wanted: PullOptions, per: str | None = None
) -> list[StageResult]:
    """As one pull request, unless stories are asked for and the run has some."""
    stories = by_story(run.state) if (per or session.settings.forge.per) == "story" else {}
    check_ready(run)
    await session.check_login()
    if session.settings.forge.per == "story" and not (per or wanted.branch) and run.only_amends:
        await _check_not_split(session, run)
    if not (stories or wanted.rebase):
        return [await deliver(session, run, wanted)]
    base, tip = await base_for(session, wanted.base, run)
    if not stories:
        tasks = list(run.state.tasks.values())
        return [await _deliver_story(session, run, tasks, replace(wanted, base=base), tip)]
    return [
        await _deliver_story(session, story_alone(run, story, tasks), tasks, replace(wanted, base=base), tip)
        for story, tasks in stories.items()
    ]


async def _check_not_split(session: ForgeSession, run: FinishedRun) -> None:
    """What it amends may be in any number of stories' pull requests, on other commits."""
    is_on_earlier_work = run.state.base in await session.landed_on(run.branch)
    if is_on_earlier_work and not await session.fetch(run.branch):
        raise BernsteinError(
            "The earlier work has a pull request for each story, and none for this branch. Follow up the "
            "task without --run, or propose the whole branch with `bernstein pr --per run`."
        )


async def _deliver_story(
    session: ForgeSession, story: FinishedRun, tasks: list[TaskState], wanted: PullOptions, start: str
) -> StageResult:
    plan = _plan_of(story.state, story.report.name, tasks)
    if not plan.tasks:
        return StageResult(f"Nothing of {plan.name} landed, so it has no pull request.", 3)
    prefix = session.settings.forge.branch_prefix
    branch = prefix + STORIES + own_branch(plan, session.settings, session.mask).removeprefix(prefix)
    flags = cast(Options, story.state.overrides.model_dump(exclude_none=True))
    await session.check_push(wanted.branch or branch)
    report = await session.run(plan, branch, start, flags)
    if report.state != "succeeded":
        return StageResult(f"{plan.name} does not pass the gates on {wanted.base} alone. {report.reason}.", 3)
    alone = await finished_run(session.orchestrator, report.run_id)
    commits = {task.id: task.commit for task in alone.report.tasks}
    # The cost is that of the first run, and the commits, gates and receipt are those of this one.
    rows = [task.model_copy(update={"commit": commits.get(task.id)}) for task in story.report.tasks]
    own = {"tasks": rows, "run_id": alone.report.run_id, "receipt": alone.report.receipt}
    return await deliver(session, replace(alone, report=story.report.model_copy(update=own)), wanted)


def _plan_of(run: RunState, name: str, tasks: list[TaskState]) -> Plan:
    """A task that has landed elsewhere needs no agent: its commit goes through the queue again, in the same order."""
    parents = {task.parent for task in tasks}
    landed = [task for task in tasks if task.commit and (task.work or task.id not in parents)]
    landed.sort(key=lambda task: task.queue_number)
    specs = [
        task.spec.model_copy(update={"depends_on": (landed[index - 1].id,) if index else ()})
        for index, task in enumerate(landed)
    ]
    return run.plan.model_copy(update={"name": name, "tasks": tuple(specs), "source": None, "warnings": ()})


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
