"""Choosing a run's gates, in a workspace that is set up as theirs will be. `run`, `doctor` and `init` all do it here."""

import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import anyio

from bernstein.config.model import GateSpec, Overrides, QualityGates, Settings
from bernstein.core.routing import already_hold
from bernstein.environments.contract import SetupFailed
from bernstein.errors import BernsteinError
from bernstein.gates import pre_commit_config
from bernstein.gates.catalog import HOOKS, hooks_gate
from bernstein.gates.contract import Edits, ShellResult
from bernstein.gates.detect import choose_gates
from bernstein.gates.files import declares_dependencies
from bernstein.gates.shell import Which, missing_program
from bernstein.plan.model import Task
from bernstein.redaction import Redactor
from bernstein.runtime.ports import Repository, World
from bernstein.runtime.project import Project
from bernstein.runtime.shell import run_shell
from bernstein.runtime.workspaces import find_program, set_up, what_changed
from bernstein.text import listed
from bernstein.workspaces.pool import RESERVED, Altered, WorkspacePool

QUIET_SECONDS = 1.5


class StoredTree:
    """A commit's files, straight from git. Without a commit it is empty."""

    def __init__(self, repository: Repository, commit: str | None, *, whole: bool = False) -> None:
        self._repository, self._commit, self._whole = repository, commit, whole
        self._paths: list[str] | None = None

    async def paths(self) -> Sequence[str]:
        if self._paths is None and self._commit:
            self._paths = await self._repository.paths_checked_out(self._commit, whole=self._whole)
        return self._paths or []

    async def read(self, path: str) -> bytes | None:
        return await self._repository.read(self._commit, path) if self._commit else None

    async def shell(self, command: str, *, timeout: float, edits: Edits | None = None) -> ShellResult:
        raise BernsteinError("Nothing may be run before a run has started.")

    async def known_result(self, spec: GateSpec) -> None:
        return None


@dataclass
class CommandHost:
    world: World
    numbers: Iterator[int] = field(default_factory=count)
    commands: dict[str, Path] = field(default_factory=dict)


async def gates_at(
    project: Project,
    settings: Settings,
    pool: WorkspacePool,
    base: str | None,
    earlier: Sequence[GateSpec] = (),
) -> tuple[tuple[GateSpec, ...], list[str]]:
    """The gates, and warnings. Raises if they could not be run. No task's landing takes away an `earlier` one."""
    tree = StoredTree(project.repository, base, whole=settings.worktree_setup.sparse is False)
    config, warnings = settings.quality_gates, list[str]()
    if base and settings.worktree_setup.sparse is None and project.repository.is_partial():
        await _refuse_to_gate_a_part(config, tree, await project.repository.paths(base))
    paths, is_remote = await tree.paths(), project.job_host(settings).address is not None
    which: Which = partial(_without_packages, project, paths)
    if is_remote:
        # Workers install the project's own tools, so only the gates themselves can tell what is there.
        installs = WorkspacePool(project.repository, settings, project.environment).installs(paths)
        which = str if installs else which
    elif base and pool.installs(paths):
        async with _set_up(project, settings, pool, base) as (host, warnings):
            which = partial(_with_packages, project, host.world)
    elif base and settings.worktree_setup.submodules and ".gitmodules" in paths:
        async with outside_a_run(project, settings, pool):
            await pool.check_out(RESERVED, base)  # One that cannot be fetched would block every task.
    gates, said = await choose_gates(config, tree, which)
    if base and not is_remote and (fetch := await _fetch_command(tree, gates)):
        fetched, _ = await run_in_workspace(project, settings, pool, base, fetch, config.timeout_s)
        if reason := pre_commit_config.why_not_fetched(fetched.output):
            gates, said = await choose_gates(config, tree, which, reason)
    names = {HOOKS, *(gate.name for gate in gates)}
    gates += tuple(
        it for it in earlier if it.name not in names and it.command not in {g.command for g in gates}
    )
    warnings += [*said, *_check_commands(settings, gates, paths, which)]
    has_own = any(gate.name == HOOKS for gate in gates)
    if config.enabled and config.hooks and not has_own and (hooks := await pool.installed_hooks()):
        if is_remote and not set(hooks) <= set(paths):
            raise BernsteinError(
                f"The hook {hooks[0]} is not committed, so workers cannot run it. Make it a gate in "
                "quality_gates.pipeline, and set quality_gates.hooks to false."
            )
        gates += (hooks_gate(hooks),)
    return gates, warnings


async def _refuse_to_gate_a_part(config: QualityGates, tree: StoredTree, every_path: Sequence[str]) -> None:
    """Only the user can choose between a download of any size and a change that may break the rest."""
    if not config.enabled or not (left_out := set(every_path).difference(await tree.paths())):
        return
    gates, _ = await choose_gates(config, tree, str)
    if any(gate.command for gate in gates) or any(map(declares_dependencies, left_out)):
        raise BernsteinError(
            f"This sparse, partial clone leaves out {listed(sorted(left_out), 3)}, so gates could pass a change "
            "that breaks the rest. In bernstein.yaml, set worktree_setup.sparse to false to download and gate "
            "every file, or to true to gate only your part. Either way your checkout stays sparse."
        )


async def _fetch_command(tree: StoredTree, gates: Sequence[GateSpec]) -> str | None:
    command = next((gate.command for gate in gates if gate.name == pre_commit_config.GATE), None)
    if not command or not (text := await tree.read(pre_commit_config.CONFIG)):
        return None
    return pre_commit_config.fetch_command(text.decode(errors="replace"), command)


async def run_in_workspace(
    project: Project, settings: Settings, pool: WorkspacePool, commit: str, command: str, timeout: float
) -> tuple[ShellResult, Altered | None]:
    """As a gate's command is run, but outside any run."""
    async with _set_up(project, settings, pool, commit) as (host, _):
        world = host.world
        environment = pool.environment(RESERVED, world.gate_environment)
        result = await run_shell(host, command, pool.path(RESERVED), environment, timeout)
        return replace(result, output=world.redact(result.output)), await what_changed(world, RESERVED)


@asynccontextmanager
async def outside_a_run(
    project: Project, settings: Settings, pool: WorkspacePool
) -> AsyncIterator[CommandHost]:
    """For commands in a workspace. It writes nothing in the checkout, and is safe beside a live run."""
    host = CommandHost(project.world(project.available(settings, Overrides()), pool, jobs=pool.jobs))
    async with pool.reserved():
        await pool.jobs.remove_all()
        yield host


@asynccontextmanager
async def _set_up(
    project: Project, settings: Settings, pool: WorkspacePool, base: str
) -> AsyncIterator[tuple[CommandHost, list[str]]]:
    """Also gives warnings."""
    async with outside_a_run(project, settings, pool) as host:
        async with anyio.create_task_group() as group:
            group.start_soon(_announce, project)
            try:
                outcome: list[str] | BernsteinError = await _install(host, pool, base)
            except BernsteinError as error:
                outcome = error  # Raised from here, it would arrive in a group.
            group.cancel_scope.cancel()
        if isinstance(outcome, BernsteinError):
            raise outcome
        yield host, outcome


async def _announce(project: Project) -> None:
    await anyio.sleep(QUIET_SECONDS)
    project.on_progress("Installing the project's packages in a workspace...")


async def _install(host: CommandHost, pool: WorkspacePool, base: str) -> list[str]:
    await pool.check_out(RESERVED, base)
    try:
        return await set_up(host, RESERVED)
    except SetupFailed as error:
        said = "\n".join(error.output.strip().splitlines()[-15:])
        raise BernsteinError(
            f"A workspace could not be set up, so nothing was started: {error}\n{said}".strip()
        ) from None


def _without_packages(project: Project, paths: Sequence[str], program: str) -> str | None:
    if "/" in program and not program.startswith("/"):
        return program if program.removeprefix("./") in paths else None
    if project.probe and (project.probe.has(program) or project.probe.only_images):
        return program if project.probe.has(program) else None
    return shutil.which(program, path=project.environment.get("PATH"))


def _with_packages(project: Project, world: World, program: str) -> str | None:
    found, probe = find_program(world, RESERVED, program), project.probe
    if found and probe and probe.only_images and not found.startswith(f"{world.workspaces.path(RESERVED)}/"):
        found = None
    return found or (program if probe and probe.has(program) else None)


def _check_commands(
    settings: Settings, gates: Sequence[GateSpec], paths: Sequence[str], which: Which
) -> list[str]:
    tracked, warnings = {*paths, *settings.worktree_setup.copy_files}, []
    for gate in gates:
        program = gate.required and gate.command and missing_program(gate.command, which, tracked)
        if not program or which(program):
            continue
        if "/" not in program or program.startswith("/"):
            raise BernsteinError(
                f"The {gate.name} gate runs `{program}`, which was not found. Install it, or change the command."
            )
        warnings.append(
            f"The {gate.name} gate runs {program}, which is not committed. Nothing lands until a task adds it."
        )
    return warnings


async def signal_warnings(
    project: Project, tasks: Iterable[Task], gates: Sequence[GateSpec], base: str | None
) -> list[str]:
    """At most one. It runs no command: the router tries those, once their task may start."""
    if not (tasks := [task for task in tasks if task.signals and not task.done]):
        return []
    from bernstein.gates.signals import plainly_holding

    tree = StoredTree(project.repository, base)
    found = {task.id: its for task in tasks if (its := await plainly_holding(task, gates, tree))}
    return [Redactor(project.environment)(already_hold(found))] if found else []
