"""Where a tree meets the program that hosts it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup

from bernstein_actors import Exit, Incarnation, Ref
from bernstein_supervisors.child import Child
from bernstein_supervisors.errors import StartFailed
from bernstein_supervisors.tree import close_tree, reopen_tree, standing


class Root:
    """The top of a running tree. Nothing restarts it."""

    def __init__(self, host: TaskGroup, child: Child) -> None:
        self.ref: Ref[Any] = child.ref
        self._incarnation = Incarnation(
            host, child.ref, child.factory, shutdown=child.shutdown, on_exit=lambda _: close_tree(child.ref)
        )
        reopen_tree(child.ref)
        own = standing(child.ref)
        own.state, own.last_life = "running", True
        own.starts += 1

    async def wait(self) -> Exit:
        """Wait until the whole tree has ended."""
        return await self._incarnation.wait()

    async def stop(self) -> Exit:
        """Stop the tree in order. Cancelling this call does not interrupt the stop."""
        self._incarnation.request_stop()
        return await self.wait()

    def kill(self) -> None:
        """Cancel every actor, without waiting for handlers or clean-up. It also cuts a slow stop short."""
        self._incarnation.kill()


@asynccontextmanager
async def supervise(child: Child) -> AsyncIterator[Root]:
    """Run a tree for the length of the block. Raises `StartFailed` if it cannot start."""
    from_block: Exception | None = None
    try:
        async with anyio.create_task_group() as host:
            root = Root(host, child)
            try:
                if not await root._incarnation.wait_started():
                    raise StartFailed(child.name, await root.wait())
                yield root
            except Exception as error:
                from_block = error  # trio's task group would hand back a copy of an exception group
                raise
            finally:
                # The tree stops itself in its own shielded tasks while the group waits for them. Awaiting
                # the stop here would let asyncio's second `Task.cancel()`, which ignores shields, abort it.
                root._incarnation.request_stop()
    except BaseExceptionGroup as group:
        cancelled = anyio.get_cancelled_exc_class()
        errors = [error for error in group.exceptions if not isinstance(error, cancelled)]
        if len(errors) != 1:
            raise
    else:
        return
    raise from_block or errors[0]  # outside the handler, so that the group does not become its context
