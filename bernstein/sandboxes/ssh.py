"""A host that the system's `ssh` reaches. A bridge keeps one connection, to a shell that it gives scripts to."""

import contextlib
import os
import re
import secrets
import selectors
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from shlex import quote

from bernstein.sandboxes import remote_scripts as scripts
from bernstein.sandboxes.contract import Disconnected, Policy, SandboxError
from bernstein.sandboxes.provider import CALL_SECONDS, Provider
from bernstein.sandboxes.remote import RemoteBackend
from bernstein.text import one_line

# These come before the user's config. Nothing may prompt, and nothing there may use the user's keys or ports.
_OPTIONS = (
    "BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no", "ForwardAgent=no",
    "ForwardX11=no", "GSSAPIDelegateCredentials=no", "ClearAllForwardings=yes", "RemoteCommand=none",
    "ControlMaster=no", "ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3", "LogLevel=ERROR",
    "Compression=yes",  # The same few scripts are sent over and over.
)  # fmt: skip
_REFUSALS = {
    "IDENTIFICATION HAS CHANGED": "The host key of {host} has changed. Find out why. If the new key is right, "
    "remove the old one with `ssh-keygen -R`, and run `ssh {host}` once.",
    "Host key verification failed": "The host key of {host} is not known. Run `ssh {host}` once, and check its "
    "fingerprint.",
    "Permission denied (": "{host} refused the login. `ssh {host}` must work with no prompt: add your key to "
    "ssh-agent, or name it in ~/.ssh/config.",
}
_PLAIN_PATH = r"(?a)/[\w./+@-]+"


class _Connection:
    def __init__(self, host: str) -> None:
        self._host, self._buffer = host, bytearray()
        self._mark = secrets.token_hex(8)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        options = [f"-o{it}" for it in _OPTIONS]
        self._ssh = subprocess.Popen(
            ["ssh", "-T", *options, "--", host, "exec sh -l"],  # A login shell has the account's own PATH.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            start_new_session=True,  # It has to outlast the SIGTERM that asks the job to end.
        )
        assert self._ssh.stdin and self._ssh.stdout
        self._to, self._from = self._ssh.stdin.fileno(), self._ssh.stdout.fileno()
        os.set_blocking(self._to, False)
        self.ask(":")  # This skips whatever the login prints.

    @property
    def is_open(self) -> bool:
        return self._ssh.returncode is None

    def ask(self, script: str, data: bytes | None = None) -> bytes:
        """`data` is sent only once the script runs, since the shell would read ahead into it."""
        mark = f"echo {self._mark}"
        if data is None:
            self._send(f"({script}\n) </dev/null; {mark}\n".encode(errors="surrogateescape"))
        else:
            self._send(f"{{ {mark}; {script}; {mark}; }}\n".encode())
            self._receive()
            self._send(data)
        return self._receive()

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._until_ready(self._to, selectors.EVENT_WRITE)
            try:
                rest = rest[os.write(self._to, rest) :]
            except BrokenPipeError:
                raise self._failure() from None

    def _receive(self) -> bytes:
        end = f"{self._mark}\n".encode()
        while not self._buffer.endswith(end):
            self._until_ready(self._from, selectors.EVENT_READ)
            if not (data := os.read(self._from, 1 << 20)) or len(self._buffer) > 2 * Ssh.most_bytes:
                raise self._failure()
            self._buffer += data
        said, self._buffer = bytes(self._buffer[: -len(end)]), bytearray()
        return said

    def _until_ready(self, descriptor: int, event: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(descriptor, event)
            if not selector.select(CALL_SECONDS):
                raise self._failure()

    def _failure(self) -> SandboxError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(1)  # For its last words.
        with self._ssh, self._errors:
            self._ssh.kill()
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace")
        for words, advice in _REFUSALS.items():
            if words in said:
                return SandboxError(advice.format(host=self._host))
        return Disconnected(
            f"{self._host} cannot be reached: {one_line(said)[-300:] or 'the connection broke'}"
        )


class Ssh(Provider[str]):
    """A machine is a folder on the host."""

    title, options, lasting = "The SSH host", ("host", "folder"), True

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._host = policy.options.get("host", "")
        self._connection: _Connection | None = None
        if not self._host:
            raise SandboxError("Set sandbox.options.host to what you would type after `ssh`.")
        if not shutil.which("ssh"):
            raise SandboxError("`ssh` is not on PATH. Install OpenSSH's client.")

    def create(self, name: str, label: str, seconds: int) -> str:
        return name

    def find(self, label: str) -> Iterator[tuple[str, str]]:
        self._connect()
        script = (
            'cd "$folder" 2>/dev/null || exit 0; for it in "$label"-*; do [ ! -d "$it" ] || echo "$it"; done'
        )
        names = self._checked(script, folder=self.folder, label=label).split()
        return ((name, name) for name in names if re.fullmatch("[a-z0-9-]+", name))

    def run(self, machine: str, script: str) -> str:
        return self._connect().ask(script).decode(errors="replace")

    def write(self, machine: str, path: str, data: bytes) -> None:
        # If the disk is full, the rest of the data must not reach the shell.
        self._connect().ask(f"head -c {len(data)} | {{ cat >{quote(path)}; cat >/dev/null; }}", data)

    def read(self, machine: str, path: str) -> bytes:
        return self._connect().ask(f"cat {quote(path)}")

    def destroy(self, machine: str) -> None:
        self._checked(scripts.CLEAR, home=f"{self.folder}/{machine}")

    def _checked(self, script: str, **values: str) -> str:
        return scripts.output_of(self.run("", scripts.checked(script, **values)))

    def _connect(self) -> _Connection:
        if not self._connection or not self._connection.is_open:
            connection = _Connection(self._host)
            folder = self.policy.options.get("folder", ".cache/bernstein").removeprefix("~/")
            # With no link in it, the path is the one that programs there will print.
            script = 'cd && umask 077 && mkdir -p -- "$folder" && cd -P -- "$folder" && pwd'
            said = connection.ask(scripts.checked(script, folder=folder)).decode(errors="replace")
            self.folder = scripts.output_of(said).strip()
            if not re.fullmatch(_PLAIN_PATH, self.folder):
                raise SandboxError(f"Set sandbox.options.folder to a plainer path than {self.folder!r}.")
            self._connection = connection
        return self._connection


SSH = RemoteBackend("ssh", Ssh)
