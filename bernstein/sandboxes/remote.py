"""The one driver for a machine elsewhere. It needs only `sh` and the usual POSIX programs there.

FOLDER/NAME/
    files/           the sandbox's root
    commands/NAME/   a command's pid, output and exit code, which any later connection can read
    *.part           bytes on their way in or out
FOLDER/bases/LABEL/  on a lasting machine, files that earlier jobs were sent
"""

import contextlib
import math
import re
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from posixpath import dirname
from shlex import join, quote
from typing import Any

from bernstein import plugins
from bernstein.sandboxes import remote_scripts as scripts
from bernstein.sandboxes.contract import (
    MOST_BYTES,
    Command,
    Disconnected,
    Policy,
    SandboxError,
    SandboxSpec,
    Stream,
)
from bernstein.sandboxes.provider import Provider
from bernstein.text import listed, one_line

MAX_MINUTES = "max_minutes"
FRESH_SECONDS = 0.05
"""For this long, what was heard of a command is not asked again."""
OUTPUT_BYTES = 1 << 20
_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")


def label_of(name: str) -> str:
    """The sandboxes of one checkout differ only in the last part of their names."""
    return name.rpartition("-")[0]


class RemoteBackend:
    shares_files = shares_programs = False

    def __init__(self, name: str, kind: type[Provider[Any]]) -> None:
        self._name, self._kind = name, kind
        self._known: tuple[Policy, Provider[Any]] | None = None
        self._made: dict[str, Any] = {}
        self.honours = {*kind.honours, "options"}
        self.options = {*kind.options, MAX_MINUTES}

    def create(self, spec: SandboxSpec) -> "RemoteSandbox":
        """Safe to repeat: a request whose answer was lost may have made the machine all the same."""
        provider, seconds = self._provider(spec.policy), _lifetime(spec)
        with _translated(provider):
            found = self._find(spec)
            machine = found[0] if found else provider.create(spec.name, label_of(spec.name), seconds)
        self._made[spec.name] = machine
        sandbox = RemoteSandbox(provider, machine, spec)
        # Commands end a little sooner than the machine, so that their work can still be fetched.
        if missing := sandbox.shell(scripts.PREPARE, seconds=seconds - min(60, seconds // 10)).split():
            raise SandboxError(f"It lacks {listed(missing, 20)}. Install what is missing there.")
        return sandbox

    def attach(self, spec: SandboxSpec) -> "RemoteSandbox | None":
        found = self._find(spec)
        return RemoteSandbox(self._provider(spec.policy), found[0], spec) if found else None

    def destroy(self, spec: SandboxSpec) -> None:
        # A vendor's list may lag behind.
        for machine in self._find(spec) or ([self._made[spec.name]] if spec.name in self._made else []):
            self._destroy(self._provider(spec.policy), machine)

    def remove_strays(self, policy: Policy, label: str, in_use: Collection[str]) -> list[str]:
        """Destroys the sandboxes with this label that no job has, and returns their names."""
        provider = self._provider(policy)
        with _translated(provider):
            found = list(provider.find(label))
        strays = [(name, it) for name, it in found if name not in in_use and label_of(name) == label]
        for _, machine in strays:
            self._destroy(provider, machine)
        if provider.lasting and len(strays) == len(found):
            with _translated(provider):
                provider.run(None, f"rm -rf {quote(_bases(provider, label))}")
        return [name for name, _ in strays]

    def _find(self, spec: SandboxSpec) -> list[Any]:
        provider = self._provider(spec.policy)
        with _translated(provider):
            return [it for name, it in provider.find(label_of(spec.name)) if name == spec.name]

    def _destroy(self, provider: Provider[Any], machine: Any) -> None:
        with _translated(provider):
            try:
                provider.destroy(machine)
            except Exception as error:
                if provider.status(error) not in (404, 410):  # It has ended since it was found.
                    raise

    def _provider(self, policy: Policy) -> Provider[Any]:
        if not self._known or self._known[0] != policy:
            if self._kind.sdk and (advice := plugins.missing(self._name, self._kind.sdk)):
                raise SandboxError(advice)
            try:
                self._known = policy, self._kind(policy)
            except SandboxError:
                raise
            except Exception as error:
                raise SandboxError(f"{_said(error)}. {self._kind.login}") from error
        return self._known[1]


class RemoteSandbox:
    def __init__(self, provider: Provider[Any], machine: Any, spec: SandboxSpec) -> None:
        self._provider, self._machine = provider, machine
        self._home = f"{provider.folder_on(machine)}/{spec.name}"
        self._part = f"{self._home}/{secrets.token_hex(4)}.part"
        self.root = f"{self._home}/files"
        self.bases = _bases(provider, label_of(spec.name)) if provider.lasting else None

    def put(self, path: str, data: bytes) -> None:
        most, whole = self._provider.most_bytes, f"{self._part}.whole"
        for offset in range(0, len(data) or 1, most):
            if piece := data[offset : offset + most]:
                with self._connected():
                    self._provider.write(self._machine, self._part, piece)
            last = path if offset + most >= len(data) else ""
            self.shell(scripts.PUT, whole=whole, offset=offset, size=len(piece), to=last, above=dirname(path))

    def get(self, path: str) -> bytes | None:
        data, most = bytearray(), self._provider.most_bytes
        while said := self.shell(scripts.GET, path=path, offset=len(data), most=most).strip():
            data += self.part(size := _number(said))
            if len(data) > MOST_BYTES:
                raise SandboxError(f"{path} is larger than {MOST_BYTES >> 30} GiB.")
            if size < most:
                return bytes(data)
        return None

    def remove(self, path: str) -> None:
        self.shell('rm -f "$path"', path=path)

    def listing(self, folder: str) -> Mapping[str, str]:
        words = self.shell(scripts.LIST, folder=folder).split("/")
        return dict(zip(words[::2], words[1::2], strict=False))

    def run(self, name: str, command: Command) -> "RemoteProcess":
        """The command travels as a file, since any user of the machine can read a command line."""
        variables = {
            key: it for key, it in command.environment.items() if re.fullmatch(r"(?a)(?!\d)\w+", key)
        }
        lines = [f"export {key}={quote(it)}" + ':"$PATH"' * (key == "PATH") for key, it in variables.items()]
        lines += ["exec 2>&1"] * command.merge_output
        lines += [f"cd {quote(command.cwd)} || exit 126", f"exec {join(command.argv)}\n"]
        head = "\n".join(lines).encode(errors="surrogateescape")
        self.put(f"{self._home}/{name}.given", head + command.stdin.encode(errors="replace"))
        self.shell(scripts.START, name=name, size=len(head), wrapper=scripts.WRAPPER)
        return RemoteProcess(self, name)

    def attach(self, name: str) -> "RemoteProcess | None":
        started = self.shell('[ ! -s "$home/commands/$name/pid" ] || echo yes', name=name)
        return RemoteProcess(self, name) if started else None

    def shell(self, script: str, **values: object) -> str:
        """What the script printed. The values are its variables, beside `home` and `part`."""
        whole = scripts.checked(script, home=self._home, part=self._part, **values)
        with self._connected():
            return scripts.output_of(self._provider.run(self._machine, whole))

    def part(self, size: int) -> bytes:
        """The bytes that the last script has put ready."""
        with self._connected():
            data = self._provider.read(self._machine, self._part) if size else b""
        if len(data) != size:
            raise Disconnected(f"{len(data)} of {size} bytes came from {self._provider.title}.")
        return data

    def _connected(self) -> contextlib.AbstractContextManager[None]:
        # Vendors differ in how they say that a machine has gone. Looking for it again settles that.
        return _translated(self._provider, may_refuse=False)


class RemoteProcess:
    def __init__(self, sandbox: RemoteSandbox, name: str) -> None:
        self._sandbox, self._name = sandbox, name
        self._offsets = dict.fromkeys(_STREAMS, 0)
        self._unread = dict.fromkeys(_STREAMS, b"")
        self._code: int | None = None
        self._is_behind, self._heard = True, -math.inf

    def read(self, stream: Stream) -> bytes:
        if not self._unread[stream] and (self._is_behind or self._is_stale()):
            self._ask()
        data, self._unread[stream] = self._unread[stream], b""
        return data

    def wait(self, timeout: float) -> int | None:
        deadline, pause = time.monotonic() + timeout, FRESH_SECONDS
        if self._is_stale():
            self._ask()
        while self._code is None and (left := deadline - time.monotonic()) > 0:
            # A short wait is one of the bridge's rounds, and a vendor counts every request.
            time.sleep(left if timeout <= 1 else min(left, pause))
            pause = min(pause * 1.5, 1)
            self._ask()
        return self._code

    def terminate(self) -> None:
        self._sandbox.shell(scripts.SIGNAL, name=self._name, signal="TERM")

    def kill(self) -> None:
        self._sandbox.shell(scripts.SIGNAL, name=self._name, signal="KILL")

    def _is_stale(self) -> bool:
        return self._code is None and time.monotonic() - self._heard > FRESH_SECONDS

    def _ask(self) -> None:
        room = {f"{it}_most": 0 if self._unread[it] else OUTPUT_BYTES for it in _STREAMS}
        said = self._sandbox.shell(scripts.POLL, name=self._name, **self._offsets, **room)
        code, first, both = map(_number, [*said.split(), "", "", ""][:3])
        data = self._sandbox.part(both)
        pieces = dict(zip(_STREAMS, (data[:first], data[first:]), strict=True))
        for stream, piece in pieces.items():
            self._offsets[stream] += len(piece)
            self._unread[stream] += piece
        self._is_behind = any(len(pieces[it]) == room[f"{it}_most"] for it in _STREAMS)
        self._code, self._heard = None if code < 0 else code, time.monotonic()


def _bases(provider: Provider[Any], label: str) -> str:
    return f"{provider.folder}/bases/{label}"


def _lifetime(spec: SandboxSpec) -> int:
    most = spec.policy.options.get(MAX_MINUTES)
    if most is not None and not (re.fullmatch(r"\d{1,6}(\.\d+)?", most) and float(most) > 0):
        raise SandboxError(f"sandbox.options.{MAX_MINUTES} must be a number above 0, and is {most!r}.")
    return math.ceil(min(spec.lifetime, float(most or "inf") * 60))


def _number(word: str) -> int:
    if not re.fullmatch(r"(?a)-?\d{1,12}", word):
        raise Disconnected(f"A number was expected from the sandbox, and {word[:50]!r} came.")
    return int(word)


def _said(error: Exception) -> str:
    return (one_line(str(error))[:300] or type(error).__name__).rstrip(".")


@contextlib.contextmanager
def _translated(provider: Provider[Any], *, may_refuse: bool = True) -> Iterator[None]:
    try:
        yield
    except SandboxError:
        raise
    except Exception as error:
        status, said = provider.status(error), _said(error)
        if may_refuse and provider.is_refusal(error):
            fix = f"Check `sandbox`, and your plan's limits. sandbox.options.{MAX_MINUTES} shortens a sandbox's life."
            fix = provider.login if status in (401, 403) else fix
            raise SandboxError(f"{provider.title} refused: {said}. {fix}") from error
        trouble = "has no room, or a quota is used up" if status == 429 else "is not available"
        raise Disconnected(f"{provider.title} {trouble}: {said}.") from error
