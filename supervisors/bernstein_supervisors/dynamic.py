"""A supervisor for children that come and go."""

import anyio

from bernstein_supervisors.base import BaseSupervisor


class DynamicSupervisor(BaseSupervisor):
    """Starts empty, also after its own restart. Its children start, restart and stop independently."""

    async def _stop_children(self) -> None:
        async with anyio.create_task_group() as stopping:
            for slot in list(self._slots.values()):
                stopping.start_soon(self._stop_and_leave, slot)
