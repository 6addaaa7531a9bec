"""The pool of worktrees. Agents and gates never share one, so no gate sees an agent's leftovers."""

import contextlib
from collections import defaultdict
from functools import partial
from itertools import count
from typing import Literal

import anyio

from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.command import GitError
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein.runtime.shell import SETUP, Host, run_shell
from bernstein_actors import Actor

Message = msg.Acquire | msg.Release | msg.DropRefs | msg.InspectCheckout


class SetupFailed(BernsteinError):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


async def acquire(
    context: Context,
    holder: str,
    pool: Literal["agent", "gate"],
    commit: str,
    tree: str | None = None,
    prefer: str | None = None,
) -> str:
    timeout = 3 * context.world.settings.quality_gates.timeout_s + 3600
    return await context.workspaces.ask(
        partial(msg.Acquire, holder, pool, commit, tree, prefer), timeout=timeout
    )


async def set_up(host: Host, name: str) -> None:
    world, command = host.world, host.world.settings.worktree_setup.setup_command
    if not command or not world.worktrees.needs_setup(name):
        return
    environment = world.worktrees.environment(name, world.gate_environment)
    timeout = world.settings.quality_gates.timeout_s
    path = world.worktrees.path(name)
    result = await run_shell(host, command, path, environment, timeout, tenant=SETUP)
    if result.exit_code != 0:
        how = "ran out of time" if result.exit_code is None else f"exited with {result.exit_code}"
        last_line = result.output.strip().rpartition("\n")[2][:200]
        raise SetupFailed(
            world.redact(f"worktree_setup.setup_command {how}: {last_line}"), world.redact(result.output)
        )
    await world.worktrees.record_setup(name)


class Workspaces(Actor[Message]):
    def __init__(self, context: Context, uncommitted_at_start: dict[str, int]) -> None:
        self._context, self._world = context, context.world
        self._uncommitted = uncommitted_at_start
        self._bookkeeping = anyio.Lock()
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
                await set_up(self._context, name)
        except (SetupFailed, DiskFull) as error:
            request.reply.fail(error)
        except BernsteinError as error:
            request.reply.fail(SetupFailed(f"a worktree could not be prepared: {error}"))
        else:
            request.reply.resolve(name)

    async def _check_out(self, name: str, request: msg.Acquire) -> None:
        worktrees = self._world.worktrees
        if worktrees.exists(name):
            # Whatever its last user did to it, a new one will do.
            with contextlib.suppress(GitError):
                await worktrees.check_out(name, request.commit, request.tree)
                return
        async with self._bookkeeping:
            await worktrees.create(name, request.commit)
        await worktrees.check_out(name, request.commit, request.tree)

    async def _inspect(self, request: msg.InspectCheckout) -> None:
        now: dict[str, int] = {}
        with contextlib.suppress(GitError):
            now = await self._world.repository.uncommitted()
        request.reply.resolve(
            [path for path, changed in now.items() if self._uncommitted.get(path) != changed]
        )
