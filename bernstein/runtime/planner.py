"""From a goal to a plan: what a planner is asked, and what is taken of its answer."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence

import anyio

from bernstein.core import events as ev
from bernstein.core.goals import PLANNER_ROLE, PLANNER_TRIES, no_usable_plan
from bernstein.core.paths import matches_any
from bernstein.core.values import Route, slug
from bernstein.errors import BernsteinError, InputError
from bernstein.gates.shell import runs_own_tests
from bernstein.journal import costs, layout
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Plan, Task, Trust, lowest_trust
from bernstein.plan.write import dump_plan
from bernstein.redaction import publishable
from bernstein.runtime.ports import World
from bernstein.runtime.prompts.goals import for_planning
from bernstein.runtime.prompts.sections import (
    Audience,
    added_sections,
    as_text,
    context_files,
    context_sections,
    filter_at,
    not_among,
)
from bernstein.runtime.session.ask_agent import ask_agent, is_asked
from bernstein.runtime.session.replies import as_proposed, unfenced

PLANNER_TASK = "plan"
"""What a planner is given as its task's id."""
_JOB, _WORKTREE = "planner", "agent-0"


class NoUsablePlan(BernsteinError):
    """The planner worked, and none of its answers to this goal was a plan."""


def plan_file(goal: str, redact: Callable[[str], str] = str) -> str:
    """The same goal always has the same file, which is how running it again finds its plan."""
    name = slug(" ".join(goal.lower().split()))
    if publishable(goal) != goal or redact(goal) != goal:  # The file's name goes into receipts.
        name = f"goal-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return f"{layout.PLANS}/{name}.yaml"


async def make_plan(
    world: World,
    record: Callable[[ev.Planned], Awaitable[object]],
    goal: str,
    route: Route,
    commit: str,
    trust: Trust,
) -> None:
    """For a caller that waits, with or without a run. Writes `plan_file(goal)`, or raises."""
    transcript, answer, errors = transcript_of(world, goal), "", ""
    try:
        for _ in range(PLANNER_TRIES):
            prompt = await planning_prompt(world, route.cli, goal, commit, answer, errors)
            if not is_asked(world, _JOB, prompt):
                await world.jobs.remove(_JOB)
                await world.workspaces.check_out(_WORKTREE, commit)
            reply = await ask_agent(
                world, _JOB, route, PLANNER_ROLE, _WORKTREE, prompt, task=PLANNER_TASK, transcript=transcript
            )
            answer, errors = reply.text, ""
            try:
                if not reply.failure:
                    await save_plan(world, goal, answer, commit, trust)
            except InputError as error:
                errors = str(error)
            saved = None if errors or reply.failure else plan_file(goal, world.redact)
            await record(ev.Planned(goal, route, reply.usage, saved, reply.model))
            costs.complete(world.disk)
            await world.jobs.remove(_JOB)
            if reply.failure:
                raise BernsteinError(f"No plan was made: {world.redact(reply.failure.message)}")
            if saved:
                return
    finally:
        with anyio.CancelScope(shield=True):
            await world.jobs.remove(_JOB)
            await world.workspaces.remove(_WORKTREE)
    raise NoUsablePlan(no_usable_plan(route, transcript, errors))


def transcript_of(world: World, goal: str) -> str:
    return plan_file(goal, world.redact).removesuffix("yaml") + "log"


async def planning_prompt(
    world: World, cli: str, goal: str, commit: str, answer: str = "", errors: str = ""
) -> str:
    """`answer` and `errors` are those of the try before."""
    filters = await filter_at(world, commit)
    told = await added_sections(world, Audience(cli, commit, filters))
    texts = await context_files(world, commit, not_among(told, world.settings.context_files), filters)
    context = [as_text(told), *context_sections(texts)]
    return for_planning(goal, world, await world.repository.paths(commit), context, answer, errors)


async def save_plan(world: World, goal: str, answer: str, commit: str, trust: Trust) -> Plan:
    """Raises `InputError` if the answer is no plan."""
    proposed = read_tasks(world, unfenced(answer), await world.repository.paths(commit))
    name = proposed.name if proposed.name != "the answer" else " ".join(goal.split())[:80]
    written = {"trust": lowest_trust(trust, "first-party")}
    tasks = tuple(it.model_copy(update=written) for it in proposed.tasks)
    plan = Plan(name=name, description=goal, check_goal=True, tasks=tasks)
    world.disk.write(plan_file(goal, world.redact), dump_plan(plan).encode())
    return plan


def read_tasks(world: World, text: str, paths: Sequence[str]) -> Plan:
    """What is taken of the tasks that an agent proposes for a goal. Raises `InputError`."""
    proposed = parse_plan(text, source="the answer")
    team = world.settings.team
    if earlier := sorted({task.role for task in proposed.tasks if team and task.role not in team}):
        raise InputError(f"The roles {', '.join(earlier)} are not in the team. Use only: {', '.join(team)}.")
    owned = [path for task in proposed.tasks for path in task.files]
    untouched = {path for path in paths if not matches_any(owned, path)}

    def accepted(task: Task) -> Task:
        # The gates run the author's own tests anyway, and a guess at their names could only be wrong.
        kept = (
            it for it in task.signals if it.type != "test_passes" or not runs_own_tests(it.value, untouched)
        )
        return as_proposed(task.model_copy(update={"signals": tuple(kept)}))

    return Plan(name=proposed.name, tasks=tuple(map(accepted, proposed.tasks)))
