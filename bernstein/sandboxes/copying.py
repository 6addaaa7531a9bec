"""For a sandbox that shares no files: the worktree goes in, signals go both ways, and changes come back."""

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from bernstein.git.private import copy_without_history
from bernstein.sandboxes import archive
from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.contract import Command, Sandbox, SandboxError
from bernstein.sandboxes.translation import Renaming
from bernstein_mailbox import SignalBox

TAR_SECONDS = 600
MOST_SIGNALS = 1000


class Copier:
    def __init__(self, sandbox: Sandbox, config: SandboxBridgeConfig) -> None:
        self.sandbox, self._config = sandbox, config
        self._there = {name: f"{sandbox.root}/{name}" for name in (*config.places, "temp")}
        self.inwards = Renaming({here: self._there[name] for name, here in config.places.items()})
        self.outwards = Renaming({self._there[name]: here for name, here in config.places.items()})
        self._signals = SignalBox(Path(config.places["signals"]))
        self._agreed: dict[str, tuple[float | None, str | None]] = {}
        """Each signal's stamps, here and there, when the two were last the same."""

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
        folder, box = self._there["signals"], self._signals
        stamps = self.sandbox.listing(folder)
        theirs = [name for name in stamps if name and name[0] != "." and not {"/", "\0"} & set(name)]
        # Removals first: a command that has read its answer may at once ask again under the same name.
        for name in sorted({*box.names(), *theirs[:MOST_SIGNALS], *self._agreed}, key=self._is_here):
            here, there = box.modified(name), stamps.get(name)
            before = self._agreed.get(name, (None, None))
            if here != before[0] and (here is not None or there == before[1]):
                self._agreed[name] = here, self._push(name)
            elif there != before[1]:
                data = self.sandbox.get(f"{folder}/{name}")
                if box.modified(name) != here:
                    continue
                if data is None:
                    box.take(name)
                else:
                    box.put(name, data[: box.max_bytes].decode(errors="replace"))
                self._agreed[name] = box.modified(name), there
            if self._agreed.get(name) == (None, None):
                del self._agreed[name]

    def _is_here(self, name: str) -> bool:
        return self._signals.modified(name) is not None

    def _push(self, name: str) -> str | None:
        path, text = f"{self._there['signals']}/{name}", self._signals.read(name)
        if text is None:
            self.sandbox.remove(path)
            return None
        self.sandbox.put(path, text.encode())
        # If it has been taken already, a stamp that nothing has will show that next time.
        return self.sandbox.listing(self._there["signals"]).get(name, "taken")

    def _shell(self, script: str) -> None:
        command = Command(["sh", "-c", script], self.sandbox.root, merge_output=True)
        process = self.sandbox.run(f"copy-{secrets.token_hex(4)}", command)
        if process.wait(TAR_SECONDS) != 0:
            said = process.read("stdout").decode(errors="replace").strip()[-500:]
            raise SandboxError(f"Files could not be copied: {said or 'tar did not finish'}")
