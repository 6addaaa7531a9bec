"""A supervisor for an ordered list of children."""

from collections.abc import Callable, Iterable
from enum import StrEnum

from bernstein_supervisors.backoff import Backoff
from bernstein_supervisors.base import BaseSupervisor
from bernstein_supervisors.child import Child, Restart
from bernstein_supervisors.errors import StartFailed
from bernstein_supervisors.messages import RestartDue
from bernstein_supervisors.slot import Slot
from bernstein_supervisors.tree import close_tree, reopen_tree, standing

_GROUP_TIMER = ("group",)  # not a string, so no child's name can clash with it


class Strategy(StrEnum):
    ONE_FOR_ONE = "one_for_one"  # restart only the child that exited
    ONE_FOR_ALL = "one_for_all"  # restart every child
    REST_FOR_ONE = "rest_for_one"  # restart that child and those after it


class AutoShutdown(StrEnum):
    NEVER = "never"
    ANY_SIGNIFICANT = "any_significant"
    ALL_SIGNIFICANT = "all_significant"


class Supervisor(BaseSupervisor):
    """Starts its children from left to right and stops them in reverse, one at a time."""

    def __init__(
        self,
        children: Iterable[Child],
        *,
        strategy: Strategy = Strategy.ONE_FOR_ONE,
        max_restarts: int = 1,
        within: float = 5.0,
        backoff: Backoff | None = None,
        auto_shutdown: AutoShutdown = AutoShutdown.NEVER,
        on_crash: Callable[[str, BaseException], None] | None = None,
        random: Callable[[], float] | None = None,
    ) -> None:
        super().__init__(
            max_restarts=max_restarts, within=within, backoff=backoff, on_crash=on_crash, random=random
        )
        self._strategy = Strategy(strategy)
        self._auto_shutdown = AutoShutdown(auto_shutdown)
        self._declared: dict[str, Child] = {}
        for child in children:
            self._check(child)
            if child.name in self._declared:
                raise ValueError(f"two children are named {child.name}")
            self._declared[child.name] = child

    async def on_start(self) -> None:
        await super().on_start()
        self._release_former_children()
        for child in self._declared.values():
            self._enrol(Slot(child, declared=True))
            reopen_tree(child.ref)
        for slot in self._slots.values():
            incarnation = self._launch(slot)
            if not await incarnation.wait_started():
                raise StartFailed(slot.child.name, await incarnation.wait())

    def _release_former_children(self) -> None:
        """A factory may make new refs each time, and nobody will serve the old ones again."""
        former = standing(self.ref).children
        for name, ref in former.items():
            if name not in self._declared or self._declared[name].ref is not ref:
                close_tree(ref)
        former.clear()

    async def _stop_children(self) -> None:
        for slot in list(reversed(self._slots.values())):
            await self._stop_and_leave(slot)

    async def _plan_restart(self, slot: Slot, delay: float) -> None:
        if self._strategy is Strategy.ONE_FOR_ONE:
            await super()._plan_restart(slot, delay)
            return
        group = list(self._slots.values())
        if self._strategy is Strategy.REST_FOR_ONE:
            group = group[group.index(slot) :]
        for sibling in reversed(group):
            await self._stop_for_restart(sibling)
        self.send_after(delay, RestartDue(None), key=_GROUP_TIMER)

    async def _stop_for_restart(self, slot: Slot) -> None:
        slot.awaits_restart = not slot.dismissed
        if slot.incarnation is not None:
            slot.incarnation.request_stop()
            await slot.incarnation.wait()
        if slot.awaits_restart and slot.child.restart is not Restart.TEMPORARY:
            standing(slot.child.ref).state = "restarting"
            reopen_tree(slot.child.ref)

    async def _relaunch(self, name: str | None) -> None:
        if name is not None:
            await super()._relaunch(name)
            return
        for slot in self._slots.values():
            if slot.awaits_restart and not await self._launch(slot).wait_started():
                return  # its exit plans the next attempt, which takes in the rest

    def _check(self, child: Child) -> None:
        if self._auto_shutdown is AutoShutdown.NEVER:
            super()._check(child)

    def _ends_with(self, slot: Slot) -> bool:
        if not slot.child.significant:
            return False
        others_remain = any(other.child.significant and other.active for other in self._slots.values())
        return self._auto_shutdown is AutoShutdown.ANY_SIGNIFICANT or not others_remain
