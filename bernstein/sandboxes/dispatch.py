"""Turning a job into one whose command is a bridge to a sandbox."""

import hashlib
import os
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path

from bernstein.config.model import Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.process.bridge import through_bridge
from bernstein.process.environment import for_agent, select
from bernstein.process.jobs import SCRATCH, JobOwner, Jobs, JobSpec
from bernstein.sandboxes import agent_state, bridge_config, hosts
from bernstein.sandboxes.contract import Mount, Policy, SandboxError, SandboxSpec
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.remote import RemoteBackend
from bernstein.sandboxes.shared_mounts import SharedMounts

_OF_THIS_MACHINE = ("*_PROXY", "*_proxy", "USER", "LOGNAME", "SHELL", "XDG_*", "CONDA_*", "PYENV_*")


def label_for(root: Path) -> str:
    """Each sandbox's name begins with it. Others who share an account with a vendor have another."""
    checkout = f"{os.uname().nodename} {os.getuid()} ".encode() + bytes(root)
    return f"bernstein-{hashlib.sha256(checkout).hexdigest()[:10]}"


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

    def applies_to(self, owner: JobOwner) -> bool:
        return self._backend(owner) != NO_SANDBOX

    def wrap(self, name: str, job: JobSpec, owner: JobOwner) -> JobSpec:
        if not (git_dir := job.cwd / ".git").is_dir() or git_dir.is_symlink():
            raise SandboxError(f"{job.cwd} is no longer a workspace.")
        try:
            return self.bridged(self._backend(owner), name, job, owner, git_dir)
        except OSError as error:
            raise SandboxError(f"The sandbox could not be prepared: {error}") from error

    def bridged(
        self, backend: str, name: str, job: JobSpec, owner: JobOwner, git_dir: Path | None
    ) -> JobSpec:
        folder, variables = self._jobs.folder(name), {**job.environment, "HOME": str(self._shared.home)}
        places = {"work": job.cwd, "scratch": folder / SCRATCH, "signals": self._jobs.signal_folder(name)}
        places |= {"temp": Path(variables["TMPDIR"])} if "TMPDIR" in variables else {}
        labels = {"kind": owner.kind, "role": owner.role, "agent": owner.agent}
        spec = SandboxSpec(
            name=f"{label_for(self._root)}-{secrets.token_hex(6)}",
            state=folder / "sandbox",
            lifetime=job.deadline + 60,
            policy=self.policy(owner),
            labels={key: value for key, value in labels.items() if value},
        )
        if (kind := backend_named(backend)).shares_files:
            # Elsewhere, containers run in a virtual machine, which may not be shown the temp folder.
            moved = {} if sys.platform == "linux" else {"temp": str(spec.state / bridge_config.TEMP)}
            mounts = [Mount(str(path), writable=True, source=moved.get(key)) for key, path in places.items()]
            mounts += self._shared.mounts(programs=kind.shares_programs)
            mounts += self._shared.beside(job.cwd) if git_dir else []
            mounts += agent_state.mounts(owner.agent, variables)
            spec = replace(spec, mounts=mounts, hidden=self._shared.hidden)
        if isinstance(kind, RemoteBackend):
            variables = self._fit_to_leave(variables, owner)
        stdin = job.stdin and f"{SCRATCH}/{job.stdin}"
        paths = {key: str(path) for key, path in places.items()}
        given = bridge_config.SandboxBridgeConfig(
            backend, spec, job.argv, stdin, job.merge_output, paths, str(git_dir) if git_dir else None
        )
        inside = {bridge_config.INSIDE + key: it for key, it in variables.items()}
        files = {f"{SCRATCH}/{file}": text for file, text in job.files.items()}
        files[bridge_config.FILE] = given.encode().decode()
        return through_bridge(
            job, "bernstein.sandboxes.bridge", folder, {**self._environment, **inside}, files
        )

    def policy(self, owner: JobOwner) -> Policy:
        own = self._settings.sandbox
        network = own.network_for(gate=owner.kind == "gate")
        allowed = (*own.allow_hosts, *([hosts.endpoint(owner.base_url)] if owner.base_url else []))
        policy = Policy(**{field.name: getattr(own, field.name) for field in fields(Policy)})
        return replace(policy, network=network, allow_hosts=allowed if network == "allowlist" else ())

    def _fit_to_leave(self, variables: Mapping[str, str], owner: JobOwner) -> dict[str, str]:
        """A secret need not look like one, so a gate gets none of the user's variables that an agent would not."""
        settings, role = self._settings, self._settings.roles.get(owner.role)
        named = select(
            variables,
            (*settings.pass_env, *settings.quality_gates.pass_env, *(role.pass_env if role else ())),
        )
        kept = dict(variables)
        if owner.kind != "agent":
            ours = {name: it for name, it in variables.items() if it != self._environment.get(name)}
            kept = for_agent(variables, ()) | ours
        local = select(kept, _OF_THIS_MACHINE)
        return {name: it for name, it in kept.items() if name not in local} | named

    def _backend(self, owner: JobOwner) -> str:
        own = self._settings.sandbox
        return own.for_role(owner.role) if owner.kind == "agent" else own.for_gates()

    @cached_property
    def _shared(self) -> SharedMounts:
        return SharedMounts(self._settings, self._root, self._common, self._environment, self._keys)
