"""A commit as gates see it. It is checked out only if one of them runs a command."""

from collections.abc import Mapping, Sequence

import anyio

from bernstein.gates.contract import ShellResult
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.shell import run_shell
from bernstein.runtime.workspaces import acquire


class Checkout:
    def __init__(self, context: Context, commit: str) -> None:
        self._context, self._commit = context, commit
        self._holder = f"checkout-{next(context.numbers)}"
        self._acquiring = anyio.Lock()
        self._asked = False
        self._worktree: str | None = None
        self._paths: list[str] | None = None

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        if self._asked:
            self._context.workspaces.tell_urgent(msg.Release(self._holder))

    async def paths(self) -> Sequence[str]:
        if self._paths is None:
            self._paths = await self._context.world.repository.paths(self._commit)
        return self._paths

    async def read(self, path: str) -> bytes | None:
        return await self._context.world.repository.read(self._commit, path)

    async def shell(
        self, command: str, *, timeout: float, edits: Mapping[str, bytes] | None = None
    ) -> ShellResult:
        worktrees = self._context.world.worktrees
        if edits is not None:
            with Checkout(self._context, self._commit) as own:
                worktrees.edit(await own._name(), edits)
                return await own.shell(command, timeout=timeout)
        name = await self._name()
        environment = worktrees.environment(name, self._context.world.gate_environment)
        return await run_shell(self._context, command, worktrees.path(name), environment, timeout)

    async def _name(self) -> str:
        async with self._acquiring:
            self._asked = True
            self._worktree = self._worktree or await acquire(
                self._context, self._holder, "gate", self._commit
            )
        return self._worktree
