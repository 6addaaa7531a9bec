"""For a sandbox that shares no files: the worktree goes in, signals go both ways, and changes come back."""

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from bernstein.git.private import copy_without_history
from bernstein.process.bridge import SignalMirror
from bernstein.sandboxes import archive
from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.contract import Command, Sandbox, SandboxError
from bernstein.sandboxes.translation import Renaming
from bernstein_mailbox import SignalBox

TAR_SECONDS = 600
MOST_SIGNAL_BYTES = 1 << 20


class Copier:
    def __init__(self, sandbox: Sandbox, config: SandboxBridgeConfig) -> None:
        self.sandbox, self._config = sandbox, config
        self._there = {name: f"{sandbox.root}/{name}" for name in (*config.places, "temp")}
        self.inwards = Renaming({here: self._there[name] for name, here in config.places.items()})
        self.outwards = Renaming({self._there[name]: here for name, here in config.places.items()})
        self._ours = SignalMirror(SignalBox(Path(config.places["signals"])))
        self._signals = _SandboxSignals(self, self._there["signals"])
        self._theirs = SignalMirror(self._signals)
        self._unsent: dict[str, str | None] = {}

    def send(self, scratch: Mapping[str, bytes]) -> None:
        folders = {"work": Path(self._config.places["work"])}
        if self._config.git:
            folders["work/.git"] = self._config.spec.state / "git"
            shutil.rmtree(folders["work/.git"], ignore_errors=True)
            copy_without_history(Path(self._config.git), folders["work/.git"])
        texts = {f"scratch/{name}": self.inwards.in_bytes(data) for name, data in scratch.items()}
        self.sandbox.put(f"{self.sandbox.root}/in.tar", archive.pack(folders, texts, self.inwards))
        shutil.rmtree(self._config.spec.state / "git", ignore_errors=True)
        self._shell("tar -xof in.tar && rm in.tar && mkdir -p scratch signals temp")

    def fetch(self, *, while_running: bool = False) -> None:
        """tar exits with 1 if a file changed as it was read, which a running agent may well do."""
        tolerated = " || [ $? = 1 ]" if while_running else ""
        self._shell(f"tar -cf out.tar --exclude=./.git -C work .{tolerated}")
        data = self.sandbox.get(f"{self.sandbox.root}/out.tar")
        if data is None:
            raise SandboxError("The sandbox did not hand back its files.")
        archive.mirror(data, Path(self._config.places["work"]), self.outwards)

    def exchange_signals(self) -> None:
        """Whichever side has changed a signal passes it on. If both have written it, ours stands."""
        self._unsent |= self._ours.changes()
        if self._unsent:
            self._signals.names()
            self._theirs.take(self._unsent)
            self._unsent = {}
        self._ours.take(self._theirs.changes())

    def _shell(self, script: str) -> None:
        command = Command(["sh", "-c", script], self.sandbox.root, merge_output=True)
        process = self.sandbox.run(f"copy-{secrets.token_hex(4)}", command)
        if process.wait(TAR_SECONDS) != 0:
            said = process.read("stdout").decode(errors="replace").strip()[-500:]
            raise SandboxError(f"Files could not be copied: {said or 'tar did not finish'}")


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
