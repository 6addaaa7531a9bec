"""Lending workspaces. Agents and gates never share one, so no gate sees an agent's leftovers."""

import contextlib
from collections import defaultdict
from functools import partial
from itertools import count
from typing import Literal

import anyio

from bernstein.environments.contract import SetupFailed, Shell
from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.command import GitError
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.shell import SETUP, CommandContext, end_commands_in, run_shell
from bernstein_actors import Actor

Message = msg.Acquire | msg.Release | msg.DropRefs | msg.InspectCheckout


async def acquire(
    context: Context,
    holder: str,
    pool: Literal["agent", "gate"],
    commit: str,
    tree: str | None = None,
    prefer: str | None = None,
    *,
    packages: msg.Packages = "tree",
) -> str:
    timeout = 6 * context.world.settings.quality_gates.timeout_s + 3600
    return await context.workspaces.ask(
        partial(msg.Acquire, holder, pool, commit, tree, prefer, packages), timeout=timeout
    )


def setup_shell(host: CommandContext, name: str) -> Shell:
    world = host.world

    async def shell(command: str, stdin: str) -> tuple[int | None, str]:
        environment = world.workspaces.environment(name, world.gate_environment)
        timeout, path = world.settings.quality_gates.timeout_s, world.workspaces.path(name)
        result = await run_shell(host, command, path, environment, timeout, stdin, owner=SETUP)
        return result.exit_code, world.redact(result.output)

    return shell


async def set_up(host: CommandContext, name: str) -> list[str]:
    """Returns warnings."""
    return await host.world.workspaces.install(name, setup_shell(host, name))


class Workspaces(Actor[Message]):
    def __init__(self, context: Context, uncommitted_at_start: dict[str, int]) -> None:
        self._context, self._world = context, context.world
        self._uncommitted = uncommitted_at_start
        self._in_use: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._preparing: dict[str, anyio.CancelScope] = {}

    async def receive(self, message: Message) -> None:
        match message:
            case msg.Acquire() if not message.reply.abandoned:
                self._stop_preparing(message.holder)
                name = self._context.leases.get(message.holder) or self._free(message)
                self._context.leases[message.holder] = name
                self._preparing[message.holder] = self.spawn(self._prepare, name, message)
            case msg.Release(holder):
                self._stop_preparing(holder)
                self._context.leases.pop(holder, None)
            case msg.DropRefs(refs):
                with contextlib.suppress(GitError):  # A ref left over does no harm, and `cleanup` drops it.
                    await self._world.repository.drop_refs(refs)
            case msg.InspectCheckout():
                self.spawn(self._inspect, message)

    def _stop_preparing(self, holder: str) -> None:
        if scope := self._preparing.pop(holder, None):
            scope.cancel()

    def _free(self, request: msg.Acquire) -> str:
        taken = set(self._context.leases.values())
        if request.prefer and request.prefer not in taken:
            return request.prefer
        return next(name for number in count(1) if (name := f"{request.pool}-{number}") not in taken)

    async def _prepare(self, name: str, request: msg.Acquire) -> None:
        try:
            async with self._in_use[name]:
                await self._check_out(name, request)
        except (SetupFailed, DiskFull) as error:
            request.reply.fail(error)
        except BernsteinError as error:
            request.reply.fail(SetupFailed(f"a workspace could not be prepared: {error}"))
        else:
            request.reply.resolve(name)

    async def _check_out(self, name: str, request: msg.Acquire) -> None:
        pool = self._world.workspaces
        await end_commands_in(self._context, pool.path(name))
        if request.packages != "commit":
            await pool.check_out(name, request.commit, request.tree)
            try:
                if request.packages == "tree":
                    await set_up(self._context, name)
                return
            except SetupFailed:
                # An agent has to get at earlier work that broke the install, in order to mend it.
                if request.pool == "gate" or not request.tree:
                    raise
        await pool.check_out(name, request.commit)
        await set_up(self._context, name)
        await pool.check_out(name, request.commit, request.tree)

    async def _inspect(self, request: msg.InspectCheckout) -> None:
        now = before = self._uncommitted
        with contextlib.suppress(GitError):
            now = await self._world.repository.uncommitted(also=before)
        request.reply.resolve([path for path, changed in now.items() if before.get(path) != changed])
