"""For a sandbox that shares no files: the worktree goes in, signals go both ways, and changes come back."""

import contextlib
import os
import secrets
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from bernstein.git.private import Shallow
from bernstein.process.bridge import SignalMirror
from bernstein.sandboxes import archive, bases, copying_scripts
from bernstein.sandboxes.archive import Entry
from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.contract import Command, Disconnected, Sandbox, SandboxError
from bernstein.sandboxes.translation import Renaming
from bernstein_mailbox import SignalBox

TAR_SECONDS = 600
MOST_SIGNAL_BYTES = 1 << 20


class Copier:
    def __init__(self, sandbox: Sandbox, config: SandboxBridgeConfig) -> None:
        self.sandbox, self._config = sandbox, config
        self._work = Path(config.places["work"])
        self._there = {name: f"{sandbox.root}/{name}" for name in (*config.places, "temp")}
        self.inwards = Renaming({here: self._there[name] for name, here in config.places.items()})
        self.outwards = Renaming({self._there[name]: here for name, here in config.places.items()})
        # A bridge that takes a killed one's place must know which side has changed a signal since.
        self._notes, self._noted = config.spec.state / "signals.json", b"[{}, {}]"
        with contextlib.suppress(FileNotFoundError):
            self._noted = self._notes.read_bytes()
        self._agreed: list[dict[str, Any]] = orjson.loads(self._noted)
        self._ours = SignalMirror(SignalBox(Path(config.places["signals"])), agreed=self._agreed[0])
        self._signals = _SandboxSignals(self, self._there["signals"])
        self._theirs = SignalMirror(self._signals, agreed=self._agreed[1])
        self._unsent: dict[str, str | None] = {}

    def send(self, scratch: Mapping[str, bytes]) -> None:
        """Only what differs from the best base that the machine has."""
        kept: str | None = getattr(self.sandbox, "bases", None)
        notes = bases.Notes(self._config.spec.name)
        offered = self._shell(copying_scripts.LOOK, kept or "").split()
        files = archive.read(self._work, partial(self._rewritten, self.inwards.in_bytes))
        wanted = bases.Base.of(files, self._git.objects if self._git else set())
        base = min([bases.Base(), *notes.read(offered)], key=lambda it: it.lacks(wanted, files))
        members = {f"work/{path}": files[path] for path in base.differing(wanted)}
        members |= self._git_files(wanted.objects - base.objects)
        members |= {f"scratch/{name}": _file(self.inwards.in_bytes(data)) for name, data in scratch.items()}
        script = copying_scripts.unpack(base.name, base.in_the_way(wanted), compressed="gzip" in offered)
        if kept and self._git and base.is_outdated(wanted, files):
            script += copying_scripts.save(notes.write(wanted.on_top_of(base)), bases.KEPT)
        self.sandbox.put(f"{self.sandbox.root}/in.tar", archive.pack(members, compress="gzip" in offered))
        self.sandbox.put(f"{self.sandbox.root}/in.sh", os.fsencode(script + copying_scripts.FINISH))
        try:
            self._shell(". ./in.sh", kept or "")
        except SandboxError as error:
            if not base.name or isinstance(error, Disconnected):
                raise
            notes.forget(base)  # It is damaged, or another job has just cleared it away.
            self.send(scratch)

    def fetch(self, *, while_running: bool = False) -> None:
        """All that has differed from what was sent, so that a copy that is lost or torn does no harm."""
        self._shell(copying_scripts.PACK, "running" * while_running)
        changes = self.sandbox.get(f"{self.sandbox.root}/changes")
        lines = os.fsdecode(changes or b"").split("\n")
        removed, folders = ([line[2:] for line in lines if line[:2] == kind] for kind in ("- ", "d "))
        has_files = changes is None or any(line[:2] == "f " for line in lines)
        data = self.sandbox.get(f"{self.sandbox.root}/out.tar") if has_files else archive.pack({})
        if data is None:
            raise SandboxError("The sandbox did not hand back its files.")
        rewrite = partial(self._rewritten, self.outwards.in_bytes)
        archive.mirror(data, self._work, rewrite, None if changes is None else removed, folders)

    def exchange_signals(self) -> bool:
        """Whichever side has changed a signal passes it on, and if both have, ours stands. False if neither has."""
        self._unsent |= self._ours.changes()
        if self._unsent:
            self._signals.names()
            self._theirs.take(self._unsent)
            self._unsent = {}
        self._ours.take(self._theirs.changes())
        if self._noted == (agreed := orjson.dumps(self._agreed)):
            return False
        self._notes.with_suffix(".new").write_bytes(agreed)
        self._notes.with_suffix(".new").replace(self._notes)
        self._noted = agreed
        return True

    @cached_property
    def _git(self) -> Shallow | None:
        return Shallow(Path(self._config.git)) if self._config.git else None

    def _git_files(self, objects: set[str]) -> dict[str, Entry]:
        if not self._git:
            return {}
        files = {f"git/{name}": _copy_of(path) for name, path in self._git.own_files().items()}
        files |= dict.fromkeys(("git/HEAD", "git/shallow"), _file(self._git.head()))
        files["git/staged"] = _file(self._git.staged())
        if objects:
            with tempfile.TemporaryDirectory(dir=self._config.spec.state) as folder:
                self._git.pack(objects, Path(folder))
                files |= {f"objects/pack/{it.name}": _copy_of(it) for it in Path(folder).iterdir()}
        return files

    def _rewritten(self, rename: Callable[[bytes], bytes], path: str, data: bytes) -> bytes:
        """Installed scripts and links name the workspace. What is tracked must be judged as it is."""
        is_tracked = self._git and path in self._git.tracked
        return data if is_tracked or b"\0" in data else rename(data)

    def _shell(self, script: str, *words: str) -> str:
        command = Command(["sh", "-c", script, "sh", *words], self.sandbox.root, merge_output=True)
        process = self.sandbox.run(f"copy-{secrets.token_hex(4)}", command)
        code = process.wait(TAR_SECONDS)
        said = b"".join(islice(iter(partial(process.read, "stdout"), b""), 100)).decode(errors="replace")
        if code != 0:
            raise SandboxError(f"Files could not be copied: {said.strip()[-500:] or 'tar did not finish'}")
        return said


def _file(data: bytes, mode: int = 0o644) -> Entry:
    return Entry(tarfile.REGTYPE, mode, data, int(time.time()))


def _copy_of(path: Path) -> Entry:
    return _file(path.read_bytes(), path.stat().st_mode & 0o777)


class _SandboxSignals:
    """The signal folder in there. Each call costs a round trip, so stamps are those of the last listing."""

    def __init__(self, copier: Copier, folder: str) -> None:
        self._copier, self._folder = copier, folder
        self._stamps: Mapping[str, str] = {}

    def names(self) -> list[str]:
        self._stamps = self._copier.sandbox.listing(self._folder)
        return sorted(self._stamps)

    def modified(self, name: str) -> str | None:
        return self._stamps.get(name)

    def read(self, name: str) -> str | None:
        data = self._copier.sandbox.get(f"{self._folder}/{name}")
        return None if data is None else data[:MOST_SIGNAL_BYTES].decode(errors="replace")

    def put(self, name: str, text: str) -> None:
        self._copier.sandbox.put(f"{self._folder}/{name}", text.encode())
        self.names()

    def take(self, name: str) -> None:
        self._copier.sandbox.remove(f"{self._folder}/{name}")
