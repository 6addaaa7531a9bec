"""Keeping watch on a running agent, and ending it when it must end.

Output, file activity and the HEARTBEAT file all count as life, so an agent need not know of signal files.
The ladder is WAKEUP, SHUTDOWN, SIGTERM, SIGKILL, and the work is saved before any signal is sent.
"""

import contextlib
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio
import anyio.lowlevel

from bernstein.core.paths import matches_any
from bernstein.core.values import FailureKind
from bernstein.git.command import GitError
from bernstein.runtime.clock import AwakeClock
from bernstein.runtime.ports import Job, World
from bernstein.runtime.session.meter import Meter
from bernstein.runtime.session.stream import Stream

if TYPE_CHECKING:
    from bernstein.extras.permissions.approver import ToolCallApprover

GUARD_POLL = 0.03
FASTEST_POLL, SLOWEST_POLL = 0.1, 3.0
HEARTBEAT_EVERY = 5.0
LINGER = 3.0
URGENT_GRACE = 0.5
TERM_GRACE = 4.0
STRAY_STRIKES = 3


@dataclass(frozen=True)
class Reason:
    """Why we are ending an agent."""

    kind: str
    """A `FailureKind`, or one of the two below."""
    message: str
    patient: bool = False
    """Whether it has the full grace period to answer SHUTDOWN."""


INTERRUPTED = Reason("interrupted", "the run is stopping")
FINISHED = Reason("finished", "it did not exit after its last word")


class Watchdog:
    def __init__(
        self,
        world: World,
        name: str,
        job: Job,
        stream: Stream,
        meter: Meter,
        timeout: float,
        save: Callable[[], Awaitable[object]],
        owned: Sequence[str] = (),
        guard: "ToolCallApprover | None" = None,
    ) -> None:
        self._world, self._job, self._stream, self._save, self._owned = world, job, stream, save, owned
        self._meter, self._guard = meter, guard
        self._signals = world.jobs.signals(name)
        self._timeouts = world.settings.timeouts
        self._timeout = timeout
        self._clock = AwakeClock(world)
        if job.alive and "began_awake" in job.note:  # The machine may have slept while no one watched it.
            self._discount(AwakeClock(world, (job.note["began"], job.note["began_awake"])).lap()[1])
        self._last_life = self._last_scope_check = world.now()
        self._last_heartbeat = 0.0
        self._last_word_at: float | None = None
        self._woken_at: float | None = None
        self._strays = self._strikes = 0
        self._ending, self._hurry = anyio.Event(), anyio.Event()
        if earlier := job.note.get("ended_by"):
            self.end(Reason(*earlier))

    @property
    def reason(self) -> Reason | None:
        noted = self._job.note.get("ended_by")
        return Reason(*noted) if noted else None

    def end(self, reason: Reason) -> None:
        """The first reason stands. It is noted with the job, so it outlives us."""
        if not self._ending.is_set() and self._job.alive:
            self._ending.set()
            self._job.annotate(ended_by=[reason.kind, reason.message])
        if not reason.patient:
            self._hurry.set()

    async def until_over(self, each_look: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint) -> None:
        async with anyio.create_task_group() as watchers:
            if self._guard:  # Every tool call waits for this look.
                watchers.start_soon(_again_and_again, each_look, self._guard.close_stale_cards)
                each_look = anyio.lowlevel.checkpoint
            watchers.start_soon(self._watch, each_look)
            watchers.start_soon(self._climb_ladder)
            await self._job.wait()
            watchers.cancel_scope.cancel()
        self._allow_for_sleep(2 * SLOWEST_POLL)
        await self._job.end()
        await self._stream.finish(self._job.ending().code)

    async def _watch(self, each_look: Callable[[], Awaitable[None]]) -> None:
        pause = FASTEST_POLL
        while True:
            await _next_beat(waited := pause)
            # An agent that never stops printing must still meet its deadline.
            with anyio.move_on_after(SLOWEST_POLL) as flooding:
                spoke = await self._stream.pump()
            spoke = flooding.cancelled_caught or spoke
            pause = FASTEST_POLL if spoke else min(pause * 3, SLOWEST_POLL, self._timeouts.idle / 2)
            pause = (
                FASTEST_POLL if self._guard else pause
            )  # A call that went round the hook must be seen soon.
            if spoke:
                self._beat()
            await each_look()
            self._allow_for_sleep(waited + SLOWEST_POLL * flooding.cancelled_caught)
            if not self._ending.is_set() and (reason := await self._objection()):
                self.end(reason)

    def _allow_for_sleep(self, expected: float) -> None:
        if jump := self._clock.lap(expected)[1]:
            self._discount(jump)
            self._last_life = self._last_scope_check = self._last_heartbeat = self._world.now()
            self._last_word_at = self._woken_at = None

    def _discount(self, jump: float) -> None:
        """Moves the agent's start, so that a sleep or a change of the clock is no part of its time."""
        if jump:
            began = self._job.note["began"] + jump
            self._job.annotate(began=began, began_awake=self._world.monotonic() - (self._world.now() - began))

    def _beat(self) -> None:
        self._last_life = now = self._world.now()
        if now - self._last_heartbeat >= HEARTBEAT_EVERY:
            self._last_heartbeat = now
            self._signals.put("HEARTBEAT", f"{now:.0f}\n")

    async def _objection(self) -> Reason | None:
        now, stream = self._world.now(), self._stream
        if queued := self._job.queued_until:
            self._last_life = max(self._last_life, queued)
            self._last_word_at = self._last_word_at and max(self._last_word_at, queued)
        waited = 0.0
        if guard := self._guard:
            if guard.breach:
                return Reason(FailureKind.SETUP, guard.breach)
            waited, self._last_life = guard.waited, max(self._last_life, guard.last_asked)
        if stream.trouble and stream.trouble.fatal:
            return FINISHED
        over = stream.result is not None
        self._last_word_at = (self._last_word_at or now) if over else None
        if self._last_word_at is not None:
            return FINISHED if now - self._last_word_at >= LINGER else None
        if self._signals.modified("SHUTDOWN") is not None:
            return Reason(INTERRUPTED.kind, "someone put a SHUTDOWN file in its signal folder", patient=True)
        if now >= max(self._job.note["began"], queued) + self._timeout + waited:
            return Reason(
                FailureKind.TIMEOUT, f"it ran out of time after {_span(self._timeout)}", patient=True
            )
        if excess := await self._meter.excess():
            return Reason(FailureKind.RUNAWAY, excess)
        if stream.looping_on:
            times = self._world.settings.max_repeats
            return Reason(
                FailureKind.LOOPING, f"it did the same thing {times} times running: {stream.looping_on[:200]}"
            )
        return await self._stalled(now) or await self._straying(now)

    async def _stalled(self, now: float) -> Reason | None:
        if now - self._last_life >= self._timeouts.idle:
            edited = await self._world.workspaces.last_change(self._job.note["worktree"])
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
            return Reason(FailureKind.STALLED, message, patient=True)
        return None

    async def _straying(self, now: float) -> Reason | None:
        most = self._world.settings.max_stray_files
        if not self._owned or not most or now - self._last_scope_check < self._timeouts.grace:
            return None
        self._last_scope_check = now
        changed: list[str] = []
        with contextlib.suppress(GitError):  # The agent may be in the middle of its own git command.
            changed = await self._world.workspaces.changed_paths(self._job.note["worktree"])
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
        return Reason(FailureKind.OUT_OF_SCOPE, message, patient=True)

    async def _climb_ladder(self) -> None:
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
        self._stream.remark(f"{signal}: {text}")


async def _next_beat(period: float) -> None:
    """Sessions with the same period look together, since waking the process costs more than a look."""
    beats = math.floor(anyio.current_time() / period + 0.1)  # A timer may fire a hair before its beat.
    await anyio.sleep_until((beats + 1) * period)


async def _again_and_again(*looks: Callable[[], Awaitable[None]]) -> None:
    while True:
        for look in looks:
            await look()
        await _next_beat(GUARD_POLL)


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} s"
