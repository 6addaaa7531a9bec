"""One read-only question to an agent, outside any attempt: for a plan, a summary or a goal's check."""

import hashlib
from dataclasses import dataclass

import anyio
import anyio.lowlevel

from bernstein.core.usage import Usage
from bernstein.core.values import Failure, FailureKind, Route
from bernstein.journal import layout
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session.launch import launch
from bernstein.runtime.session.meter import Meter
from bernstein.runtime.session.outcome import Outcome, outcome_of
from bernstein.runtime.session.screening import guard_for
from bernstein.runtime.session.stream import Stream
from bernstein.runtime.session.watchdog import INTERRUPTED, Watchdog


@dataclass(frozen=True)
class Answer:
    text: str
    failure: Failure | None
    usage: Usage
    model: str | None
    outcome: Outcome


def is_asked(world: World, name: str, prompt: str) -> bool:
    """Whether a crash left this very call running or answered. It has been paid for, so it is collected."""
    job = world.jobs.attach(name)
    return (
        job is not None
        and job.note.get("prompt") == _digest(prompt)
        and (job.alive or job.ending().code == 0)
    )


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
) -> Answer:
    """The caller removes the job, once it has recorded the cost."""
    timeout = world.settings.timeouts.small
    job = world.jobs.attach(name) if is_asked(world, name, prompt) else None
    if job is None:
        await world.jobs.remove(name)
        job = launch(
            world,
            name,
            route=route,
            role=role,
            worktree=worktree,
            prompt=prompt,
            timeout=timeout,
            variables={"BERNSTEIN_RUN_ID": run, "BERNSTEIN_TASK_ID": task, "BERNSTEIN_ATTEMPT": "1"},
            note={"prompt": _digest(prompt), "base": base},
            read_only=True,
        )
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
) -> Answer:
    """`watched` is false for an agent that ended while no orchestrator was there."""
    adapter, timeout = world.adapter(route.cli), world.settings.timeouts.small
    guard, parser = await guard_for(world, name, job), adapter.parser(Usage())
    stream = guard.follow(parser, transcript) if guard else Stream(world, job, parser, transcript)
    meter = Meter(world, route, stream)
    watchdog = Watchdog(world, name, job, stream, meter, timeout, anyio.lowlevel.checkpoint, guard=guard)

    async def end_when_told(told: anyio.Event) -> None:
        await told.wait()
        watchdog.end(INTERRUPTED)

    async with anyio.create_task_group() as group:
        if stop:
            group.start_soon(end_when_told, stop)
        await watchdog.until_over(guard.serve if guard else anyio.lowlevel.checkpoint)
        group.cancel_scope.cancel()
    outcome = outcome_of(
        adapter.profile,
        stream,
        job.ending(),
        watchdog.reason,
        watched=watched,
        resumed=False,
        now=world.now(),
        login=world.credentials.login_advice(adapter.profile, route),
    )
    failure = Failure(FailureKind.SETUP, guard.breach) if guard and guard.breach else outcome.failure
    return Answer(world.redact(stream.result or ""), failure, await meter.usage(), stream.model, outcome)


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.encode(errors="replace")).hexdigest()
