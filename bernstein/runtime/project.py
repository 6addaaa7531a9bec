"""A repository together with its `.sdd/` folder."""

import getpass
import os
import random
import shutil
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from anyio.abc import TaskGroup

from bernstein.adapters.registry import Registry
from bernstein.config.load import Config, load_config
from bernstein.config.model import Overrides, Settings, WorktreeSetup
from bernstein.config.sandbox import SandboxSettings
from bernstein.core.goals import planner_route
from bernstein.core.state import RunState, State
from bernstein.core.values import OUTSIDE, Route
from bernstein.errors import NoRunYet, NotTheUser
from bernstein.extension import Skill, extensions
from bernstein.git.repository import Repository
from bernstein.journal import chain, layout, lock
from bernstein.journal.disk import Folder
from bernstein.journal.log import Follower, Journal
from bernstein.process import load, marks
from bernstein.process.environment import for_gates, path_for_agents
from bernstein.process.jobs import Jobs
from bernstein.redaction import Redactor, is_secret_name
from bernstein.runtime.keychain import stored_keys
from bernstein.runtime.ports import JobHost, JobWrapper, World
from bernstein.runtime.preflight.agents import AvailableAgents
from bernstein.runtime.run import Run
from bernstein.workspaces.linked import Linked, LinkedRepository
from bernstein.workspaces.pool import WorkspacePool

if TYPE_CHECKING:
    from bernstein.sandboxes.checks import SandboxProbe

LEAVING_SECONDS = 20


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


@dataclass
class Project:
    repository: Repository
    environment: Mapping[str, str]
    given_settings: Settings | None = None

    def __post_init__(self) -> None:
        self.disk = Folder(self.repository.root / layout.FOLDER)
        self.key_copy = self.repository.git_dir / layout.KEY_COPY
        self.jobs = Jobs(self.disk.path / "runtime", self.environment)
        self.mark = marks.mark_of(self.repository.common)
        self.probe: SandboxProbe | None = None
        """What the run's sandboxes or workers have, once `probe_job_host` has asked."""
        self.on_progress: Callable[[str], None] = lambda step: None
        """Told of each slow step before a run starts."""
        self.live_run: Run | None = None
        """The one that this process is carrying out, which takes requests without a detour through files."""
        self.linked: Linked = self._linked_by_extensions
        """The other repositories of its run."""
        self.cache: dict[str, Any] = {}
        """For what an extension loads once, under its own name."""
        self._hosted: Run | None = None
        self._group: TaskGroup | None = None
        self._stored: set[str] = set()
        self.planning = anyio.Lock()
        self._follower: Follower | None = None
        self._has_landings = False

    async def open(self) -> None:
        """From now until `close`, it can carry out runs."""
        self._group = await anyio.create_task_group().__aenter__()

    async def close(self) -> None:
        """Stop a live run, keeping its work."""
        assert self._group
        run = self._hosted
        try:
            if run:
                with anyio.move_on_after(LEAVING_SECONDS, shield=True), suppress(Exception):
                    await run.stop(hard=True, reason="it was interrupted")
                    await run.wait()
        finally:
            if run:
                run.abort()
            # The caller's exception is not handed to the group, which would wrap it.
            self._group.cancel_scope.shield = True
            try:
                await self._group.__aexit__(None, None, None)
            finally:
                self.repository.close()

    def carry_out(self, run: Run, lock: ExitStack) -> Run:
        """It takes the lock over."""
        self.live_run = run
        lock.callback(self.keep_ignored)
        lock.callback(setattr, self, "live_run", None)
        return self.host(run, lock)

    def host(self, run: Run, lock: ExitStack) -> Run:
        """As `carry_out`, for a run that need not be this repository's own."""
        assert self._group
        self._hosted = run
        lock.callback(setattr, self, "_hosted", None)
        self._group.start_soon(run.execute_in_background, lock.pop_all())
        return run

    def _linked_by_extensions(self) -> list[LinkedRepository]:
        return [it for extension in extensions() for it in extension.linked_repositories(self)]

    def marks(self) -> list[int]:
        """Those of the agents and gates that may not act as its user."""
        return [self.mark, *(marks.mark_of(it.common) for it in self.linked())]

    def config(self) -> Config:
        return Config(self.given_settings) if self.given_settings else load_config(self.repository.root)

    def check_is_user(self) -> None:
        """Whatever changes a run, or what its agents are told, calls this first."""
        if any(marks.is_marked(os.getpid(), mark) for mark in self.marks()):
            raise NotTheUser

    def which(self, program: str) -> str | None:
        """Looks for an agent's program where its session will."""
        if self.probe and self.probe.has(program):
            return program
        if self.probe and self.probe.only_images:
            return None
        return shutil.which(program, path=path_for_agents(self.repository.root, self.environment))

    def completed(self, settings: Settings) -> Settings:
        """With what extensions add for a run."""
        for extension in extensions():
            settings = extension.complete_settings(self.repository.root, settings)
        return settings

    def skills(self, settings: Settings) -> dict[str, Skill]:
        return {
            skill.name: skill for it in extensions() for skill in it.skills(self.repository.root, settings)
        }

    def job_host(self, settings: Settings) -> JobHost:
        offered = (extension.job_host(self, settings) for extension in extensions())
        return next(filter(None, offered), None) or _ThisMachine(self, settings)

    async def probe_job_host(self, settings: Settings, overrides: Overrides) -> list[str]:
        """Raises unless jobs can start, and returns warnings. After it, `which` knows the programs there."""
        self.probe = None
        self.probe = await self.job_host(settings).probe(overrides)
        return self.probe.warnings if self.probe else []

    def available(self, settings: Settings, overrides: Overrides) -> AvailableAgents:
        which, probe = self.which, self.probe
        if probe and probe.agents:
            return AvailableAgents(settings, overrides, probe.variables, which, probe.agents)
        return AvailableAgents(settings, overrides, self.environment, which)

    async def fetch_stored_keys(self) -> None:
        """Add the keys that `bernstein connect` stored, where the environment has none."""
        found = await anyio.to_thread.run_sync(stored_keys, ["*"], self.environment)
        self.environment = {**self.environment, **found}
        self._stored |= found.keys()

    def key(self) -> bytes:
        self.disk.create()
        return chain.load_key(self.disk.path, self.environment, self.key_copy)

    async def key_is_committed(self) -> bool:
        """A key that came with the clone is known to everyone who has the clone."""
        return await self.repository.resolve(f"HEAD:{layout.FOLDER}/{layout.KEY}") is not None

    async def _copy_key(self, key: bytes) -> None:
        """Others may have pinned it to check receipts, so it must outlive `.sdd/`."""
        with suppress(OSError):
            is_copied = self.key_copy.is_file() and self.key_copy.read_bytes().strip() == key
            is_moved = chain.key_path(self.disk.path, self.environment).parent != self.disk.path
            if not (is_copied or is_moved or await self.key_is_committed()):
                chain.save_key(self.key_copy, key)

    def keep_ignored(self) -> None:
        """If the folder was deleted under a run, what the run wrote since must not show in `git status`."""
        with suppress(OSError):
            self.disk.create()

    def is_live(self) -> bool:
        return lock.is_held(self.disk.path / layout.LOCK)

    def state(self) -> State:
        """As recorded so far. It takes no lock and writes nothing."""
        return self._follow(landings=True)

    def latest_run(self) -> RunState:
        if run := self._follow(landings=self._has_landings).run:
            return run
        raise NoRunYet

    def _follow(self, *, landings: bool) -> State:
        size = self.disk.size(layout.LOG)
        if not size:
            return State()
        if self._follower is None or size < self._follower.position.offset or landings != self._has_landings:
            self._follower, self._has_landings = Follower(self.disk, self.key(), landings=landings), landings
        return self._follower.catch_up()

    async def lock(self) -> ExitStack:
        self.check_is_user()
        self.disk.create()
        # The second is shared by all the repository's worktrees, and survives `git clean`.
        return await lock.acquire(self.disk.path / layout.LOCK, self.repository.common / "bernstein.lock")

    async def open_journal(self) -> Journal:
        """Only with the lock held."""
        await self._copy_key(key := self.key())
        return await anyio.to_thread.run_sync(Journal, self.disk, key)

    @asynccontextmanager
    async def journal(self) -> AsyncIterator[Journal]:
        with await self.lock():
            yield await self.open_journal()

    def workspaces(self, settings: Settings) -> WorkspacePool:
        if self.job_host(settings).address:  # Nothing runs in these. Workers set up their own.
            as_files = settings.worktree_setup.model_dump(include={"submodules", "lfs"})
            own = {"worktree_setup": WorktreeSetup(install=False, **as_files), "sandbox": SandboxSettings()}
            settings = settings.model_copy(update=own)
        return WorkspacePool(self.repository, settings, self.environment, self.linked)

    def world(
        self, available: AvailableAgents, pool: WorkspacePool | None = None, *, jobs: Jobs | None = None
    ) -> World:
        """With `jobs` of its own it is for work outside a run, and leaves `.sdd/` alone."""
        settings, adapter = available.settings, Registry(available.settings).get
        keys = [name for name in available.variables() if is_secret_name(name) or name.endswith("*")]
        named = (*settings.pass_env, *settings.quality_gates.pass_env)
        (jobs or self.jobs).mark = self.mark
        return World(
            repository=self.repository,
            workspaces=pool or self.workspaces(settings),
            jobs=jobs or self.jobs,
            disk=self.disk,
            key=b"" if jobs else self.key(),
            settings=settings,
            environment=self.environment,
            gate_environment=for_gates(self.environment, [*keys, *self._stored], named),
            credentials=available.credentials,
            adapter=adapter,
            vet=available.vet,
            redact=Redactor(self.environment),
            now=time.time,
            random=random.Random(os.urandom(16)).random,
            load=load.measure,
            cores=load.cores(),
            sandboxes=self.job_host(settings).wrapper(jobs or self.jobs),
            extensions=extensions(),
            skills=self.skills(settings),
            price=available.price,
            linked=self.linked,
            planner=partial(self._checked_planner, available),
        )

    def _checked_planner(self, available: AvailableAgents, route: Route) -> Route:
        if route.cli == OUTSIDE:  # The run's workers are all outside, so the settings' own agent plans.
            available = self.available(self.config().settings, Overrides())
            available.settle(())
            route = planner_route(available.settings, Overrides())
        available.check(route)
        return route


@dataclass(frozen=True)
class _ThisMachine:
    project: Project
    settings: Settings
    address = None

    async def probe(self, overrides: Overrides) -> "SandboxProbe | None":
        if self.settings.sandbox.is_default:
            return None
        from bernstein.sandboxes.checks import check_sandboxes

        repository, environment = self.project.repository, self.project.environment
        return await check_sandboxes(
            self.settings, repository.root, repository.common, environment, by_flag=bool(overrides.sandbox)
        )

    def wrapper(self, jobs: Jobs) -> JobWrapper | None:
        if not self.settings.sandbox.in_use:
            return None
        from bernstein.sandboxes.dispatch import Sandboxes

        repository = self.project.repository
        return Sandboxes(self.settings, repository.root, repository.common, jobs, self.project.environment)
