"""The actors that ask a fresh agent about a goal: for its plan, or whether it is met. Restarted, one attaches again."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import anyio

from bernstein.core import events as ev
from bernstein.core.goals import PLANNER_ROLE, commits_of
from bernstein.core.state import GoalAgent, GoalState, State
from bernstein.core.values import OUTSIDE, Failure, FailureKind, Route, Verdict
from bernstein.errors import BernsteinError, DiskFull, InputError
from bernstein.git.repository import BranchGone
from bernstein.journal import layout
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.ids import check_ids
from bernstein.plan.model import Task
from bernstein.plan.steps import headline
from bernstein.redaction import Redactor
from bernstein.runtime import planner
from bernstein.runtime.context import Context, Packages, ReleaseWorkspace, StopAgent
from bernstein.runtime.ports import Repository
from bernstein.runtime.prompts.goals import for_goal_check
from bernstein.runtime.prompts.sections import Audience, added_sections, as_text, filter_at
from bernstein.runtime.session.ask_agent import AgentAnswer, answer_of, ask_agent
from bernstein.runtime.session.replies import MOST_SUBTASKS, fenced_blocks, read_verdict
from bernstein.runtime.workspaces import acquire
from bernstein.text import clip
from bernstein_actors import Actor

LONGEST_REASON = 4000
LONGEST_ANSWER = 30_000


@dataclass(frozen=True)
class _Question:
    """A copy of what the state says of a goal."""

    agent: GoalAgent
    goal: GoalState
    branch: str
    commits: list[str]
    tasks: list[str]


def _question(name: str, state: State) -> _Question | None:
    run = state.run
    if not (run and (agent := next((it for it in run.goal_agents if it.id == name), None))):
        return None
    goal = run.goals[agent.goal]
    tasks = [
        f"{it.id}: {it.spec.title}"
        + (f" (no change; its agent said: {it.author_summary!r})" if it.needs_no_change else "")
        for it in map(run.tasks.__getitem__, goal.tasks)
    ]
    return _Question(replace(agent), replace(goal), run.branch, commits_of(state, goal), tasks)


class _GoalActor(Actor[StopAgent]):
    """Has one read-only agent answer, and submits the result."""

    role: str
    packages: Packages

    def __init__(self, context: Context, name: str) -> None:
        self._context, self._world, self._name = context, context.world, name
        self._stop, self._starting = anyio.Event(), anyio.CancelScope()

    @abstractmethod
    async def _prompt(self, question: _Question, cli: str, commit: str) -> str: ...

    @abstractmethod
    async def _result(self, question: _Question) -> ev.InputEvent: ...

    @abstractmethod
    def _failed(self, agent: GoalAgent, why: str) -> ev.InputEvent:
        """The result if no agent could be started."""

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def receive(self, message: StopAgent) -> None:
        self._stop.set()
        self._starting.cancel()

    async def _run(self) -> None:
        if question := await self._context.read_state(partial(_question, self._name)):
            if question.agent.stopping:
                await self.receive(StopAgent())
            try:
                event = await self._result(question)
            except (DiskFull, BranchGone):
                raise
            except BernsteinError as error:
                if self._world.jobs.attach(self._name):
                    raise  # Its answer has been paid for, and a restart collects it.
                event = self._failed(question.agent, self._world.redact(str(error)))
            await self._context.submit(event)
        # Only now that the result is on record may its traces go.
        self._context.workspaces.tell_urgent(ReleaseWorkspace(self._name))
        await self._world.jobs.remove(self._name)
        self.stop()

    async def _ask(
        self, question: _Question, route: Route, task: str, transcript: str
    ) -> tuple[AgentAnswer, str] | None:
        """With the commit that the agent saw. None if it was stopped before it began."""
        world, name, run = self._world, self._name, self._context.run
        if job := world.jobs.attach(name):
            answer = await answer_of(world, name, job, route, transcript, self._stop, watched=job.alive)
            return answer, job.note.base
        commit = await world.repository.tip(question.branch)
        prompt, worktree = await self._prompt(question, route.cli, commit), None
        with self._starting:
            worktree = await acquire(self._context, name, "agent", commit, packages=self.packages)
        if worktree is None or self._stop.is_set():
            return None
        world.disk.write(layout.prompt(run, name), world.redact(prompt).encode(errors="replace"))
        answer = await ask_agent(
            world,
            name,
            route,
            self.role,
            worktree,
            prompt,
            run=run,
            task=task,
            transcript=transcript,
            base=commit,
            stop=self._stop,
        )
        return answer, commit


class Planner(_GoalActor):
    """One try at a goal's plan. The core decides whether there is another."""

    role, packages = PLANNER_ROLE, "none"

    async def _prompt(self, question: _Question, cli: str, commit: str) -> str:
        goal = question.goal
        last_try = goal.rejected_plans[-1] if goal.rejected_plans else ()
        return await planner.planning_prompt(self._world, cli, goal.text, commit, *last_try)

    def _failed(self, agent: GoalAgent, why: str) -> ev.PlannerEnded:
        return ev.PlannerEnded(agent.goal, agent.id, failure=why)

    async def _result(self, question: _Question) -> ev.PlannerEnded:
        world, goal, route = self._world, question.goal, question.agent.route
        if route.cli == OUTSIDE or not world.jobs.attach(self._name):
            route = world.planner(route)
        transcript = planner.transcript_of(world, goal.text)
        ended = ev.PlannerEnded(goal.id, self._name, transcript=transcript)
        if (asked := await self._ask(question, route, planner.PLANNER_TASK, transcript)) is None:
            return ended
        answer, commit = asked
        call = ev.Planned(goal.text, route, answer.usage, model=answer.model, for_live_run=True)
        if answer.failure:
            return replace(
                ended, call=call, failure=f"No plan was made: {world.redact(answer.failure.message)}"
            )
        if answer.outcome.interrupted:
            return replace(ended, call=call)
        try:
            plan = await planner.save_plan(world, goal.text, answer.text, commit, goal.trust)
        except InputError as error:
            return replace(ended, call=call, answer=clip(answer.text, LONGEST_ANSWER), errors=str(error))
        call = replace(call, path=planner.plan_file(goal.text, world.redact))
        try:
            check_ids([task.id for task in plan.tasks], Redactor(world.environment))
            for task in plan.tasks:
                world.vet(task)
        except BernsteinError as error:
            return replace(ended, call=call, failure=world.redact(str(error)))
        return replace(ended, call=call, tasks=tuple(in_dependency_order(plan.tasks)))


class GoalChecker(_GoalActor):
    """Holds a goal's whole change against the goal."""

    role, packages = "reviewer", "tree"

    async def _prompt(self, question: _Question, cli: str, commit: str) -> str:
        world, filters = self._world, await filter_at(self._world, commit)
        diff = filters.patch(await _total_diff(world.repository, question.commits))
        told = await added_sections(world, Audience(cli, commit, filters))
        return for_goal_check(question.goal.text, world, question.tasks, diff, as_text(told))

    def _failed(self, agent: GoalAgent, why: str) -> ev.GoalChecked:
        return ev.GoalChecked(agent.goal, agent.id, agent.route, failure=Failure(FailureKind.SETUP, why))

    async def _result(self, question: _Question) -> ev.GoalChecked:
        world, agent = self._world, question.agent
        event = ev.GoalChecked(agent.goal, agent.id, agent.route, jitter=world.random())
        transcript = layout.transcript(self._context.run, agent.id)
        if (asked := await self._ask(question, agent.route, agent.goal, transcript)) is None:
            return replace(event, interrupted=True)
        answer, commit = asked
        failure, outcome = answer.failure, answer.outcome
        verdict = None if failure or outcome.interrupted else read_verdict(answer.text)
        verdict = verdict and replace(verdict, text=clip(verdict.text, LONGEST_REASON))
        missing = verdict if verdict and verdict.decision == "fail" else None
        return replace(
            event,
            commit=commit,
            verdict=verdict,
            tasks=await self._tasks(question.goal.text, answer.text, missing, commit) if missing else (),
            failure=failure and replace(failure, message=world.redact(failure.message), output=""),
            trouble=outcome.trouble,
            reset_at=outcome.reset_at,
            interrupted=outcome.interrupted,
            usage=answer.usage,
            model=answer.model,
        )

    async def _tasks(self, goal: str, reply: str, verdict: Verdict, commit: str) -> tuple[Task, ...]:
        """The check has been paid for, so if its tasks cannot be used, its words become one."""
        world = self._world
        paths = await world.repository.paths(commit)
        for block in reversed([it for it in fenced_blocks(reply) if "title" in it]):
            try:
                tasks = planner.read_tasks(world, block, paths).tasks
                for task in tasks[:MOST_SUBTASKS]:
                    world.vet(task)
            except BernsteinError:
                continue
            if len(tasks) <= MOST_SUBTASKS:
                return tuple(in_dependency_order(tasks))
        said = f"The goal:\n\n{goal}\n\nA check of the work so far says:\n\n{clip(reply, 20_000)}"
        role = next(iter(world.settings.team), Task.model_fields["role"].default)
        title = headline(f"Finish the goal: {verdict.text}")
        return (Task(id="finish-goal", title=title, description=said, role=role),)


async def _total_diff(repository: Repository, commits: Sequence[str]) -> str:
    """One diff for each unbroken stretch of these commits, so that others' work in between is left out."""
    parents = {it: parent for it in commits if (parent := await repository.resolve(f"{it}^"))}
    children = {parent: it for it, parent in parents.items()}
    patches = []
    for first in (it for it in parents if parents[it] not in parents):
        last = first
        while last in children:
            last = children[last]
        patches.append(await repository.patch(parents[first], last))
    return "".join(patches)
