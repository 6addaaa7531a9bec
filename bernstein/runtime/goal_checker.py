"""The actor that has a fresh agent hold a goal's whole change against the goal. Restarted, it attaches again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import anyio

from bernstein.core import events as ev
from bernstein.core.goals import commits_of
from bernstein.core.judging import clip
from bernstein.core.state import GoalCheck, State
from bernstein.core.values import Failure, FailureKind, Verdict
from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.repository import BranchGone
from bernstein.journal import layout
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.model import Task
from bernstein.plan.steps import headline
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.planner import read_tasks
from bernstein.runtime.ports import Repository
from bernstein.runtime.prompts.goals import for_goal_check
from bernstein.runtime.session.ask_agent import Answer, answer_of, ask_agent
from bernstein.runtime.session.replies import MOST_SUBTASKS, fenced_blocks, read_verdict
from bernstein.runtime.session.screening import screen_at
from bernstein.runtime.workspaces import acquire
from bernstein_actors import Actor

ROLE = "reviewer"
LONGEST_REASON = 4000


@dataclass(frozen=True)
class _Question:
    check: GoalCheck
    goal: str
    branch: str
    commits: list[str]
    tasks: list[str]


def _question(name: str, state: State) -> _Question | None:
    run = state.run
    if not (run and run.goal_check and run.goal_check.id == name):
        return None
    goal = run.goals[run.goal_check.goal]
    tasks = [
        f"{it.id}: {it.spec.title}"
        + (f" (no change; its agent said: {it.account!r})" if it.needs_no_change else "")
        for it in map(run.tasks.__getitem__, goal.tasks)
    ]
    return _Question(replace(run.goal_check), goal.text, run.branch, commits_of(state, goal), tasks)


class GoalChecker(Actor[msg.Stop]):
    def __init__(self, context: Context, name: str) -> None:
        self._context, self._world, self._name = context, context.world, name
        self._stop, self._starting = anyio.Event(), anyio.CancelScope()

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def receive(self, message: msg.Stop) -> None:
        self._stop.set()
        self._starting.cancel()

    async def _run(self) -> None:
        if question := await self._context.read_state(partial(_question, self._name)):
            check = question.check
            if check.stopping:
                await self.receive(msg.Stop())
            event = ev.GoalChecked(check.goal, check.id, check.route, jitter=self._world.random())
            try:
                event = await self._ask(question, event)
            except (DiskFull, BranchGone):
                raise
            except BernsteinError as error:
                if self._world.jobs.attach(self._name):
                    raise  # Its answer has been paid for, and a restart collects it.
                event = replace(event, failure=Failure(FailureKind.SETUP, self._world.redact(str(error))))
            await self._context.submit(event)
        # Only now that the result is on record may its traces go.
        self._context.workspaces.tell_urgent(msg.Release(self._name))
        await self._world.jobs.remove(self._name)
        self.stop()

    async def _ask(self, question: _Question, event: ev.GoalChecked) -> ev.GoalChecked:
        world, name = self._world, self._name
        if job := world.jobs.attach(name):
            commit, transcript = job.note["base"], layout.transcript(self._context.run, name)
            answer = await answer_of(world, name, job, event.route, transcript, self._stop, watched=job.alive)
        else:
            commit = await world.repository.tip(question.branch)
            if (started := await self._start(question, commit)) is None:
                return replace(event, interrupted=True)
            answer = started
        failure, outcome = answer.failure, answer.outcome
        verdict = None if failure or outcome.interrupted else read_verdict(answer.text)
        verdict = verdict and replace(verdict, text=clip(verdict.text, LONGEST_REASON))
        missing = verdict if verdict and verdict.decision == "fail" else None
        return replace(
            event,
            commit=commit,
            verdict=verdict,
            tasks=await self._tasks(question.goal, answer.text, missing, commit) if missing else (),
            failure=failure and replace(failure, message=world.redact(failure.message), output=""),
            trouble=outcome.trouble,
            reset_at=outcome.reset_at,
            interrupted=outcome.interrupted,
            usage=answer.usage,
            model=answer.model,
        )

    async def _start(self, question: _Question, commit: str) -> Answer | None:
        """None if it was stopped before the agent began."""
        world, name, run, check = self._world, self._name, self._context.run, question.check
        diff = (await screen_at(world, commit)).patch(await _total_diff(world.repository, question.commits))
        prompt, worktree = for_goal_check(question.goal, world, question.tasks, diff), None
        with self._starting:
            worktree = await acquire(self._context, name, "agent", commit)
        if worktree is None or self._stop.is_set():
            return None
        world.disk.write(layout.prompt(run, name), world.redact(prompt).encode(errors="replace"))
        return await ask_agent(
            world,
            name,
            check.route,
            ROLE,
            worktree,
            prompt,
            run=run,
            task=check.goal,
            base=commit,
            stop=self._stop,
        )

    async def _tasks(self, goal: str, reply: str, verdict: Verdict, commit: str) -> tuple[Task, ...]:
        """The check has been paid for, so if its tasks cannot be used, its words become one."""
        world = self._world
        paths = await world.repository.paths(commit)
        for block in reversed([it for it in fenced_blocks(reply) if "title" in it]):
            try:
                tasks = read_tasks(world, block, paths).tasks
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
