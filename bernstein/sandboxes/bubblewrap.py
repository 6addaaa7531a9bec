"""bubblewrap: this machine's programs, in namespaces that show only what is listed."""

import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bernstein.process import strays
from bernstein.process.identity import Identity
from bernstein.process.jobs import Job
from bernstein.sandboxes.contract import Command, SandboxError, SandboxSpec
from bernstein.sandboxes.local import LocalBackend, LocalSandbox

# Not all of `/`: a socket stays usable under a read-only mount, and /run, /var and /tmp are full of them.
SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/gnu/store",
)
_ROOTS_SECRETS = (
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
)


class _Bubble(LocalSandbox):
    python = os.path.realpath(sys.executable)

    def make(self) -> None:
        if sys.platform != "linux":
            raise SandboxError("bubblewrap runs only on Linux. Choose docker or podman.")
        if not shutil.which("bwrap"):
            raise SandboxError(
                "`bwrap` is not on PATH. Install bubblewrap, as with `apt install bubblewrap`."
            )
        super().make()

    def wrapped(
        self, name: str, command: Command, argv: Sequence[str]
    ) -> tuple[list[str], Mapping[str, str]]:
        words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", *(["--share-net"] if self.spec.policy.network == "open" else [])]
        words += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"]
        layers, emptied = self._layers()
        for _, layer in sorted(layers, key=lambda each: len(Path(each[0]).parts)):
            words += layer
        for folder in (*emptied, "/"):
            words += ["--remount-ro", folder]
        # The shell gives a missing program its usual message and exit code.
        words += ["--chdir", command.cwd, "--", "/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        return words, {"PATH": os.defpath, "HOME": self.root, **command.environment}

    def terminate(self, name: str, job: Job) -> None:
        """Not bwrap itself, whose end is a SIGKILL for everything inside."""
        leader = Identity.of(job.pid)
        for process in strays.descendants(leader) if leader and job.alive else ():
            if _is_inside(process.pid):
                process.signal(signal.SIGTERM)

    def _layers(self) -> tuple[list[tuple[str, list[str]]], list[str]]:
        layers, emptied = [], []
        for path in (*SYSTEM, os.path.realpath("/etc/resolv.conf"), os.path.realpath(sys.base_prefix)):
            if os.path.islink(path):
                layers.append((path, ["--symlink", os.readlink(path), path]))
            elif os.path.exists(path):
                layers.append((path, ["--ro-bind", path, path]))
        mounted = {mount.path for mount in self.mounts}
        for path in (*_ROOTS_SECRETS, *self.spec.hidden):
            if os.path.isfile(path):
                layers.append((path, ["--ro-bind", os.devnull, path]))
            elif os.path.isdir(path) and path not in mounted:
                layers.append((path, ["--tmpfs", path]))
                emptied.append(path)
        for mount in self.mounts:
            how = "--bind" if mount.writable else "--ro-bind"
            layers.append((mount.path, [how, mount.source or mount.path, mount.path]))
        return layers, emptied


def _is_inside(pid: int) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/ns/pid") != os.readlink("/proc/self/ns/pid")
    except OSError:
        return False


class Bubblewrap(LocalBackend):
    shares_programs = True
    honours = frozenset({"network", "allow_hosts", "airgap"})

    def sandbox(self, spec: SandboxSpec) -> LocalSandbox:
        return _Bubble(spec)


BUBBLEWRAP = Bubblewrap()
