"""A goal's plan: the saved one if there is one, or else a new one."""

import time
from dataclasses import replace

from bernstein.config.model import Overrides, Settings
from bernstein.core.budget import daily_spend, exhausted_budget
from bernstein.core.goals import planner_route
from bernstein.errors import BernsteinError, InputError
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan, Task, Trust
from bernstein.redaction import Redactor
from bernstein.runtime.planner import make_plan, plan_file
from bernstein.runtime.preflight.checks import find_target, preflight
from bernstein.runtime.project import Project
from bernstein.runtime.run import record


def saved_plan(project: Project, goal: str, *, fresh: bool) -> Plan | None:
    path, run = project.disk.path / plan_file(goal, Redactor(project.environment)), project.state().run
    # Repeating a command that was interrupted resumes it, even if that command said --fresh.
    resuming = (
        run
        and run.fresh
        and run.state in ("running", "stopped")
        and (run.plan.source or "").endswith(path.name)
    )
    return load_plan(path) if path.is_file() and (resuming or not fresh) else None


async def plan_goal(
    project: Project, goal: str, overrides: Overrides, target: str | None, trust: Trust
) -> Plan:
    if not goal.strip():
        raise InputError('The goal is empty. Say what you want done: `bernstein -g "GOAL"`.')
    repository, live = project.repository, project.live_run
    _, base = await find_target(repository, project.latest_run().branch if live else target)
    # A plan is only worth paying for if it could then be run.
    stand_in = Plan(name=goal, tasks=(Task(id="goal", title=goal),))
    available = (await preflight(project, stand_in, stand_in.tasks, overrides, base)).available
    available.check(route := planner_route(available.settings, overrides))
    _check_money(project, available.settings)
    world = project.world(available)
    commit = base or await repository.commit(await repository.empty_tree(), None, "Nothing yet\n")
    if live:
        async with project.planning:
            await make_plan(
                world,
                lambda it: live.context.submit(replace(it, for_live_run=True)),
                goal,
                route,
                commit,
                trust,
            )
    else:
        async with project.journal() as journal:
            await make_plan(world, lambda it: record(journal, it, world.now()), goal, route, commit, trust)
    return load_plan(project.disk.path / plan_file(goal, Redactor(project.environment)))


def _check_money(project: Project, settings: Settings) -> None:
    run, now = project.state().run, time.time()
    if run and project.live_run and (budget := exhausted_budget(run, now)):
        raise BernsteinError(f"No plan was made: the {budget.setting} of ${budget.limit:.2f} is spent.")
    today = daily_spend(project.state(), time.localtime().tm_gmtoff)
    if settings.daily_budget is not None and today.spent_at(now) >= settings.daily_budget:
        raise BernsteinError(f"No plan was made: the daily_budget of ${settings.daily_budget:.2f} is spent.")
