"""A commit as one gate sees it. It is checked out only if the gate runs a command."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.paths import matches_any
from bernstein.core.verdicts import GateResult
from bernstein.gates.contract import Edits, ShellResult
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.gate_cache import Key
from bernstein.runtime.ports import World
from bernstein.runtime.shell import run_shell
from bernstein.runtime.workspaces import acquire, setup_shell
from bernstein.workspaces.pool import Altered

CANNOT_RUN = 126


async def gate_key(context: Context, commit: str, spec: GateSpec) -> Key:
    return await context.world.repository.tree_of(commit), f"{spec.name}\n{spec.command}"


async def what_changed(world: World, workspace: str) -> Altered | None:
    """What a gate's command did to its files, unless it may."""
    altered, free = await world.workspaces.altered(workspace), world.settings.quality_gates.may_change
    files = [path for path in altered.files if not matches_any(free, path)]
    return replace(altered, files=files) if altered.lost or files else None


class Checkout:
    def __init__(self, context: Context, commit: str, *, staged_on: str | None = None) -> None:
        """With `staged_on`, that is HEAD, and the commit's changes are staged, as just before `git commit`."""
        self._context, self._commit, self._staged_on = context, commit, staged_on
        self._holder = f"checkout-{next(context.numbers)}"
        self._acquiring = anyio.Lock()
        self._asked = False
        self._workspace: str | None = None
        self._paths: list[str] | None = None
        self.altered: Altered | None = None
        """Set once a command has left the files other than as the commit has them."""

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        if self._asked:
            self._context.workspaces.tell_urgent(msg.Release(self._holder))

    async def paths(self) -> Sequence[str]:
        if self._paths is None:
            self._paths = await self._context.world.repository.paths_checked_out(self._commit)
        return self._paths

    async def read(self, path: str) -> bytes | None:
        return await self._context.world.repository.read(self._commit, path)

    async def shell(self, command: str, *, timeout: float, edits: Edits | None = None) -> ShellResult:
        world = self._context.world
        if edits is not None:
            with Checkout(self._context, self._commit) as own:
                name = await own.workspace()
                try:
                    world.workspaces.edit(name, dict(sorted(edits.items(), key=lambda it: it[1] is not None)))
                except (IsADirectoryError, NotADirectoryError, FileExistsError, ValueError) as error:
                    return ShellResult(CANNOT_RUN, f"a folder or a link is in the way: {error}")
                result = await own.shell(command, timeout=timeout)
            # Edited files are not those that would land, so it does not matter what the command did to them.
            if own.altered and (own.altered.lost or not edits):
                self.altered = self.altered or own.altered
            return result
        name = await self.workspace()
        environment = world.workspaces.environment(name, world.gate_environment)
        result = await run_shell(self._context, command, world.workspaces.path(name), environment, timeout)
        self.altered = await what_changed(world, name) or self.altered
        return result

    async def known_result(self, spec: GateSpec) -> GateResult | None:
        cache, key = self._context.gate_cache, await gate_key(self._context, self._commit, spec)
        if spec.exclusive:  # Whoever has the turn may be waiting for a lock that the caller holds.
            return cache.get(key)
        async with cache.turn(key):
            return cache.get(key)

    async def relocked(self, changed: Collection[str]) -> str:
        """The commit's tree, with the lock files that its changed manifests call for."""
        name = await self.workspace(packages="none")
        return await self._context.world.workspaces.relock(name, changed, setup_shell(self._context, name))

    async def workspace(self, packages: msg.Packages = "tree") -> str:
        head, tree = (self._staged_on, self._commit) if self._staged_on else (self._commit, None)
        async with self._acquiring:
            self._asked = True
            self._workspace = self._workspace or await acquire(
                self._context, self._holder, "gate", head, tree, packages=packages
            )
        return self._workspace
