"""Docker and Podman, by their command-line clients. Each command has a container, named before it starts."""

import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bernstein.process import strays
from bernstein.process.command import Completed, run_blocking
from bernstein.process.jobs import Job
from bernstein.sandboxes.contract import Command, Mount, SandboxError, SandboxSpec
from bernstein.sandboxes.local import LocalBackend, LocalSandbox

CLIENT_SECONDS = 60
# As process 1 it reaps orphans, and it ends the container in time even if no one is left outside.
# It waits in steps, so that a paused machine costs one step.
_INIT = (
    '(trap "" TERM; left=$1; while [ "$left" -gt 0 ]; do sleep $((left < 30 ? left : 30)) || exit; left=$((left - 30)); '
    'done; kill -KILL -1) >/dev/null 2>&1 & PATH=$2$PATH; shift 2; "$@"; exit $?'
)
_READ_BY_CLIENT = re.compile(r"HOME|USER|TMPDIR|PWD|(XDG|DOCKER|CONTAINERS?|LD|SSH|DBUS)_.*|.*_PROXY", re.I)


class _Containers(LocalSandbox):
    def __init__(self, client: str, spec: SandboxSpec) -> None:
        super().__init__(spec)
        self._client = client
        # Podman's long-lived helpers would be taken for strays of the job, and killed with it.
        self._environment = {name: value for name, value in os.environ.items() if name != strays.MARKER}

    def make(self) -> None:
        if not shutil.which(self._client):
            raise SandboxError(f"`{self._client}` is not on PATH. Install it, or choose another backend.")
        super().make()
        self._make_mount_points()

    def wrapped(
        self, name: str, command: Command, argv: Sequence[str]
    ) -> tuple[list[str], Mapping[str, str]]:
        words = ["env", "-u", strays.MARKER, self._client, "run", "--rm", "--interactive", "--pull=never"]
        words += [f"--name={self.spec.name}-{name}", "--label=bernstein.sandbox", "--log-driver=none"]
        words += [*self._identity(), *self._limits(), *map(_mount, self.mounts), f"--workdir={command.cwd}"]
        variables, environment = {"HOME": self.root, **command.environment}, dict(self._environment)
        path = variables.pop("PATH", "")
        for key, value in variables.items():
            # By name where it can be, since any user of the machine can read a command line.
            if _READ_BY_CLIENT.fullmatch(key) and environment.get(key) != value:
                words.append(f"--env={key}={value}")
            else:
                words.append(f"--env={key}")
                environment[key] = value
        words += ["--entrypoint=/bin/sh", "--", self.spec.policy.image or "", "-c", _INIT, "sh"]
        return [*words, str(math.ceil(self.spec.lifetime)), path and f"{path}:", *argv], environment

    def terminate(self, name: str, job: Job) -> None:
        self._ask("exec", f"{self.spec.name}-{name}", "/bin/sh", "-c", "kill -TERM -1")

    def kill(self, name: str, job: Job) -> None:
        """A container outlives its client."""
        job.kill()
        if job.ending().code != 0:
            self._remove(f"{self.spec.name}-{name}")

    def _remove(self, container: str) -> None:
        self._ask("kill", container)  # Or Podman's `rm` would wait ten seconds for it to stop.
        done = self._ask("rm", "--force", "--volumes", container)
        said = done.stderr.decode(errors="replace").strip()
        if done.code and not re.search("no such container|no container with|already in progress", said, re.I):
            raise SandboxError(f"{self._client} could not remove {container}: {said}")

    def _identity(self) -> list[str]:
        """Files must come out as the user's. A rootless Docker calls that user root."""
        user = f"--user={os.getuid()}:{os.getgid()}"
        if self._client == "podman":
            return [user, "--http-proxy=false", *(["--userns=keep-id"] if os.getuid() else [])]
        rootless = os.getuid() and b"rootless" in self._ask("info", "--format={{.SecurityOptions}}").stdout
        return ["--user=0:0" if rootless else user]

    def _limits(self) -> Iterator[str]:
        policy = self.spec.policy
        # Relabelling for SELinux would change the user's own files.
        yield from ("--security-opt=no-new-privileges", "--security-opt=label=disable")
        yield from (f"--cap-drop={name}" for name in policy.drop_capabilities)
        if policy.network != "open":
            yield "--network=none"
        if policy.cpu_cores:
            yield f"--cpus={policy.cpu_cores:g}"
        if policy.memory_mb:
            yield from (f"--memory={policy.memory_mb}m", f"--memory-swap={policy.memory_mb}m")
        if policy.disk_mb:
            yield f"--storage-opt=size={policy.disk_mb}m"
        if policy.pids_limit:
            yield f"--pids-limit={policy.pids_limit}"
        if policy.read_only_rootfs:
            yield from ("--read-only", "--tmpfs=/tmp:exec,mode=1777")

    def _make_mount_points(self) -> None:
        """The engine would make them as root, in folders that the user could then not remove."""
        mounts = self.mounts
        for mount in mounts:
            around = [it for it in mounts if it is not mount and Path(mount.path).is_relative_to(it.path)]
            if around and around[-1].source:
                point = around[-1].source / Path(mount.path).relative_to(around[-1].path)
                point.parent.mkdir(parents=True, exist_ok=True)
                if not point.exists():
                    point.mkdir() if os.path.isdir(mount.source or mount.path) else point.touch()

    def _ask(self, *words: str) -> Completed:
        return run_blocking([self._client, *words], env=self._environment, timeout=CLIENT_SECONDS)


def _mount(mount: Mount) -> str:
    fields = ["type=bind", f"source={mount.source or mount.path}", f"target={mount.path}"]
    quoted = ['"' + it.replace('"', '""') + '"' if re.search('[,"\n]', it) else it for it in fields]
    return "--mount=" + ",".join(quoted) + ("" if mount.writable else ",readonly")


class Containers(LocalBackend):
    shares_programs = False
    honours = frozenset(
        {"network", "allow_hosts", "airgap", "image", "cpu_cores", "memory_mb", "disk_mb", "pids_limit"}
        | {"drop_capabilities", "read_only_rootfs"}
    )

    def __init__(self, client: str) -> None:
        self._client = client

    def sandbox(self, spec: SandboxSpec) -> LocalSandbox:
        return _Containers(self._client, spec)

    def create(self, spec: SandboxSpec) -> LocalSandbox:
        if not spec.policy.image:
            raise SandboxError(
                "It needs `sandbox.image`: an image that has your agent and your gates' tools."
            )
        return super().create(spec)


DOCKER, PODMAN = Containers("docker"), Containers("podman")
