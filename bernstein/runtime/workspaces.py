"""Lending workspaces. Agents and gates never share one, so no gate sees an agent's leftovers."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Literal

import anyio

from bernstein.config.model import GateSpec
from bernstein.core.gate_history import CpuUse
from bernstein.core.paths import matches_any
from bernstein.core.values import Work
from bernstein.core.verdicts import Diff, GateResult
from bernstein.environments.contract import SetupFailed, Shell
from bernstein.errors import BernsteinError, DiskFull
from bernstein.gates.contract import Edits, ShellResult
from bernstein.gates.files import declares_dependencies
from bernstein.git.command import GitError
from bernstein.git.repository import MergeResult
from bernstein.runtime.context import (
    AcquireWorkspace,
    Context,
    DropRefs,
    InspectCheckout,
    Packages,
    ReleaseWorkspace,
    WorkspaceMessage,
)
from bernstein.runtime.gate_key import gate_key
from bernstein.runtime.ports import World
from bernstein.runtime.shell import SETUP, CommandContext, end_commands_in, run_shell
from bernstein.workspaces.pool import Altered
from bernstein_actors import Actor

CANNOT_RUN = 126


async def acquire(
    context: Context,
    holder: str,
    pool: Literal["agent", "gate"],
    commit: str,
    tree: str | None = None,
    prefer: str | None = None,
    *,
    packages: Packages = "tree",
) -> str:
    timeout = 6 * context.world.settings.quality_gates.timeout_s + 3600
    return await context.workspaces.ask(
        partial(AcquireWorkspace, holder, pool, commit, tree, prefer, packages), timeout=timeout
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


async def prepare(
    host: CommandContext, name: str, commit: str, tree: str | None, packages: Packages, *, to_mend: bool
) -> list[str]:
    """Returns warnings. With `to_mend`, a tree that breaks the install gets the commit's packages instead."""
    pool = host.world.workspaces
    if packages != "commit":
        await pool.check_out(name, commit, tree)
        try:
            return await set_up(host, name) if packages == "tree" else []
        except SetupFailed:
            if not to_mend:
                raise
    await pool.check_out(name, commit)
    warnings = await set_up(host, name)
    await pool.check_out(name, commit, tree)
    return warnings


class WorkspaceLender(Actor[WorkspaceMessage]):
    def __init__(self, context: Context, uncommitted_at_start: dict[str, int]) -> None:
        self._context, self._world = context, context.world
        self._uncommitted = uncommitted_at_start
        self._in_use: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._preparing: dict[str, anyio.CancelScope] = {}

    async def receive(self, message: WorkspaceMessage) -> None:
        match message:
            case AcquireWorkspace() if not message.reply.abandoned:
                self._stop_preparing(message.holder)
                name = self._context.leases.get(message.holder) or self._free(message)
                self._context.leases[message.holder] = name
                self._preparing[message.holder] = self.spawn(self._prepare, name, message)
            case ReleaseWorkspace(holder):
                self._stop_preparing(holder)
                self._context.leases.pop(holder, None)
            case DropRefs(refs):
                with contextlib.suppress(GitError):  # A ref left over does no harm, and `cleanup` drops it.
                    await self._world.repository.drop_refs(refs)
            case InspectCheckout():
                self.spawn(self._inspect, message)

    def _stop_preparing(self, holder: str) -> None:
        if scope := self._preparing.pop(holder, None):
            scope.cancel()

    def _free(self, request: AcquireWorkspace) -> str:
        taken = set(self._context.leases.values())
        names = chain(filter(None, [request.prefer]), (f"{request.pool}-{number}" for number in count(1)))
        return next(it for it in names if it not in taken and not self._world.workspaces.is_task_folder(it))

    async def _prepare(self, name: str, request: AcquireWorkspace) -> None:
        try:
            async with self._in_use[name]:
                await self._check_out(name, request)
        except (SetupFailed, DiskFull) as error:
            request.reply.fail(error)
        except BernsteinError as error:
            request.reply.fail(SetupFailed(f"a workspace could not be prepared: {error}"))
        else:
            request.reply.resolve(name)

    async def _check_out(self, name: str, request: AcquireWorkspace) -> None:
        await end_commands_in(self._context, self._world.workspaces.path(name))
        to_mend = request.pool == "agent" and bool(request.tree)
        await prepare(self._context, name, request.commit, request.tree, request.packages, to_mend=to_mend)

    async def _inspect(self, request: InspectCheckout) -> None:
        now = before = self._uncommitted
        with contextlib.suppress(GitError):
            now = await self._world.repository.uncommitted(also=before)
        request.reply.resolve([path for path, changed in now.items() if before.get(path) != changed])


async def what_changed(world: World, workspace: str) -> Altered | None:
    """What a gate's command did to its files, unless it may."""
    altered, free = await world.workspaces.altered(workspace), world.settings.quality_gates.may_change
    files = [path for path in altered.files if not matches_any(free, path)]
    return replace(altered, files=files) if altered.lost or files else None


class Checkout:
    """A commit as one gate sees it. It is checked out only if the gate runs a command."""

    def __init__(
        self,
        context: Context,
        commit: str,
        *,
        staged_on: str | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        """With `staged_on`, that is HEAD, and the commit's changes are staged, as just before `git commit`."""
        self._context, self._commit, self._staged_on = context, commit, staged_on
        self._on_output = on_output
        self._holder = f"checkout-{next(context.numbers)}"
        self._acquiring = anyio.Lock()
        self._asked = False
        self._workspace: str | None = None
        self._paths: list[str] | None = None
        self.altered: Altered | None = None
        """Set once a command has left the files other than as the commit has them."""
        self.load = CpuUse()

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        if self._asked:
            self._context.workspaces.tell_urgent(ReleaseWorkspace(self._holder))

    async def paths(self) -> Sequence[str]:
        if self._paths is None:
            world = self._context.world
            whole = world.settings.worktree_setup.sparse is False
            self._paths = await world.repository.paths_checked_out(self._commit, whole=whole)
        return self._paths

    async def read(self, path: str) -> bytes | None:
        return await self._context.world.repository.read(self._commit, path)

    async def shell(self, command: str, *, timeout: float, edits: Edits | None = None) -> ShellResult:
        world = self._context.world
        if edits is not None:
            with Checkout(self._context, self._commit, on_output=self._on_output) as own:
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
        began, others = anyio.current_time(), len(self._context.commands)
        result = await run_shell(
            self._context,
            command,
            world.workspaces.path(name),
            environment,
            timeout,
            on_output=self._on_output,
        )
        self.load.add(
            result.cpu_seconds, anyio.current_time() - began, max(others, len(self._context.commands))
        )
        self.altered = await what_changed(world, name) or self.altered
        return result

    async def known_result(self, spec: GateSpec) -> GateResult | None:
        cache, key = self._context.gate_cache, await gate_key(self._context, self._commit, spec)
        if spec.exclusive:  # Whoever is running it may be waiting for a lock that the caller holds.
            return cache.get(key)
        async with cache.running(key):
            return cache.get(key)

    async def relocked(self, changed: Collection[str]) -> str:
        """The commit's tree, with the lock files that its changed manifests call for."""
        name = await self.workspace(packages="none")
        return await self._context.world.workspaces.relock(name, changed, setup_shell(self._context, name))

    async def workspace(self, packages: Packages = "tree") -> str:
        head, tree = (self._staged_on, self._commit) if self._staged_on else (self._commit, None)
        async with self._acquiring:
            self._asked = True
            self._workspace = self._workspace or await acquire(
                self._context, self._holder, "gate", head, tree, packages=packages
            )
        return self._workspace


def find_program(world: World, workspace: str, program: str) -> str | None:
    """As a gate's shell would, at the workspace's root."""
    path = world.workspaces.environment(workspace, world.gate_environment).get("PATH")
    return shutil.which(
        str(world.workspaces.path(workspace) / program) if "/" in program else program, path=path
    )


async def combine(world: World, onto: str, work: Work) -> MergeResult:
    """A lock file that follows from its manifest is no conflict: it is made again from the target's."""
    repository = world.repository
    combined = await repository.combine(onto, work)
    if not any(map(declares_dependencies, combined.conflicts)):
        return combined
    changed = paths_in(await repository.diff(work.base, work.commit))
    follow = world.workspaces.lock_files(await repository.paths(onto), changed)
    if not (locks := [path for path in combined.conflicts if path in follow]):
        return combined
    return MergeResult(
        await repository.with_files_from(onto, combined.tree, locks),
        tuple(path for path in combined.conflicts if path not in locks),
        "".join(it for it in combined.notes.splitlines(True) if not it.rstrip().endswith(tuple(locks))),
    )


async def with_unlanded(context: Context, tip: str, changes: Sequence[Work]) -> str | None:
    """The commit that a task starts ahead on. None if one of the changes could not land there as it is."""
    world, repository, message = context.world, context.world.repository, "Work that this task depends on\n"
    for work in changes:
        if not await repository.is_whole(work) or (merged := await combine(world, tip, work)).conflicts:
            return None
        commit = await repository.commit(merged.tree, tip, message)
        try:
            relocked = await relocked_tree(context, commit, paths_in(await repository.diff(tip, commit)))
        except SetupFailed:
            return None
        tip = await repository.commit(relocked, tip, message) if relocked else commit
    return tip


async def relocked_tree(context: Context, commit: str, changed: Sequence[str]) -> str | None:
    """The commit's tree with its lock files in line with its manifests, if it changes any."""
    world = context.world
    if not any(map(declares_dependencies, changed)):
        return None
    if not world.workspaces.lock_files(await world.repository.paths(commit), changed):
        return None
    try:
        with Checkout(context, commit) as checkout:
            return await checkout.relocked(changed)
    except SetupFailed as cannot_lock:
        # Some managers need the network to lock. If the files install as they are, they need no change.
        with Checkout(context, commit) as checkout:
            try:
                await checkout.workspace()
            except SetupFailed:
                raise cannot_lock from None
    return None


def paths_in(diff: Diff) -> list[str]:
    return [path for file in diff for path in (file.path, file.old_path) if path]
