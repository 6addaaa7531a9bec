"""The session actor. Restarted, it attaches to its agent again: it never starts a second one."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import anyio

from bernstein.core import events as ev
from bernstein.core.statuses import SessionStatus
from bernstein.core.usage import Usage
from bernstein.core.values import Failure, FailureKind, PromptInput, Purpose
from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.repository import BranchGone
from bernstein.journal import layout
from bernstein.runtime import messages as msg
from bernstein.runtime.candidates import WORK_LOST
from bernstein.runtime.context import Context
from bernstein.runtime.ports import Job
from bernstein.runtime.session.brief import Brief, brief_of
from bernstein.runtime.session.collect import collect_result, save_work
from bernstein.runtime.session.meter import Meter
from bernstein.runtime.session.outcome import Outcome, outcome_of
from bernstein.runtime.session.prepare import WorkLost, conversation_for, start_agent
from bernstein.runtime.session.requests import RequestServer
from bernstein.runtime.session.screening import guard_for
from bernstein.runtime.session.stream import Stream
from bernstein.runtime.session.tests_first import try_tests
from bernstein.runtime.session.watchdog import INTERRUPTED, Watchdog
from bernstein_actors import Actor

if TYPE_CHECKING:
    from bernstein.extras.permissions.approver import ToolCallApprover


class Session(Actor[msg.Stop | msg.Steer | msg.Answers]):
    def __init__(self, context: Context, name: str) -> None:
        self._context, self._world, self._name = context, context.world, name
        self._stoppable = anyio.CancelScope()
        self._stopping = False
        self._watchdog: Watchdog | None = None
        self._guard: ToolCallApprover | None = None
        self._steering: list[str] = []

    async def on_start(self) -> None:
        self.spawn(self._run)

    async def receive(self, message: msg.Stop | msg.Steer | msg.Answers) -> None:
        if isinstance(message, msg.Steer):
            self._steering.append(message.message)
        elif isinstance(message, msg.Stop):
            self._stopping = True
            self._stoppable.cancel()
        elif self._guard:
            self._guard.has_news = True
        self._pass_on()

    def _pass_on(self) -> None:
        if self._watchdog and self._steering:
            signals = self._world.jobs.signals(self._name)
            signals.put("COMMAND", "\n".join(filter(None, [signals.take("COMMAND"), *self._steering])))
            self._steering.clear()
        if self._watchdog and self._stopping:
            self._watchdog.end(INTERRUPTED)

    async def _run(self) -> None:
        if brief := await self._context.read_state(partial(brief_of, self._name)):
            self._stopping |= brief.session.status is SessionStatus.STOPPING
            await self._context.submit(await self._see_through(brief))
        # Only now that the result is on record may its traces go.
        self._context.workspaces.tell_urgent(msg.Release(self._name))
        await self._world.jobs.remove(self._name)
        self.stop()

    async def _see_through(self, brief: Brief) -> ev.AgentEnded:
        ended = partial(ev.AgentEnded, brief.task.id, self._name)
        if job := self._world.jobs.attach(self._name):
            return await self._follow(brief, job, adopted=True)
        if (tests := brief.session.turn.work) and tests.untried:
            finished = ended(work=replace(tests, untried=False), usage=Usage(cost_usd=0))
            is_whole = await self._world.repository.is_whole(tests)
            return await self._try_tests(brief, finished) if is_whole else ended(failure=WORK_LOST)
        if brief.session.status is SessionStatus.STARTING:
            try:
                with self._stoppable:
                    job = await start_agent(self._context, brief)
            except (DiskFull, BranchGone):
                raise
            except WorkLost:
                return ended(failure=WORK_LOST)
            except BernsteinError as error:
                return ended(failure=Failure(FailureKind.SETUP, self._world.redact(str(error))))
        return await self._follow(brief, job, adopted=False) if job else ended(interrupted=True)

    async def _follow(self, brief: Brief, job: Job, *, adopted: bool) -> ev.AgentEnded:
        world, worktree = self._world, job.note["worktree"]
        adapter, conversation = world.adapter(brief.route.cli), conversation_for(world, brief)
        watched = job.alive or not adopted
        parser = adapter.parser(conversation.usage if conversation else Usage())
        guard = self._guard = await guard_for(world, self._name, job, (self._context, brief.task.id))
        transcript = layout.transcript(brief.run, self._name)
        stream = guard.follow(parser, transcript) if guard else Stream(world, job, parser, transcript)
        owned = brief.task.files if brief.session.turn.purpose is Purpose.WORK else ()
        save = partial(save_work, world, brief, job)
        meter = Meter(world, brief.route, stream, partial(self._report_usage, brief))
        self._watchdog = Watchdog(
            world, self._name, job, stream, meter, brief.session.timeout, save, owned, guard
        )
        self._pass_on()
        prompt, inputs = (
            job.note.get("prompt", ""),
            tuple(PromptInput(*it) for it in job.note.get("inputs", ())),
        )
        await self._context.report(
            ev.AgentStarted(brief.task.id, self._name, job.pid, worktree, adopted, prompt, inputs)
        )
        requests = RequestServer(self._context, brief, **({"tool": guard.answer} if guard else {}))
        await self._watchdog.until_over(requests.serve)
        await requests.serve()

        outcome = outcome_of(
            adapter.profile,
            stream,
            job.ending(),
            self._watchdog.reason,
            watched=watched,
            resumed=conversation is not None,
            login=world.credentials.login_advice(adapter.profile, brief.route),
            now=world.now(),
        )
        if adopted and not world.workspaces.exists(worktree):
            # It was deleted while we were away, through no fault of the task.
            outcome = Outcome(interrupted=True)
        ended = await collect_result(self._context, brief, job, stream, outcome, await meter.usage())
        if brief.session.turn.purpose is Purpose.TEST:
            ended = await self._try_tests(brief, ended)
        return (
            guard.judged_end(replace(ended, seconds=round(max(ended.seconds - guard.waited, 0), 3)))
            if guard
            else ended
        )

    async def _try_tests(self, brief: Brief, ended: ev.AgentEnded) -> ev.AgentEnded:
        if not ended.work or ended.work.unchanged or ended.failure or ended.interrupted:
            return ended
        self._stoppable = anyio.CancelScope()
        if not self._stopping:
            with self._stoppable:
                work, failure = await try_tests(self._context, brief, ended.work)
                return replace(ended, work=work, failure=failure)
        return replace(ended, work=replace(ended.work, untried=True), interrupted=True)

    async def _report_usage(self, brief: Brief, usage: Usage) -> None:
        await self._context.report(ev.UsageReported(brief.task.id, self._name, usage))
