"""Finding out, before any money is spent, that every sandbox of a run starts and will keep its limits."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

import anyio
import anyio.to_thread

from bernstein.config.model import Settings
from bernstein.config.sandbox import NO_SANDBOX, SandboxSettings
from bernstein.errors import InputError
from bernstein.process.jobs import Job, JobOwner, Jobs, JobSpec
from bernstein.sandboxes import airgap, bridge_config, hosts
from bernstein.sandboxes.contract import Policy, SandboxBackend, SandboxError, Stream
from bernstein.sandboxes.dispatch import Sandboxes
from bernstein.sandboxes.provider import START_SECONDS
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.remote import RemoteBackend

PROBE_SECONDS = 180
_NETWORK = ("network", "allow_hosts", "airgap")
_LIST_PROGRAMS = (
    'IFS=:; ls -1 $PATH 2>/dev/null; python3 -c "import bernstein" 2>/dev/null && echo /bernstein; exit 0'
)
_ADVICE = {
    "bubblewrap": " bubblewrap needs a system that allows unprivileged user namespaces.",
    "docker": " The engine must be running, and must have the image already: nothing is pulled.",
    "podman": " Podman must have the image already: nothing is pulled.",
}


@dataclass
class SandboxProbe:
    programs: set[str] = field(default_factory=set)
    """Those on PATH in the run's images."""
    only_images: bool = False
    """Nothing will run with this machine's programs."""
    warnings: list[str] = field(default_factory=list)
    agents: set[str] = field(default_factory=set)
    """In cluster mode, those that workers offer."""
    variables: dict[str, str] = field(default_factory=dict)
    """In cluster mode, what the workers say of their environments."""

    def has(self, program: str) -> bool:
        return program in self.programs or (self.only_images and program.startswith("/"))


async def check_sandboxes(
    settings: Settings, root: Path, common: Path, environment: Mapping[str, str], *, by_flag: bool = False
) -> SandboxProbe:
    """`by_flag` says that the backend was chosen for this run alone, in place of the file's."""
    own = settings.sandbox
    backends = {name: backend_named(name) for name in own.backends() if name != NO_SANDBOX}
    honoured = {name: set(backends[name].honours if name in backends else ()) for name in own.backends()}
    honoured |= {
        name: honoured[name] | {"read_only", "writable"} for name in backends if backends[name].shares_files
    }
    probe = SandboxProbe(warnings=list(_check_limits(own, honoured, by_flag)))
    probe.warnings += _check_network(settings, honoured)
    probe.warnings += _check_options(own, backends, by_flag)
    if own.airgap:
        await anyio.to_thread.run_sync(airgap.local_hosts, settings, abandon_on_cancel=True)
    probe.only_images = NO_SANDBOX not in honoured and not any(it.shares_programs for it in backends.values())
    # Elsewhere than on Linux, containers run in a virtual machine, which may not be shown the temp folder.
    parent = None if sys.platform == "linux" else common
    for name, backend in backends.items():
        with tempfile.TemporaryDirectory(
            "", "bernstein-probe-", parent, ignore_cleanup_errors=True
        ) as folder:
            jobs = Jobs(Path(folder).resolve(), environment)
            sandboxes = Sandboxes(settings, root, common, jobs, environment)
            script = ":" if backend.shares_programs else _LIST_PROGRAMS
            # A vendor's plan may not allow a sandbox to last as long as an agent may take.
            seconds = _longest_job(settings) if isinstance(backend, RemoteBackend) else PROBE_SECONDS
            found = await _probe(sandboxes, jobs, name, script, environment.get("PATH", os.defpath), seconds)
        probe.programs.update(found)
        has_agents = name in map(own.for_role, ("", *own.roles))
        if (
            settings.permissions.in_force
            and has_agents
            and not (backend.shares_programs or "python3" in found)
        ):
            raise InputError(f"`permissions` needs `python3` in the {name} sandbox's image, to run its hook.")
        if isinstance(backend, RemoteBackend) and "git" not in found:
            probe.warnings.append(f"The {name} sandbox has no `git`, which most agents and some gates use.")
        if not backend.shares_programs and "/bernstein" not in found:
            probe.warnings.append(
                f"Bernstein is not installed for `python3` in the {name} sandbox. Steering, "
                "ACP and bare model endpoints need it there."
            )
    return probe


def _check_limits(own: SandboxSettings, honoured: Mapping[str, set[str]], by_flag: bool) -> Iterator[str]:
    keys = [*(it.name for it in fields(Policy) if it.name not in _NETWORK), "read_only", "writable"]
    for key in keys:
        if getattr(own, key) != getattr(SandboxSettings(), key) and not any(
            key in it for it in honoured.values()
        ):
            message = f"sandbox.{key} has no effect with {' or '.join(honoured)}."
            if not by_flag:
                raise InputError(f"{message} Remove it, or choose a backend that acts on it.")
            yield message


def _check_options(
    own: SandboxSettings, backends: Mapping[str, SandboxBackend], by_flag: bool
) -> Iterator[str]:
    readers = [it for it in backends.values() if "options" in it.honours]
    remote = [it for it in readers if isinstance(it, RemoteBackend)]
    known = sorted({key for it in remote for key in it.options})
    if remote and len(remote) == len(readers) and (unknown := sorted(own.options.keys() - known)):
        message = f"sandbox.options.{unknown[0]} has no effect with {' or '.join(backends)}."
        if not by_flag:
            raise InputError(f"{message} Remove it, or choose from {', '.join(known)}.")
        yield message


def _longest_job(settings: Settings) -> float:
    limits = settings.timeouts
    longest = max(limits.small, limits.medium, limits.large, limits.hardest, settings.quality_gates.timeout_s)
    return settings.agent_deadline(longest)


def _check_network(settings: Settings, honoured: Mapping[str, set[str]]) -> Iterator[str]:
    own = settings.sandbox
    agents, gates = own.network_for(gate=False), own.network_for(gate=True)
    uses = {(own.for_role(role), agents) for role in ("", *own.roles)}
    for backend, network in sorted(uses | {(own.for_gates(), agents), (own.for_gates(), gates)}):
        needed = {"open": (), "none": _NETWORK[:1], "allowlist": _NETWORK[: 3 if own.airgap else 2]}[network]
        if not honoured[backend].issuperset(needed):
            raise InputError(
                f"The {backend} backend cannot limit the network as asked. Choose bubblewrap, docker or "
                "podman for every role, or leave the network open."
            )
    if own.allow_hosts and "allowlist" not in (agents, gates):
        raise InputError(
            f"sandbox.allow_hosts has no effect while the network is `{agents}`. Remove one of them."
        )
    named = [*own.allow_hosts, *(airgap.base_urls(settings) if agents == "allowlist" else ())]
    for entry in named:
        hosts.HostRule.parse(entry)
    if agents != "open" and not (agents == "allowlist" and named) and not settings.generic:
        yield "The sandbox lets agents reach no host, and so no model. Name one in sandbox.allow_hosts."


async def _probe(
    sandboxes: Sandboxes, jobs: Jobs, backend: str, script: str, path: str, seconds: float
) -> list[str]:
    """Runs a command in just the way that an agent's will be."""
    work = jobs.folder("probe").parent.with_name("work")
    work.mkdir()
    spec = JobSpec(["/bin/sh", "-c", script], work, {"PATH": path}, seconds)
    try:
        job = jobs.start("probe", sandboxes.bridged(backend, "probe", spec, JobOwner("probe"), None))
        with anyio.move_on_after(PROBE_SECONDS + START_SECONDS):
            await job.wait()
        out, err, code = _all_of(job, "stdout"), _all_of(job, "stderr"), job.ending().code
    finally:
        with anyio.CancelScope(shield=True):
            await jobs.remove("probe")
    if code == 0:
        return out.splitlines()
    said = " ".join(err.split())[-600:] or ("it took too long" if code is None else f"it exited with {code}")
    advice = "" if bridge_config.FAILURE in said else _ADVICE.get(backend, "")
    if code == 127 and "python3" in said:
        advice = " An allow-list needs `python3` in the image."
    elif "trial.connect(" in err:
        said = "The container cannot reach the socket of the allow-list's proxy"
        advice = (
            " An engine in a virtual machine, as on macOS, seldom passes sockets through. "
            "Run Bernstein inside that machine, or use `network: open` with `gate_network: none`."
        )
    said = said.replace(bridge_config.FAILURE, "").removesuffix(".")
    raise SandboxError(f"The {backend} sandbox cannot start, so nothing was run. {said}.{advice}")


def _all_of(job: Job, stream: Stream) -> str:
    return b"".join(iter(lambda: job.read(stream), b"")).decode(errors="replace")
