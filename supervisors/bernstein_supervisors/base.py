"""What every supervisor does: start and stop children on request, and decide what follows an exit.

Children run in the root's task group, each behind its own shield, and a supervisor ends its own in
`on_stop`. Nothing here waits for a child, so a slow one holds up no other.
"""

import math
from collections.abc import Callable
from random import Random
from typing import Any

import anyio

from bernstein_actors import Actor, Exit, ExitReason, Incarnation, Reply
from bernstein_supervisors.backoff import Backoff
from bernstein_supervisors.child import Child, Restart
from bernstein_supervisors.errors import StartFailed, TooManyRestarts
from bernstein_supervisors.intensity import Intensity
from bernstein_supervisors.messages import ChildExited, RestartDue, StartChild, StopChild, SupervisorMessage
from bernstein_supervisors.slot import Slot
from bernstein_supervisors.tree import close_tree, reopen_tree, standing


class BaseSupervisor(Actor[SupervisorMessage]):
    default_shutdown = math.inf
    interruptible = True  # or a child that hangs in `on_start` would make the tree unstoppable

    def __init__(
        self,
        *,
        max_restarts: int = 1,
        within: float = 5.0,
        backoff: Backoff | None = None,
        on_crash: Callable[[str, BaseException], None] | None = None,
        random: Callable[[], float] | None = None,
    ) -> None:
        self._intensity = Intensity(max_restarts, within)
        self._backoff = backoff
        self._on_crash = on_crash
        self._random = random
        self._slots: dict[str, Slot] = {}

    async def on_start(self) -> None:
        # Without a source of its own the jitter is repeatable, yet differs between supervisors.
        self._draw = self._random or Random(self.ref.name).random

    async def receive(self, message: SupervisorMessage) -> None:
        match message:
            case StartChild() | StopChild():
                self._serve(message)
            case ChildExited(incarnation):
                slot = self._slots.get(incarnation.ref.name)
                if slot is not None and slot.incarnation is incarnation:
                    await self._handle_exit(slot, incarnation)
            case RestartDue(name):
                await self._relaunch(name)

    async def on_stop(self) -> None:
        for slot in self._slots.values():
            if standing(self.ref).last_life or not slot.declared:
                standing(slot.child.ref).last_life = True
        try:
            await self._stop_children()
        finally:
            # Synchronous first, so that no further cancellation can leave a shielded child running.
            running = [slot.incarnation for slot in reversed(self._slots.values()) if slot.incarnation]
            for incarnation in running:
                incarnation.kill()
            with anyio.CancelScope(shield=True):
                for incarnation in running:
                    if incarnation.exit is None:
                        await incarnation.wait()
            for slot in list(self._slots.values()):
                self._leave(slot)

    async def _stop_children(self) -> None:
        raise NotImplementedError

    async def _plan_restart(self, slot: Slot, delay: float) -> None:
        self.send_after(delay, RestartDue(slot.child.name), key=slot.child.name)

    async def _relaunch(self, name: str | None) -> None:
        assert name is not None
        self._launch(self._slots[name])

    def _check(self, child: Child) -> None:
        if child.significant:
            raise ValueError(f"{child.name}: a significant child needs a supervisor with auto_shutdown")

    def _ends_with(self, slot: Slot) -> bool:
        return False

    def _serve(self, request: StartChild | StopChild) -> None:
        if isinstance(request, StartChild):
            self._start_child(request)
        else:
            self._stop_child(request)

    def _start_child(self, request: StartChild) -> None:
        child, reply = request.child, request.reply or Reply()
        known = self._slots.get(child.name)
        if known is not None and known.incarnation is not None and known.incarnation.ending:
            known.held.append(request)  # whether it is a duplicate depends on what follows that exit
            return
        if known is not None and known.active:
            reply.resolve(False)
            return
        try:
            self._check(child)
        except ValueError as error:
            if request.reply is None:
                self._report(child.name, error)
            reply.fail(error)
            return
        declared = known is not None and known.declared and known.child.ref is child.ref
        slot = Slot(child, declared=declared)
        incarnation = self._launch(slot)
        self._enrol(slot)
        slot.first_start = request
        if request.reply is not None:
            self.spawn(_acknowledge, incarnation, reply)

    def _stop_child(self, request: StopChild) -> None:
        slot, reply = self._slots.get(request.name), request.reply or Reply()
        if slot is None or not slot.active:
            reply.resolve(False)
            return
        slot.dismissed = standing(slot.child.ref).last_life = True
        if slot.incarnation is None:
            self._retire(slot)
            reply.resolve(True)
            return
        if slot.held:
            slot.held.append(request)  # it applies to the child that those requests start, too
        else:
            slot.stop_replies.append(reply)
        slot.incarnation.request_stop()

    def _enrol(self, slot: Slot) -> None:
        self._slots[slot.child.name] = slot
        standing(self.ref).children[slot.child.name] = slot.child.ref

    def _launch(self, slot: Slot) -> Incarnation[Any]:
        child, own = slot.child, standing(slot.child.ref)

        def on_exit(exit: Exit) -> None:
            own.state = "stopped" if own.last_life or not child.restart.follows(exit) else "restarting"
            if not self._incarnation.ending:
                self.ref.tell_urgent(ChildExited(incarnation))
            if exit.error is not None:
                self._report(child.name, exit.error)

        host = self._incarnation.host
        incarnation = Incarnation(host, child.ref, child.factory, shutdown=child.shutdown, on_exit=on_exit)
        reopen_tree(child.ref)
        slot.incarnation, slot.launched_at = incarnation, anyio.current_time()
        slot.awaits_restart, slot.first_start = False, None
        own.state, own.last_life = "running", False
        own.starts += 1
        return incarnation

    def _report(self, name: str, error: BaseException) -> None:
        try:
            if self._on_crash is not None:
                self._on_crash(name, error)
        except Exception as callback_error:
            self._incarnation.crash(callback_error)

    async def _handle_exit(self, slot: Slot, incarnation: Incarnation[Any]) -> None:
        exit, restart = incarnation.exit, slot.child.restart
        assert exit is not None
        slot.incarnation = None
        if slot.first_start is not None and not incarnation.started:
            (slot.first_start.reply or Reply()).fail(StartFailed(slot.child.name, exit))
            self._retire(slot)
        elif slot.dismissed or (slot.awaits_restart and restart is Restart.TEMPORARY):
            self._retire(slot)
        elif slot.awaits_restart:
            standing(slot.child.ref).state = "restarting"  # it was stopped for a sibling's sake
        elif restart.follows(exit):
            await self._restart(slot, exit)
        elif self._ends_with(slot):
            self._incarnation.finish(Exit(ExitReason.SHUTDOWN))
        else:
            self._retire(slot)

        while slot.stop_replies:
            slot.stop_replies.pop(0).resolve(True)
        while slot.held and not self._incarnation.ending:
            self._serve(slot.held.pop(0))

    async def _restart(self, slot: Slot, exit: Exit) -> None:
        now = anyio.current_time()
        if not self._intensity.admits(now):
            self._incarnation.finish(Exit(ExitReason.SHUTDOWN, TooManyRestarts(slot.child.name, exit)))
            return
        delay = 0.0
        if self._backoff is not None:
            was_healthy = now - slot.launched_at >= self._backoff.reset_after
            slot.failures = 1 if was_healthy else slot.failures + 1
            delay = self._backoff.delay(slot.failures, self._draw())
        slot.awaits_restart = True
        # Even an immediate restart goes through the mailbox, so a crash loop cannot shut out requests.
        await self._plan_restart(slot, delay)

    def _retire(self, slot: Slot) -> None:
        """No restart is planned for this child."""
        slot.awaits_restart = False
        self.cancel_timer(slot.child.name)
        ref = slot.child.ref
        if not any(isinstance(request, StartChild) and request.child.ref is ref for request in slot.held):
            close_tree(ref)
        if not slot.declared or slot.child.restart is Restart.TEMPORARY:
            self._forget(slot)

    async def _stop_and_leave(self, slot: Slot) -> None:
        if slot.incarnation is not None:
            slot.incarnation.request_stop()
            await slot.incarnation.wait()
        self._leave(slot)

    def _leave(self, slot: Slot) -> None:
        """The supervisor is ending. A declared child keeps its mail if the supervisor may come back."""
        standing(slot.child.ref).state = "stopped"
        if standing(slot.child.ref).last_life:
            close_tree(slot.child.ref)
        if not slot.declared:
            self._forget(slot)

    def _forget(self, slot: Slot) -> None:
        del self._slots[slot.child.name]
        del standing(self.ref).children[slot.child.name]


async def _acknowledge(incarnation: Incarnation[Any], reply: Reply[bool]) -> None:
    if await incarnation.wait_started():
        reply.resolve(True)
