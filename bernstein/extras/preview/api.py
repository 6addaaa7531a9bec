"""`orchestrator.extension("preview")`: previews and tunnels, each for as long as its block lasts."""

import contextlib
import secrets
import shlex
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count, filterfalse
from pathlib import Path

import anyio
import orjson
from anyio.abc import ByteStream, SocketAttribute, SocketListener, TaskGroup

from bernstein import system
from bernstein.api.history import History
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.environments.contract import SetupFailed
from bernstein.errors import BernsteinError, NoRunYet
from bernstein.extras.preview import inside
from bernstein.extras.preview.detect import dev_server_at
from bernstein.extras.preview.proxy import Proxy
from bernstein.extras.preview.tied_jobs import NO_DEADLINE, tied_jobs
from bernstein.extras.preview.tunnels import Tunnel
from bernstein.journal import lock
from bernstein.runtime.ports import Job, World
from bernstein.runtime.preflight.gates import CommandHost
from bernstein.runtime.project import Project
from bernstein.runtime.shell import GATE, start_shell
from bernstein.runtime.workspaces import set_up
from bernstein.sandboxes.registry import backend_named
from bernstein.workspaces.pool import WorkspacePool

Tell = Callable[[str], None]
FIRST_WORKSPACE = 200
"""A workspace's ports follow from its number, and no run has that many."""
_NOTE = "preview.json"


@dataclass
class Preview:
    run: str | None
    task: str | None
    commit: str
    folder: str
    """Its workspace, which is removed when it ends."""
    link: str
    """Whoever has it is let in."""
    public_link: str | None = None


def _ignore(_: str) -> None:
    pass


class Previews:
    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, project.disk.path / "runtime/previews"

    def running(self) -> list[Preview]:
        """Those of every process."""
        found = []
        for note in sorted(self._folder.glob(f"*/{_NOTE}")):
            with contextlib.suppress(OSError, ValueError, TypeError):  # It is just starting or ending.
                found += [Preview(**orjson.loads(note.read_bytes()))] if lock.is_held(note) else []
        return found

    async def command_for(self, commit: str) -> str:
        """Raises if the project has no dev server."""
        project = self._project
        return str((await dev_server_at(project.repository, commit, project.config().settings))["command"])

    @asynccontextmanager
    async def open(
        self,
        task: str | None = None,
        *,
        run: str | None = None,
        port: int = 0,
        sandbox: str | None = None,
        tunnel: str | None = None,
        tunnel_url: str | None = None,
        on_output: Tell = _ignore,
        on_public_link: Tell = _ignore,
        warn: Tell = _ignore,
    ) -> AsyncIterator[Preview]:
        """Without a task, of the target. If the dev server ends, so does the block, with an error."""
        project, overrides = self._project, Overrides(sandbox=sandbox)
        project.check_is_user()
        way_out = Tunnel(tunnel, tunnel_url, "preview", project.environment) if tunnel else None
        run, commit, settings = await self._choose(task, run, overrides)
        given = await dev_server_at(project.repository, commit, settings)
        await project.probe_job_host(settings, overrides)
        project.disk.create()
        async with AsyncExitStack() as stack:
            listener = await stack.enter_async_context(await _listen(port))
            pool = project.workspaces(settings)
            name = await stack.enter_async_context(_workspace(pool))
            jobs, folder = await stack.enter_async_context(tied_jobs(self._folder, project.environment))
            world = project.world(project.available(settings, Overrides()), pool, jobs=jobs)
            await pool.check_out(name, commit)
            try:
                for warning in await set_up(CommandHost(world), name):
                    warn(warning)
            except SetupFailed as error:
                raise BernsteinError(
                    f"The packages could not be installed: {error}\n{_end_of(error.output)}"
                ) from None
            group = await stack.enter_async_context(_background())
            server = await _Upstream.start(world, name, given, stack)
            group.start_soon(server.follow, on_output)
            await (await server.connect())[0].aclose()
            proxy, port = Proxy(server.connect), listener.extra(SocketAttribute.local_port)
            group.start_soon(listener.serve, proxy.serve)
            # A name of its own, since a browser sends the cookies of `localhost` to every port.
            link = proxy.link(f"http://preview-{secrets.token_hex(4)}.localhost:{port}")
            preview = Preview(run, task, commit, str(pool.path(name)), link)
            system.lock(stack.enter_context((folder / _NOTE).open("wb")).fileno())

            def publish(address: str) -> None:
                proxy.public, preview.public_link = address, proxy.link(address)
                (folder / _NOTE).write_bytes(orjson.dumps(preview))
                on_public_link(preview.public_link)

            (folder / _NOTE).write_bytes(orjson.dumps(preview))
            if way_out:
                await group.start(way_out.keep_open, jobs, port, publish, warn)
            yield preview

    def check_tunnel(self, kind: str, url: str | None) -> None:
        """Raises unless it could be started."""
        Tunnel(kind, url, "dashboard", self._project.environment)

    @asynccontextmanager
    async def tunnel(
        self, kind: str, url: str | None, port: int, on_address: Tell, warn: Tell
    ) -> AsyncIterator[None]:
        """To the dashboard's loopback port, which must ask for a token itself."""
        tunnel = Tunnel(kind, url, "dashboard", self._project.environment)
        self._project.check_is_user()
        async with tied_jobs(self._folder, self._project.environment) as (jobs, _), _background() as group:
            await group.start(tunnel.keep_open, jobs, port, on_address, warn)
            yield

    async def _choose(
        self, task: str | None, run: str | None, overrides: Overrides
    ) -> tuple[str | None, str, Settings]:
        """The run, the commit, and the settings with the sandbox to use."""
        project, repository, state = self._project, self._project.repository, None
        if task:
            state = await History(project).run_with(task, run)
            if not (change := state.tasks[task].latest_change) or not (
                commit := await repository.resolve(change)
            ):
                raise BernsteinError(f"{task} has no saved work. `bernstein preview` alone shows the target.")
        else:
            with contextlib.suppress(NoRunYet):
                state = project.latest_run()
            target = state and await repository.resolve(f"refs/heads/{state.branch}")
            if not (commit := target or await repository.resolve("HEAD")):
                raise BernsteinError("This repository has no commit yet, so there is nothing to show.")
        settings = effective(project.config(), {}, overrides).settings
        if state and not (
            overrides.sandbox or settings.sandbox.in_use
        ):  # The run may have had one by a flag.
            settings = settings.model_copy(update={"sandbox": state.settings.sandbox})
        backend = settings.sandbox.for_gates()
        if settings.cluster.address or not (backend == NO_SANDBOX or backend_named(backend).shares_files):
            raise BernsteinError(
                "A preview runs on this machine, and this project's code runs elsewhere. "
                + (
                    "Remove cluster.address."
                    if settings.cluster.address
                    else "Choose a sandbox here with --sandbox."
                )
            )
        return state.id if state else None, commit, settings


class _Upstream:
    """The dev server's job. It is reached through a socket in its temp folder, so it needs no network."""

    def __init__(self, world: World, job: Job, offers: SocketListener) -> None:
        self._world, self._job, self._offers, self._turn = world, job, offers, anyio.Lock()
        self._port = 0

    @staticmethod
    async def start(world: World, name: str, given: dict[str, object], stack: AsyncExitStack) -> "_Upstream":
        environment = world.workspaces.environment(name, world.gate_environment)
        path = Path(environment["TMPDIR"], f"{secrets.token_hex(4)}.sock")
        offers = await stack.enter_async_context(await anyio.create_unix_listener(path))
        here = inside.has_our_programs(world.settings, world.settings.sandbox.for_gates())
        line = shlex.join(inside.command_line(inside.DEV_SERVER, given | {"socket": str(path)}, here=here))
        folder = world.workspaces.path(name)
        return _Upstream(
            world, start_shell(world, "server", line, folder, environment, NO_DEADLINE, owner=GATE), offers
        )

    async def connect(self) -> tuple[ByteStream, int]:
        async with self._turn:
            stream = await self._offers.accept()
        try:
            self._port = int.from_bytes(await stream.receive(2))
            await stream.send(b"!")
        except BaseException:
            await anyio.aclose_forcefully(stream)
            raise
        return stream, self._port

    async def follow(self, on_output: Tell) -> None:
        said, partial_line, is_alive = "", b"", True
        while is_alive:
            with anyio.move_on_after(0.3):
                await self._job.wait()
            is_alive = self._job.alive
            lines, _, partial_line = (partial_line + self._job.read("stdout")).rpartition(b"\n")
            if text := self._world.redact(lines.decode(errors="replace")):
                said = _end_of(f"{said}\n{text}")
                # The address that the server names leads round the proxy, or nowhere from outside a sandbox.
                on_output("\n".join(it for it in text.splitlines() if f":{self._port}" not in it))
        raise BernsteinError(f"The preview has ended.\n{said}".strip())


def _end_of(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-15:])


async def _listen(port: int) -> SocketListener:
    try:
        return await SocketListener.from_socket(socket.create_server(("127.0.0.1", port), backlog=1024))
    except OSError as error:
        raise BernsteinError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None


@asynccontextmanager
async def _workspace(pool: WorkspacePool) -> AsyncIterator[str]:
    async with AsyncExitStack() as stack:
        for name in filterfalse(pool.is_held, map("preview-{}".format, count(FIRST_WORKSPACE))):
            with anyio.move_on_after(1):  # Another may have taken it this instant.
                await stack.enter_async_context(pool.held(name))
                break
        try:
            yield name
        finally:
            with anyio.CancelScope(shield=True):
                await pool.remove(name)


@asynccontextmanager
async def _background() -> AsyncIterator[TaskGroup]:
    """Its tasks end with the block, and an error comes out as itself."""
    try:
        async with anyio.create_task_group() as group:
            yield group
            group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from None
