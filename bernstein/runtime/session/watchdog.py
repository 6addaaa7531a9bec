"""Keeping watch on a running agent, ending it when it must end, and telling how it ended.

Output, file activity and the HEARTBEAT file all count as life, so an agent need not know of signal files.
The steps are WAKEUP, SHUTDOWN, SIGTERM, SIGKILL, and the work is saved before any signal is sent.
"""

import contextlib
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import anyio
import anyio.lowlevel

from bernstein.adapters import hook_program
from bernstein.adapters.contract import Trouble
from bernstein.adapters.parsing.troubles import reset_time
from bernstein.core.agent_reports import AgentErrorKind, Usage
from bernstein.core.events import AgentEnded, UsageReported
from bernstein.core.paths import matches_any
from bernstein.core.values import Failure, FailureKind
from bernstein.extension import SessionWatcher
from bernstein.git.command import GitError
from bernstein.runtime import file_requests
from bernstein.runtime.context import Context
from bernstein.runtime.ports import AwakeClock, Job, World
from bernstein.runtime.session.output import AgentOutput

URGENT_POLL = 0.03
FASTEST_POLL, SLOWEST_POLL = 0.1, 3.0
HEARTBEAT_EVERY = 5.0
LINGER = 3.0
URGENT_GRACE = 0.5
TERM_GRACE = 4.0
STRAY_STRIKES = 3
# Each report is a line of the journal, so they are frequent only where a hard cap depends on them.
REPORT_SECONDS, REPORT_SECONDS_UNDER_A_CAP = 15.0, 0.5

_UNENFORCED = "it was started under `permissions`, and the extension that enforces them is missing"
_FAILURE_FOR = {
    AgentErrorKind.CONTEXT_FULL: FailureKind.CONTEXT_FULL,
    AgentErrorKind.PERMISSION_DENIED: FailureKind.SETUP,
    AgentErrorKind.REFUSED: FailureKind.REFUSED,
}
_TRANSIENT = {
    AgentErrorKind.LOGIN: "is not logged in",
    AgentErrorKind.LIMIT: "reached a usage limit",
    AgentErrorKind.MODEL_LIMIT: "reached a limit on this model",
    AgentErrorKind.OVERLOAD: "is overloaded or unreachable",
    AgentErrorKind.CONVERSATION_LOST: "no longer has the conversation",
}


@dataclass(frozen=True)
class RunningAgent:
    """An agent that has been started or adopted."""

    world: World
    name: str
    """Of its session and its job."""
    job: Job
    output: AgentOutput
    context: Context | None = None
    task: str = ""
    """These two are set for a task's agent, and not for one that is only asked a question, as a planner is."""


@dataclass(frozen=True)
class StopReason:
    """Why we are ending an agent."""

    kind: str
    """A `FailureKind`, or one of the two below."""
    message: str
    patient: bool = False
    """Whether it has the full grace period to answer SHUTDOWN."""


INTERRUPTED = StopReason("interrupted", "the run is stopping")
FINISHED = StopReason("finished", "it did not exit after its last word")


@dataclass(frozen=True)
class AgentExit:
    """How an agent's process ended. With nothing set, it finished and gave a result."""

    failure: Failure | None = None
    trouble: AgentErrorKind | None = None
    """Set only for trouble that is not the task's."""
    reset_at: float | None = None
    interrupted: bool = False


async def watchers_for(agent: RunningAgent) -> list[SessionWatcher]:
    watchers = list(filter(None, [await it.watch_session(agent) for it in agent.world.extensions]))
    if agent.job.note.hook and not any(hook_program.KIND in it.requests() for it in watchers):
        watchers.append(SessionWatcher())
        watchers[-1].violation = _UNENFORCED
    return watchers


def without_work(ended: AgentEnded) -> AgentEnded:
    """The work stays under its ref, but no later attempt goes on from it."""
    return replace(ended, work=None, unresolved=None, subtasks=(), verdict=None, conversation=None)


class Watchdog:
    def __init__(
        self,
        agent: RunningAgent,
        watchers: Sequence[SessionWatcher],
        timeout: float,
        save: Callable[[], Awaitable[object]] = anyio.lowlevel.checkpoint,
        owned: Sequence[str] = (),
    ) -> None:
        """`owned` are the files that the agent should keep to."""
        world, job = agent.world, agent.job
        self._agent, self._world, self._job, self._output = agent, world, job, agent.output
        self._timeout, self._timeouts, self._save, self._owned = timeout, world.settings.timeouts, save, owned
        self._watchers = agent.output.watchers = watchers
        self._handlers = {kind: handler for it in watchers for kind, handler in it.requests().items()}
        self._urgent = any(it.urgent for it in watchers)
        self._signals = world.jobs.signals(agent.name)
        self._clock = AwakeClock(world)
        if job.alive and job.note.began_awake is not None:  # The machine may have slept while no one watched.
            self._discount(AwakeClock(world, (job.note.began, job.note.began_awake)).lap()[1])
        self._last_life = self._last_scope_check = self._reported_at = world.now()
        self._reported = Usage()
        self._last_heartbeat = 0.0
        self._last_word_at: float | None = None
        self._woken_at: float | None = None
        self._strays = self._strikes = 0
        self._ending, self._hurry = anyio.Event(), anyio.Event()
        if self.reason:
            self.end(self.reason)

    @property
    def reason(self) -> StopReason | None:
        noted = self._job.note.ended_by
        return StopReason(noted[0], noted[1]) if noted else None

    @property
    def violation(self) -> str | None:
        return next((it.violation for it in self._watchers if it.violation), None)

    @property
    def _waited(self) -> float:
        return sum(it.waited for it in self._watchers)

    def amend(self, ended: AgentEnded) -> AgentEnded:
        """The result as the watchers will have it."""
        ended = replace(ended, seconds=round(max(ended.seconds - self._waited, 0), 3))
        if violation := self.violation:
            kept = ended.work or ended.unresolved
            failure = Failure(FailureKind.SETUP, violation + (f". Its work is at {kept.ref}" if kept else ""))
            return replace(without_work(ended), failure=failure, trouble=None, interrupted=False)
        for watcher in self._watchers:
            ended = watcher.amend(ended)
        return ended

    def end(self, reason: StopReason) -> None:
        """The first reason stands. It is noted with the job, so it outlives us."""
        if not self._ending.is_set() and self._job.alive:
            self._ending.set()
            self._job.annotate(replace(self._job.note, ended_by=(reason.kind, reason.message)))
        if not reason.patient:
            self._hurry.set()

    async def until_over(self) -> None:
        async with anyio.create_task_group() as group:
            if self._urgent:
                group.start_soon(self._serve_urgently)
            group.start_soon(self._watch)
            group.start_soon(self._escalate)
            await self._job.wait()
            group.cancel_scope.cancel()
        self._allow_for_sleep(2 * SLOWEST_POLL)
        await self._job.end()
        await self._output.finish(self._job.ending().code)
        await file_requests.serve(self._signals, self._handlers)

    async def _serve(self) -> None:
        await file_requests.serve(self._signals, self._handlers)
        for watcher in self._watchers:
            await watcher.poll()

    async def _serve_urgently(self) -> None:
        while True:
            await self._serve()
            await _next_tick(URGENT_POLL)

    async def _watch(self) -> None:
        pause = FASTEST_POLL
        while True:
            await _next_tick(waited := pause)
            # An agent that never stops printing must still meet its deadline.
            with anyio.move_on_after(SLOWEST_POLL) as flooding:
                spoke = await self._output.pump()
            spoke = flooding.cancelled_caught or spoke
            slower = min(pause * 3, SLOWEST_POLL, self._timeouts.idle / 2)
            pause = FASTEST_POLL if spoke or self._urgent else slower
            if spoke:
                self._saw_life()
            if not self._urgent:
                await self._serve()
            self._allow_for_sleep(waited + SLOWEST_POLL * flooding.cancelled_caught)
            if not self._ending.is_set() and (reason := await self._reason_to_stop()):
                self.end(reason)

    def _allow_for_sleep(self, expected: float) -> None:
        if jump := self._clock.lap(expected)[1]:
            self._discount(jump)
            self._last_life = self._last_scope_check = self._last_heartbeat = self._world.now()
            self._last_word_at = self._woken_at = None

    def _discount(self, jump: float) -> None:
        """Moves the agent's start, so that a sleep or a change of the clock is no part of its time."""
        if jump:
            began = self._job.note.began + jump
            awake = self._world.monotonic() - (self._world.now() - began)
            self._job.annotate(replace(self._job.note, began=began, began_awake=awake))

    def _saw_life(self) -> None:
        self._last_life = now = self._world.now()
        if now - self._last_heartbeat >= HEARTBEAT_EVERY:
            self._last_heartbeat = now
            self._signals.put("HEARTBEAT", f"{now:.0f}\n")

    async def _reason_to_stop(self) -> StopReason | None:
        now, output = self._world.now(), self._output
        if queued := self._job.queued_until:
            self._last_life = max(self._last_life, queued)
            self._last_word_at = self._last_word_at and max(self._last_word_at, queued)
        if violation := self.violation:
            return StopReason(FailureKind.SETUP, violation)
        self._last_life = max([self._last_life, *(it.waited_until for it in self._watchers)])
        if output.trouble and output.trouble.fatal:
            return FINISHED
        over = output.result is not None
        self._last_word_at = (self._last_word_at or now) if over else None
        if self._last_word_at is not None:
            return FINISHED if now - self._last_word_at >= LINGER else None
        if self._signals.modified("SHUTDOWN") is not None:
            return StopReason(
                INTERRUPTED.kind, "someone put a SHUTDOWN file in its signal folder", patient=True
            )
        if now >= max(self._job.note.began, queued) + self._timeout + self._waited:
            return StopReason(
                FailureKind.TIMEOUT, f"it ran out of time after {_span(self._timeout)}", patient=True
            )
        if excess := await self._overspending(now):
            return StopReason(FailureKind.RUNAWAY, excess)
        if output.looping_on:
            times = self._world.settings.max_repeats
            return StopReason(
                FailureKind.LOOPING, f"it did the same thing {times} times running: {output.looping_on[:200]}"
            )
        return await self._stalled(now) or await self._too_many_stray_files(now)

    async def _overspending(self, now: float) -> str | None:
        """It also reports what has been used so far."""
        settings, agent, used = self._world.settings, self._agent, self._output.usage
        if 0 < settings.max_tokens_per_agent <= used.tokens - used.cache_read_tokens:
            return f"it used more than max_tokens_per_agent, {settings.max_tokens_per_agent:,} tokens"
        capped = settings.hard_budget is not None or settings.agent_budget is not None
        if now - self._reported_at < (REPORT_SECONDS_UNDER_A_CAP if capped else REPORT_SECONDS):
            return None
        usage = await self._output.priced_usage()
        if agent.context and usage != self._reported and (usage.tokens or usage.cost_usd):
            self._reported, self._reported_at = usage, now
            await agent.context.report(UsageReported(agent.task, agent.name, usage))
        if settings.agent_budget is not None and (usage.cost_usd or 0) >= settings.agent_budget:
            return f"it spent more than its agent_budget of ${settings.agent_budget:.2f}"
        return None

    async def _stalled(self, now: float) -> StopReason | None:
        if now - self._last_life >= self._timeouts.idle:
            edited = await self._world.workspaces.last_change(self._job.note.worktree)
            seen = max(edited, self._signals.modified("HEARTBEAT") or 0)
            self._last_life = max(self._last_life, min(seen, now))
        if now - self._last_life < self._timeouts.idle:
            if self._woken_at is not None:
                self._signals.take("WAKEUP")
            self._woken_at = None
        elif self._woken_at is None:
            self._woken_at = now
            self._send(
                "WAKEUP", "There has been no output or file activity. Show a sign of life, or be stopped."
            )
        elif now - self._woken_at >= self._timeouts.grace:
            message = f"it showed no output or file activity for {_span(now - self._last_life)}"
            return StopReason(FailureKind.STALLED, message, patient=True)
        return None

    async def _too_many_stray_files(self, now: float) -> StopReason | None:
        most = self._world.settings.max_stray_files
        if not self._owned or not most or now - self._last_scope_check < self._timeouts.grace:
            return None
        self._last_scope_check = now
        changed: list[str] = []
        with contextlib.suppress(GitError):  # The agent may be in the middle of its own git command.
            changed = await self._world.workspaces.changed_paths(self._job.note.worktree)
        strays = [path for path in changed if not matches_any(self._owned, path)]
        grew, self._strays = len(strays) > self._strays, max(self._strays, len(strays))
        if not grew or len(strays) <= most:
            return None
        self._strikes += 1
        message = (
            f"it kept changing files outside its task: {len(strays)} of them, such as {', '.join(strays[:3])}"
        )
        if self._strikes < STRAY_STRIKES:
            self._send("WAKEUP", "You are changing many files outside your task. Keep to it, or be stopped.")
            return None
        return StopReason(FailureKind.OUT_OF_SCOPE, message, patient=True)

    async def _escalate(self) -> None:
        await self._ending.wait()
        assert self.reason
        self._send("SHUTDOWN", f"Stop now: {self.reason.message}. Your changes are kept.")
        with anyio.move_on_after(self._timeouts.grace):
            await self._hurry.wait()
            await anyio.sleep(URGENT_GRACE)
        with contextlib.suppress(GitError), anyio.move_on_after(TERM_GRACE):
            await self._save()
        self._job.terminate()
        await anyio.sleep(TERM_GRACE)
        await self._job.end()

    def _send(self, signal: str, text: str) -> None:
        self._signals.put(signal, text + "\n")
        self._output.remark(f"{signal}: {text}")


async def _next_tick(period: float) -> None:
    """Sessions with the same period poll together, since waking the process costs more than a poll."""
    ticks = math.floor(anyio.current_time() / period + 0.1)  # A timer may fire a hair early.
    await anyio.sleep_until((ticks + 1) * period)


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} s"


def exit_of(agent: RunningAgent, reason: StopReason | None, *, watched: bool) -> AgentExit:
    """Exit 0 is not success, and words in ordinary output are not an error.

    `watched` is false for a process that was already gone when we came back.
    """
    output, ending = agent.output, agent.job.ending()
    profile = agent.world.adapter(output.route.cli).profile
    if ending.outage and reason in (None, FINISHED):  # The run waits, as it does for a provider.
        return AgentExit(Failure(FailureKind.AGENT_ERROR, _line(ending.outage)), AgentErrorKind.OVERLOAD)
    if ending.lost and not (reason and reason.kind == INTERRUPTED.kind):
        return AgentExit(Failure(FailureKind.AGENT_ERROR, "its work did not come back from the sandbox"))
    ours = reason is not None or ending.signalled or ending.code is None
    # Plain-text CLIs have no result but their exit code, and some exit 0 on SIGTERM.
    believable = profile.capabilities.channel != "text" if ours else ending.code == 0
    if output.result is not None and not output.trouble_came_last and believable:
        return AgentExit()
    if reason and reason.kind == INTERRUPTED.kind:
        return AgentExit(interrupted=True)
    # Even past a deadline: a CLI that spent its time retrying a provider has not failed its task.
    trouble = output.trouble if output.trouble_came_last else None
    lost_nothing = trouble and trouble.kind is AgentErrorKind.CONVERSATION_LOST and not output.resumed
    if trouble and trouble.kind in _TRANSIENT and not lost_nothing:
        return _transient(agent, trouble, watched=watched)
    said = "\n".join(output.last_words)[-4000:]
    if reason and reason.kind != FINISHED.kind:
        return AgentExit(Failure(FailureKind(reason.kind), reason.message, said))
    if ending.overdue:
        return AgentExit(Failure(FailureKind.TIMEOUT, "it ran out of time", said))
    if ours and not watched and not reason:
        return AgentExit(interrupted=True)
    if trouble and trouble.kind is AgentErrorKind.UNKNOWN_MODEL:
        return AgentExit(
            Failure(FailureKind.SETUP, f"{profile.name}: {_line(trouble.message)}", said), trouble.kind
        )
    if trouble:
        kind = _FAILURE_FOR.get(trouble.kind, FailureKind.AGENT_ERROR)
        said = output.summary() if kind is FailureKind.CONTEXT_FULL else said
        return AgentExit(Failure(kind, f"{profile.name}: {_line(trouble.message)}", said))
    how = "was killed" if ours else f"exited with {ending.code}" if ending.code else "exited without a result"
    last = f": {_line(output.last_words[-1])}" if output.last_words else ""
    kind = (
        FailureKind.SETUP
        if ending.code in (126, 127) and output.conversation is None
        else FailureKind.AGENT_ERROR
    )
    return AgentExit(Failure(kind, f"{profile.name} {how}{last}", said))


def _transient(agent: RunningAgent, trouble: Trouble, *, watched: bool) -> AgentExit:
    world, route, now = agent.world, agent.output.route, agent.world.now()
    profile = world.adapter(route.cli).profile
    login = world.credentials.login_advice(profile, route)
    fix = f". {login}" if trouble.kind is AgentErrorKind.LOGIN and login else ""
    message = f"{profile.name} {_TRANSIENT[trouble.kind]} ({_line(trouble.message)}){fix}".rstrip(".")
    reset_at = trouble.reset_at or (now + trouble.retry_after if trouble.retry_after else None)
    # A time of day that was printed while we were away may be yesterday's.
    reset_at = reset_at or (reset_time(trouble.message, now) if watched else None)
    return AgentExit(Failure(FailureKind.AGENT_ERROR, message), trouble.kind, reset_at)


def _line(text: str) -> str:
    return " ".join(text.split())[:300]
