"""From a goal to a plan: one read-only agent call, checked, and asked again with the errors if need be."""

import hashlib
from collections.abc import Awaitable, Callable

import anyio
import anyio.lowlevel

from bernstein.core import events as ev
from bernstein.core.usage import Usage
from bernstein.core.values import Route, slug
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import costs, layout
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Plan, Trust, lowest_trust
from bernstein.plan.write import dump_plan
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import launch
from bernstein.runtime.session.meter import Meter
from bernstein.runtime.session.outcome import Outcome, outcome_of
from bernstein.runtime.session.prompt import for_planning
from bernstein.runtime.session.replies import as_proposed, unfenced
from bernstein.runtime.session.stream import Stream
from bernstein.runtime.session.vigil import Vigil

TRIES = 3
ROLE = "manager"
_JOB, _WORKTREE = "planner", "agent-0"


def plan_file(goal: str) -> str:
    """The same goal always has the same file, which is how running it again finds its plan."""
    return f"{layout.PLANS}/{slug(' '.join(goal.lower().split()))}.yaml"


async def make_plan(
    world: World,
    record: Callable[[ev.Planned], Awaitable[object]],
    goal: str,
    route: Route,
    commit: str,
    trust: Trust,
) -> None:
    """Writes `plan_file(goal)`, or raises."""
    file, paths = plan_file(goal), await world.repository.paths(commit)
    context = {
        name: await world.repository.read_for_prompt(commit, name) for name in world.settings.context_files
    }
    texts = {name: data.decode(errors="replace") for name, data in context.items() if data}
    answer = errors = ""
    try:
        for _ in range(TRIES):
            prompt = for_planning(goal, world.settings, paths, texts, answer, errors)
            stream, outcome, usage = await _ask(
                world, route, commit, prompt, file.removesuffix("yaml") + "log"
            )
            answer, errors = world.redact(stream.result or ""), ""
            try:
                if not outcome.failure:
                    world.disk.write(file, dump_plan(_read(world, goal, answer, trust)).encode())
            except InputError as error:
                errors = str(error)
            saved = None if errors or outcome.failure else file
            await record(ev.Planned(goal, route, usage, saved, stream.model))
            costs.complete(world.disk)
            await world.jobs.remove(_JOB)
            if outcome.failure:
                raise BernsteinError(f"No plan was made: {world.redact(outcome.failure.message)}")
            if saved:
                return
    finally:
        with anyio.CancelScope(shield=True):
            await world.jobs.remove(_JOB)
            await world.worktrees.remove(_WORKTREE)
    raise BernsteinError(
        f"{route} gave no usable plan in {TRIES} tries. Its last answer is in "
        f".sdd/{file.removesuffix('yaml')}log, and this was wrong with it:\n{errors}\n"
        "Reword the goal, choose another model with --model, or write a plan yourself."
    )


async def _ask(
    world: World, route: Route, commit: str, prompt: str, transcript: str
) -> tuple[Stream, Outcome, Usage]:
    digest, timeout = (
        hashlib.sha256(prompt.encode(errors="replace")).hexdigest(),
        world.settings.timeouts.small,
    )
    job = world.jobs.attach(_JOB)
    # After a crash, the call that has been paid for is collected.
    if not (job and job.note.get("prompt") == digest and (job.alive or job.ending().code == 0)):
        await world.jobs.remove(_JOB)
        await world.worktrees.create(_WORKTREE, commit)
        await world.worktrees.check_out(_WORKTREE, commit)
        job = launch(
            world,
            _JOB,
            route=route,
            role=ROLE,
            worktree=_WORKTREE,
            prompt=prompt,
            timeout=timeout,
            variables={"BERNSTEIN_RUN_ID": "", "BERNSTEIN_TASK_ID": "plan", "BERNSTEIN_ATTEMPT": "1"},
            note={"prompt": digest},
            read_only=True,
        )
    adapter = world.adapter(route.cli)
    stream = Stream(world, job, adapter.parser(Usage()), transcript)
    meter = Meter(world, route, stream)
    vigil = Vigil(world, _JOB, job, stream, meter, timeout, anyio.lowlevel.checkpoint)
    await vigil.until_over()
    ending, now = job.ending(), world.now()
    outcome = outcome_of(adapter.profile, stream, ending, vigil.reason, watched=True, resumed=False, now=now)
    return stream, outcome, await meter.usage()


def _read(world: World, goal: str, answer: str, trust: Trust) -> Plan:
    proposed = parse_plan(unfenced(answer), source="the answer")
    team = world.settings.team
    if strangers := sorted({task.role for task in proposed.tasks if team and task.role not in team}):
        raise InputError(
            f"The roles {', '.join(strangers)} are not in the team. Use only: {', '.join(team)}."
        )
    name = proposed.name if proposed.name != "the answer" else " ".join(goal.split())[:80]
    written = {"trust": lowest_trust(trust, "first-party")}
    return Plan(
        name=name,
        description=goal,
        tasks=tuple(as_proposed(it).model_copy(update=written) for it in proposed.tasks),
    )
