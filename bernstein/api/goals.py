"""A goal's plan: the saved one if there is one, or else a new one."""

from bernstein.api.preflight import find_target, preflight
from bernstein.api.project import Project
from bernstein.config.model import AgentChoice, Overrides
from bernstein.core.routing import pinned
from bernstein.errors import InputError
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan, Task
from bernstein.runtime.planner import ROLE, make_plan, plan_file


def saved_plan(project: Project, goal: str, *, fresh: bool) -> Plan | None:
    path, run = project.disk.path / plan_file(goal), project.state().run
    # Repeating a command that was interrupted resumes it, even if that command said --fresh.
    resuming = (
        run
        and run.fresh
        and run.state in ("running", "stopped")
        and (run.plan.source or "").endswith(path.name)
    )
    return load_plan(path) if path.is_file() and (resuming or not fresh) else None


async def plan_goal(project: Project, goal: str, overrides: Overrides, target: str | None) -> Plan:
    if not goal.strip():
        raise InputError('The goal is empty. Say what you want done: `bernstein -g "GOAL"`.')
    repository = project.repository
    _, base = await find_target(repository, target)
    # A plan is only worth paying for if it could then be run.
    stand_in = Plan(name=goal, tasks=(Task(id="goal", title=goal),))
    roster = (await preflight(project, stand_in, stand_in.tasks, overrides, base)).roster
    settings, flags = roster.settings, AgentChoice(cli=overrides.cli, model=overrides.model)
    route = pinned(settings, settings.roles.get(ROLE), flags, settings.planner)
    roster.check(route)
    async with project.journal() as journal:
        commit = base or await repository.commit(await repository.empty_tree(), None, "Nothing yet\n")
        await make_plan(project.world(roster), journal, goal, route, commit)
    return load_plan(project.disk.path / plan_file(goal))
