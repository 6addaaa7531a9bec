"""Giving an agent its way to an endpoint: the certificate itself, or a relay that has it."""

import json
import socket
import sys
from dataclasses import asdict, replace
from urllib.parse import urlsplit

import anyio.to_thread

from bernstein.adapters.contract import Launch
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.errors import BernsteinError
from bernstein.extension import AgentSetup
from bernstein.process.jobs import JobSpec
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import AgentSpec, sandbox_role
from bernstein.sandboxes.registry import backend_named
from bernstein.tls import TlsSource

_RELAY = (sys.executable, "-P", "-m", "bernstein.extras.endpoints.relay")


async def set_up(world: World, agent: AgentSpec) -> AgentSetup | None:
    route, sandbox = agent.route, world.settings.sandbox
    if not (
        endpoint := next((it for it in world.settings.endpoints if it.serves(route.base_url or "")), None)
    ):
        return None
    backend, network = sandbox.for_role(sandbox_role(world.settings, agent)), sandbox.network_for(gate=False)
    if backend != NO_SANDBOX and not (
        backend_named(backend).shares_files
        and (network == "allowlist" or (backend, network) == ("bubblewrap", "open"))
    ):
        raise BernsteinError(
            f"{endpoint.url} is reached through a relay on this machine, which an agent in {backend} cannot reach. "
            "Use bubblewrap, or a container with sandbox.network set to allowlist"
        )
    source = TlsSource.of(endpoint, world.repository.root, world.environment)
    await anyio.to_thread.run_sync(source.load)
    return _ToEndpoint(
        source, route.base_url or "", speaks_tls=world.adapter(route.cli).profile.capabilities.tls
    )


class _ToEndpoint(AgentSetup):
    def __init__(self, source: TlsSource, base_url: str, *, speaks_tls: bool) -> None:
        self._source, self._url, self._speaks_tls = source, urlsplit(base_url), speaks_tls
        self._listener: socket.socket | None = None

    def launch(self, launch: Launch) -> Launch:
        if self._speaks_tls and not launch.sandboxed:  # The key stays outside a sandbox.
            return replace(launch, tls=self._source)
        # The port is ours before any agent is told of it, so no other user can take it and collect keys.
        self._listener = socket.create_server(("127.0.0.1", 0))
        local = self._url._replace(scheme="http", netloc=f"127.0.0.1:{self._listener.getsockname()[1]}")
        return replace(launch, base_url=local.geturl())

    def job(self, spec: JobSpec) -> JobSpec:
        if not self._listener:
            return spec
        origin = f"https://{self._url.netloc.rpartition('@')[2]}"
        own = (str(self._listener.fileno()), origin, json.dumps(asdict(self._source)))
        return replace(spec, argv=(*_RELAY, *own, *spec.argv), sockets=(*spec.sockets, self._listener))
