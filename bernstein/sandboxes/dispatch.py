"""Turning a job into one whose command is a bridge to a sandbox. All else about jobs stays the same."""

import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path

from bernstein.config.model import Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.git import links
from bernstein.process.environment import select
from bernstein.process.jobs import SCRATCH, Jobs, JobSpec, Tenant
from bernstein.redaction import is_secret_name
from bernstein.sandboxes import agent_state, bridge_config, hosts
from bernstein.sandboxes.contract import Mount, Policy, SandboxError, SandboxSpec
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.shared_mounts import SharedMounts

_BRIDGE = (sys.executable, "-P", "-m", "bernstein.sandboxes.bridge")


class Sandboxes:
    def __init__(
        self,
        settings: Settings,
        root: Path,
        common: Path,
        jobs: Jobs,
        environment: Mapping[str, str],
        keys: Sequence[Path] = (),
    ) -> None:
        """`keys` are files to hide beside the audit key."""
        self._settings, self._root, self._common = settings, root, common
        self._jobs, self._environment, self._keys = jobs, environment, keys

    def holds(self, tenant: Tenant) -> bool:
        return self._backend(tenant) != NO_SANDBOX

    def enclose(self, name: str, job: JobSpec, tenant: Tenant) -> JobSpec:
        admin = links.find_admin(self._common, job.cwd)
        if admin is None:
            raise SandboxError(f"{job.cwd} is no longer a worktree of this repository.")
        try:
            return self.bridged(self._backend(tenant), name, job, tenant, admin)
        except OSError as error:
            raise SandboxError(f"The sandbox could not be prepared: {error}") from error

    def bridged(self, backend: str, name: str, job: JobSpec, tenant: Tenant, admin: Path | None) -> JobSpec:
        folder, variables = self._jobs.folder(name), self._variables(job, tenant)
        places = {"work": job.cwd, "scratch": folder / SCRATCH, "signals": self._jobs.signal_folder(name)}
        places |= {"temp": Path(variables["TMPDIR"])} if "TMPDIR" in variables else {}
        labels = {"kind": tenant.kind, "role": tenant.role, "agent": tenant.agent}
        spec = SandboxSpec(
            name=f"bernstein-{secrets.token_hex(8)}",
            state=folder / "sandbox",
            lifetime=job.deadline + 60,
            policy=self.policy(tenant),
            labels={key: value for key, value in labels.items() if value},
        )
        if (kind := backend_named(backend)).shares_files:
            mounts = [Mount(str(path), writable=True) for path in places.values()]
            mounts += self._shared.mounts(programs=kind.shares_programs)
            mounts += agent_state.mounts(tenant.agent, variables)
            spec = replace(spec, mounts=mounts, hidden=self._shared.hidden)
        stdin = job.stdin and f"{SCRATCH}/{job.stdin}"
        paths = {key: str(path) for key, path in places.items()}
        given = bridge_config.BridgeConfig(
            backend, spec, job.argv, stdin, job.merge_output, paths, str(admin) if admin else None
        )
        return replace(
            job,
            argv=(*_BRIDGE, "run"),
            # Not the worktree, where a relative entry of PATH or PYTHONPATH would find an agent's code.
            cwd=folder,
            environment={
                **self._environment,
                **{bridge_config.INSIDE + key: it for key, it in variables.items()},
            },
            files={f"{SCRATCH}/{file}": text for file, text in job.files.items()}
            | {bridge_config.FILE: given.encode()},
            stdin=None,
            release=(*_BRIDGE, "release"),
        )

    def policy(self, tenant: Tenant) -> Policy:
        own = self._settings.sandbox
        network = own.network_for(gate=tenant.kind == "gate")
        allowed = (*own.allow_hosts, *([hosts.endpoint(tenant.base_url)] if tenant.base_url else []))
        policy = Policy(**{field.name: getattr(own, field.name) for field in fields(Policy)})
        return replace(policy, network=network, allow_hosts=allowed if network == "allowlist" else ())

    def _backend(self, tenant: Tenant) -> str:
        own = self._settings.sandbox
        return own.for_role(tenant.role) if tenant.kind == "agent" else own.for_gates()

    def _variables(self, job: JobSpec, tenant: Tenant) -> dict[str, str]:
        """A gate has all of the user's variables, and a sandbox is no place for the secret ones."""
        passed = select(job.environment, self._settings.pass_env)
        return {
            name: value
            for name, value in job.environment.items()
            if tenant.kind == "agent" or name in passed or not is_secret_name(name)
        } | {"HOME": str(self._shared.home)}

    @cached_property
    def _shared(self) -> SharedMounts:
        return SharedMounts(self._settings, self._root, self._common, self._environment, self._keys)
