"""One read-only question to an agent, outside any attempt: for a plan, a summary or a goal's check."""

import hashlib
from dataclasses import dataclass

import anyio

from bernstein.core.agent_reports import Usage
from bernstein.core.values import Failure, FailureKind, Route
from bernstein.journal import layout
from bernstein.process.note import JobNote
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session.launch import AgentSpec, launch
from bernstein.runtime.session.output import AgentOutput
from bernstein.runtime.session.watchdog import (
    INTERRUPTED,
    AgentExit,
    RunningAgent,
    Watchdog,
    exit_of,
    watchers_for,
)


@dataclass(frozen=True)
class AgentAnswer:
    text: str
    failure: Failure | None
    usage: Usage
    model: str | None
    outcome: AgentExit


def is_asked(world: World, name: str, prompt: str) -> bool:
    """Whether a crash left this very call running or answered. It has been paid for, so it is collected."""
    job = world.jobs.attach(name)
    return job is not None and job.note.prompt == _digest(prompt) and (job.alive or job.ending().code == 0)


async def ask_agent(
    world: World,
    name: str,
    route: Route,
    role: str,
    worktree: str,
    prompt: str,
    *,
    run: str = "",
    task: str,
    transcript: str | None = None,
    base: str = "HEAD",
    stop: anyio.Event | None = None,
) -> AgentAnswer:
    """The caller removes the job, once it has recorded the cost."""
    job = world.jobs.attach(name) if is_asked(world, name, prompt) else None
    if job is None:
        await world.jobs.remove(name)
        variables = {"BERNSTEIN_RUN_ID": run, "BERNSTEIN_TASK_ID": task, "BERNSTEIN_ATTEMPT": "1"}
        agent = AgentSpec(route, role, world.settings.timeouts.small, variables, read_only=True)
        job = await launch(world, name, agent, prompt, JobNote(worktree, base, prompt=_digest(prompt)))
    return await answer_of(world, name, job, route, transcript or layout.transcript(run, name), stop)


async def answer_of(
    world: World,
    name: str,
    job: Job,
    route: Route,
    transcript: str,
    stop: anyio.Event | None,
    *,
    watched: bool = True,
) -> AgentAnswer:
    """`watched` is false for an agent that ended while no orchestrator was there."""
    output = AgentOutput(world, job, route, transcript)
    agent = RunningAgent(world, name, job, output)
    watchdog = Watchdog(agent, await watchers_for(agent), world.settings.timeouts.small)

    async def end_when_told(told: anyio.Event) -> None:
        await told.wait()
        watchdog.end(INTERRUPTED)

    async with anyio.create_task_group() as group:
        if stop:
            group.start_soon(end_when_told, stop)
        await watchdog.until_over()
        group.cancel_scope.cancel()
    outcome = exit_of(agent, watchdog.reason, watched=watched)
    failure = Failure(FailureKind.SETUP, watchdog.violation) if watchdog.violation else outcome.failure
    text = world.redact(output.result or "")
    return AgentAnswer(text, failure, await output.priced_usage(), output.model, outcome)


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.encode(errors="replace")).hexdigest()
