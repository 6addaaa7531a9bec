"""One life of an actor, from its factory to its exit.

It runs shielded, so cancellation from outside does not reach it: whoever starts an incarnation must end
it, with `request_stop` or `kill`. That is what lets a supervisor stop its children in order.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import anyio
from anyio.abc import TaskGroup

from bernstein_actors.actor import Actor
from bernstein_actors.envelope import Envelope
from bernstein_actors.exits import Exit, ExitReason
from bernstein_actors.ref import Ref
from bernstein_actors.timers import Timers

M = TypeVar("M")


class Incarnation(Generic[M]):
    """Starts the actor in `host`. `on_exit` is called in the same step as the exit and must not raise."""

    def __init__(
        self,
        host: TaskGroup,
        ref: Ref[M],
        factory: Callable[[], Actor[M]],
        *,
        shutdown: float | None = None,
        on_exit: Callable[[Exit], None] | None = None,
    ) -> None:
        ref._occupy()
        self.host = host
        self.ref = ref
        self.timers: Timers[M] = Timers(self.spawn, ref._mailbox.force_put)
        self.started = False
        self.exit: Exit | None = None
        self._shutdown = shutdown
        self._on_exit = on_exit
        self._actor: Actor[M] | None = None
        self._tasks: TaskGroup | None = None
        self._verdict: Exit | None = None  # the exit that it is heading for
        self._idle = False
        self._work = anyio.CancelScope()
        self._cleanup = anyio.CancelScope()
        self._start_settled = anyio.Event()
        self._exited = anyio.Event()
        self._monitored: WeakSet[Ref[Any]] = WeakSet()
        host.start_soon(self._run, factory, name=ref.name)

    @property
    def ending(self) -> bool:
        """It will take no more messages."""
        return self._verdict is not None

    async def wait_started(self) -> bool:
        """True once `on_start` has returned; False if the actor exited before that."""
        await self._start_settled.wait()
        return self.started

    async def wait(self) -> Exit:
        await self._exited.wait()
        assert self.exit is not None
        return self.exit

    def finish(self, exit: Exit) -> None:
        """Exit after the current message, leaving the queued mail where it is."""
        self._verdict = self._verdict or exit
        if self._idle:
            self._work.cancel()

    def request_stop(self) -> None:
        """Like `finish`, but the current message is cancelled when the shutdown timeout passes."""
        if self._actor is None or self._grace == 0:
            self.kill()
            return
        self.finish(Exit(ExitReason.SHUTDOWN))
        if self._actor.interruptible:
            self._work.cancel()
        else:
            self._work.deadline = min(self._work.deadline, anyio.current_time() + self._grace)

    def kill(self) -> None:
        """Cancel everything now. `on_stop` runs only as far as its first wait."""
        self.finish(Exit(ExitReason.KILLED))
        self._work.cancel()
        self._cleanup.cancel()
        if self._actor is None:
            # Its task has not begun, and if the loop is being torn down it never will.
            self._conclude()

    def crash(self, error: BaseException) -> None:
        """Exit now because of an error. The first error is the one reported."""
        if self._verdict is None or self._verdict.error is None:
            self._verdict = Exit(ExitReason.CRASHED, error)
        self._work.cancel()

    def spawn(self, function: Callable[..., Awaitable[object]], *args: object) -> anyio.CancelScope:
        scope = anyio.CancelScope()

        async def child_task() -> None:
            try:
                with scope:
                    await function(*args)
            except Exception as error:
                self.crash(error)

        if self._tasks is None:
            scope.cancel()
        else:
            self._tasks.start_soon(child_task, name=f"{self.ref.name} task")
        return scope

    def monitor(self, other: Ref[Any], make: Callable[[Exit], M]) -> None:
        def notify(exit: Exit) -> None:
            # `make` runs when the notice is taken, so that its bugs crash this actor and not the other.
            self.ref._mailbox.force_put(Envelope(lambda: make(exit)))

        other._monitors.setdefault(self, []).append(notify)
        self._monitored.add(other)

    @property
    def _grace(self) -> float:
        assert self._actor is not None
        return self._actor.default_shutdown if self._shutdown is None else self._shutdown

    async def _run(self, factory: Callable[[], Actor[M]]) -> None:
        if self.exit is not None:
            return
        try:
            with anyio.CancelScope(shield=True):
                actor = factory()
                actor._incarnation = self
                self._actor = actor
                try:
                    await self._live(actor)
                finally:
                    await self._clean_up(actor)
        except anyio.get_cancelled_exc_class():
            # Only asyncio's own cancellation passes the shield. It ends this actor, not the whole host.
            self._note_killed()
        except BaseException as error:
            self.crash(error)
            if not isinstance(error, Exception):
                # KeyboardInterrupt and its kind are for the host, as themselves and not in a group.
                if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
                    raise error.exceptions[0] from None
                raise
        finally:
            self._conclude()

    async def _live(self, actor: Actor[M]) -> None:
        with self._work:
            async with anyio.create_task_group() as self._tasks:
                try:
                    await actor.on_start()
                    self.started = not self._work.cancel_called
                    if self.started:
                        self._start_settled.set()
                    await self._serve(actor)
                except Exception as error:
                    self.crash(error)
                except anyio.get_cancelled_exc_class():
                    if not (self.ending and (self._idle or actor.interruptible)):
                        self._note_killed()
                    raise
                finally:
                    self._tasks.cancel_scope.cancel()

    async def _serve(self, actor: Actor[M]) -> None:
        mailbox = self.ref._mailbox
        while not self.ending:
            self._idle = True
            await mailbox.wait()
            self._idle = False
            if self.ending:
                return
            mail = mailbox.take()
            if not isinstance(mail, Envelope):
                await actor.receive(mail)
            elif not mail.withdrawn:
                await actor.receive(mail.open())

    async def _clean_up(self, actor: Actor[M]) -> None:
        self._tasks = None
        # A fresh allowance: an actor whose handler had to be cancelled needs its clean-up most.
        self._cleanup.deadline = anyio.current_time() + self._grace
        with self._cleanup:
            try:
                await actor.on_stop()
            except Exception as error:
                self.crash(error)
        if self._cleanup.cancelled_caught:
            self._note_killed()

    def _note_killed(self) -> None:
        # An actor that crashed, or had chosen to stop, keeps that reason.
        if self._verdict in (None, Exit(ExitReason.SHUTDOWN)):
            self._verdict = Exit(ExitReason.KILLED)

    def _conclude(self) -> None:
        if self.exit is not None:
            return
        self.exit = self._verdict = self._verdict or Exit(ExitReason.KILLED)
        self.timers.cancel_all()
        for other in self._monitored:
            del other._monitors[self]
        self.ref._vacate(self.exit)
        self._start_settled.set()
        self._exited.set()
        if self._on_exit is not None:
            self._on_exit(self.exit)
