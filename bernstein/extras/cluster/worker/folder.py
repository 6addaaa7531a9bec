"""A worker's folder. It is laid out as a project is, so that worktrees, jobs and sandboxes work as they do there."""

import contextlib
import os
import random
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from bernstein.adapters.registry import Registry
from bernstein.config.model import Settings, WorktreeSetup
from bernstein.errors import InputError
from bernstein.extension import extensions
from bernstein.extras.cluster.errors import ClusterError
from bernstein.extras.cluster.git_remote import GitRemote
from bernstein.extras.cluster.messages import JobRequest
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.git.command import Git, GitError
from bernstein.git.repository import Repository
from bernstein.journal import layout, lock
from bernstein.journal.disk import Folder
from bernstein.process import load
from bernstein.process.environment import for_gates
from bernstein.process.jobs import Jobs
from bernstein.redaction import Redactor
from bernstein.runtime.credentials import Credentials
from bernstein.runtime.keychain import connected
from bernstein.runtime.ports import World
from bernstein.sandboxes.dispatch import Sandboxes
from bernstein.workspaces.pool import WorkspacePool

_MARK = "bernstein-worker"
_CONFIG = {"user.name": "Bernstein", "user.email": "cluster@bernstein.invalid", "commit.gpgSign": "false"}
_REAPER = """
import pathlib, sys
from bernstein.process.jobs import Jobs
sys.stdin.buffer.read()
Jobs(pathlib.Path(sys.argv[1])).kill_all()
"""


@dataclass
class JobContext:
    """What one job has to work with."""

    world: World
    numbers: Iterator[int] = field(default_factory=count)
    commands: dict[str, Path] = field(default_factory=dict)


class WorkerFolder:
    def __init__(
        self,
        repository: Repository,
        cluster: ClusterSettings,
        environment: Mapping[str, str],
        sandbox: str | None,
    ) -> None:
        self.repository, self.cluster = repository, cluster
        self.environment, self._sandbox = environment, sandbox
        self._disk = Folder(repository.root / layout.FOLDER)
        self.jobs = Jobs(self._disk.path / "runtime", environment)
        self.redact = Redactor(environment)
        self._numbers = count(1)
        self._pools: dict[tuple[WorktreeSetup, str], WorkspacePool] = {}
        self._taken: set[str] = set()

    @staticmethod
    @contextlib.asynccontextmanager
    async def open(
        folder: Path, cluster: ClusterSettings, environment: Mapping[str, str], sandbox: str | None
    ) -> AsyncIterator["WorkerFolder"]:
        """`sandbox` is the backend for runs that ask for none."""
        if (folder / ".git").exists() and not (folder / ".git" / _MARK).exists():
            raise InputError(
                f"{folder} is a git repository of yours. Give the worker a folder of its own with --folder."
            )
        try:
            held = await lock.acquire(folder / ".git" / _MARK)
        except lock.AlreadyRunning:
            raise ClusterError(
                f"Another worker is using {folder}. Give this one its own with --folder."
            ) from None
        with held, contextlib.closing(await _repository_in(folder, environment)) as repository:
            opened = WorkerFolder(repository, cluster, environment, sandbox)
            await opened._sweep()
            with _reaper(opened._disk.path / "runtime", environment):
                yield opened

    def remote(self, job: str) -> GitRemote:
        return GitRemote(self.repository.git, self.cluster, job)

    async def receive(self, job: str, commit: str) -> JobRequest:
        remote = self.remote(job)
        await remote.fetch(commit)
        with contextlib.suppress(GitError):  # A fetch leaves out only what some ref here leads to.
            await remote.output("update-ref", "refs/bernstein/latest", commit)
        return await remote.unwrap(commit)

    def settings(self, request: JobRequest) -> Settings:
        settings = Settings.model_validate(request.settings)
        if not self._sandbox:
            return settings
        # What the run would leave in a plain worktree gets the worker's own sandbox.
        asked = settings.sandbox
        roles = {role: it for role, it in asked.roles.items() if it != "worktree"}
        own = {"backend": self._sandbox} if asked.backend == "worktree" else {}
        gates = None if asked.gates == "worktree" else asked.gates
        return settings.model_copy(
            update={"sandbox": asked.model_copy(update={**own, "roles": roles, "gates": gates})}
        )

    def context(self, request: JobRequest) -> JobContext:
        settings, repository, environment = self.settings(request), self.repository, self.environment
        keys = [Path(self.cluster.tls_key)] if self.cluster.tls_key else []
        sandboxes = Sandboxes(settings, repository.root, repository.common, self.jobs, environment, keys)
        world = World(
            repository=repository,
            workspaces=self._pool(settings),
            jobs=self.jobs,
            disk=self._disk,
            key=b"",  # A worker keeps no journal, and is given no tasks to vet.
            vet=lambda task: None,
            settings=settings,
            environment=environment,
            gate_environment=for_gates(
                environment, (), (*settings.pass_env, *settings.quality_gates.pass_env)
            ),
            credentials=Credentials(settings, environment, connected(environment)),
            adapter=Registry(settings).get,
            redact=self.redact,
            now=time.time,
            random=random.random,
            load=load.measure,
            cores=load.cores(),
            sandboxes=sandboxes if settings.sandbox.in_use else None,
            extensions=extensions(),
        )
        return JobContext(world, self._numbers)

    def _pool(self, settings: Settings) -> WorkspacePool:
        key = settings.worktree_setup, settings.sandbox.model_dump_json()
        if key not in self._pools:
            self._pools[key] = WorkspacePool(self.repository, settings, self.environment)
        return self._pools[key]

    @contextlib.asynccontextmanager
    async def worktree(self, world: World, pool: str, commit: str) -> AsyncIterator[str]:
        """At the commit's parent, with the commit's own files as uncommitted changes."""
        name = next(name for number in count(1) if (name := f"{pool}-{number}") not in self._taken)
        self._taken.add(name)
        try:
            base = await self.repository.git.output("rev-parse", f"{commit}^")
            await world.workspaces.check_out(name, base, commit)
            yield name
        finally:
            self._taken.discard(name)

    async def _sweep(self) -> None:
        self._disk.create()
        for name in self.jobs.names():
            await self.jobs.remove(name)
        with contextlib.suppress(GitError):
            await self.repository.git.run(
                "gc", "--auto", "--quiet", settings={"gc.auto": "6700", "gc.autoDetach": "false"}
            )


async def _repository_in(folder: Path, environment: Mapping[str, str]) -> Repository:
    git = Git(folder, environment)
    await git.run("init", "--quiet")
    for key, value in _CONFIG.items():
        await git.run("config", key, value)
    repository = await Repository.discover(folder, environment)
    await repository.prepare_to_commit()
    return repository


def _reaper(runtime: Path, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Jobs outlive whoever started them. A worker's must not, since they will be run again elsewhere.

    We hold the reaper's standard input open. However the worker ends, that closes, and its jobs die.
    """
    argv = [sys.executable, "-P", "-c", _REAPER, os.fspath(runtime)]
    return subprocess.Popen(
        argv, cwd=runtime.parent, env=environment, stdin=subprocess.PIPE, start_new_session=True
    )
