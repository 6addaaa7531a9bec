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

import anyio

from bernstein.adapters.registry import Registry
from bernstein.cluster.errors import ClusterError
from bernstein.cluster.git_remote import GitRemote
from bernstein.cluster.messages import JobRequest
from bernstein.cluster.settings import ClusterSettings
from bernstein.config.model import Settings, WorktreeSetup
from bernstein.errors import InputError
from bernstein.git.command import Git, GitError
from bernstein.git.repository import Repository
from bernstein.git.worktrees import Worktrees
from bernstein.journal import layout, lock
from bernstein.journal.disk import Folder
from bernstein.process import load
from bernstein.process.environment import for_gates
from bernstein.process.jobs import Jobs
from bernstein.redaction import Redactor, is_secret_name
from bernstein.runtime.ports import World
from bernstein.sandboxes.dispatch import Sandboxes

_MARK = "bernstein-worker"
_CONFIG = {"user.name": "Bernstein", "user.email": "cluster@bernstein.invalid", "commit.gpgSign": "false"}


@dataclass
class JobContext:
    """What one job has to work with."""

    world: World
    numbers: Iterator[int] = field(default_factory=count)


class WorkerFolder:
    def __init__(
        self,
        repository: Repository,
        cluster: ClusterSettings,
        environment: Mapping[str, str],
        sandbox: str | None,
    ) -> None:
        self.repository, self.cluster, self.environment, self._sandbox = (
            repository,
            cluster,
            environment,
            sandbox,
        )
        self._disk = Folder(repository.root / layout.FOLDER)
        self.jobs = Jobs(self._disk.path / "runtime", environment)
        self.redact = Redactor(environment)
        self._numbers = count(1)
        self._worktrees: dict[WorktreeSetup, Worktrees] = {}
        self._taken: set[str] = set()
        self._bookkeeping = anyio.Lock()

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
            worktrees=self.worktrees(settings.worktree_setup),
            jobs=self.jobs,
            disk=self._disk,
            key=b"",  # A worker keeps no journal, and is given no tasks to vet.
            vet=lambda task: None,
            settings=settings,
            environment=environment,
            gate_environment=for_gates(environment, filter(is_secret_name, environment), settings.pass_env),
            adapter=Registry(settings).get,
            redact=self.redact,
            now=time.time,
            random=random.random,
            load=load.measure,
            cores=load.cores(),
            sandboxes=sandboxes if settings.sandbox.in_use else None,
        )
        return JobContext(world, self._numbers)

    def worktrees(self, setup: WorktreeSetup) -> Worktrees:
        if setup not in self._worktrees:
            self._worktrees[setup] = Worktrees(
                self.repository, self._disk.path / "worktrees", setup, self.environment
            )
        return self._worktrees[setup]

    @contextlib.asynccontextmanager
    async def worktree(self, world: World, pool: str, commit: str) -> AsyncIterator[str]:
        """At the commit's parent, with the commit's own files as uncommitted changes."""
        name = next(name for number in count(1) if (name := f"{pool}-{number}") not in self._taken)
        self._taken.add(name)
        try:
            base = await self.repository.git.output("rev-parse", f"{commit}^")
            try:
                if not world.worktrees.exists(name):
                    raise GitError("worktree", "there is none yet")
                await world.worktrees.check_out(name, base, commit)
            except GitError:  # Whatever its last user did to it, a new one will do.
                async with self._bookkeeping:
                    await world.worktrees.create(name, base)
                await world.worktrees.check_out(name, base, commit)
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
    argv = [sys.executable, "-P", "-m", "bernstein.cluster.worker.reaper", os.fspath(runtime)]
    return subprocess.Popen(
        argv, cwd=runtime.parent, env=environment, stdin=subprocess.PIPE, start_new_session=True
    )
