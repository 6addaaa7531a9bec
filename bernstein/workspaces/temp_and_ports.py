"""Each worktree's own temp folder and ports, so that tests in one never meet those in another."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from bernstein.errors import BernsteinError
from bernstein.folders import remove_folder

# Below the ranges from which Linux and macOS hand out ports of their own accord.
FIRST_PORT, PORTS_EACH, RANGES = 20000, 20, 600
LONGEST_TEMP = 30
"""A socket's path has 104 bytes on macOS, whose own temp folder takes 48. We add up to 36, and Python 36."""


class TempAndPorts:
    def __init__(self, pool: Path) -> None:
        digest = hashlib.sha256(os.fsencode(pool)).hexdigest()[:8]
        self._first_range = int(digest, 16)
        # Outside the repository and short, since tests put sockets there and search upwards from there.
        self._temp = _short_temp() / f"bernstein-{os.getuid()}-{digest}"

    def variables(self, name: str) -> dict[str, str]:
        kind, _, number = name.partition("-")
        port = FIRST_PORT + (self._first_range + 2 * int(number) + (kind == "gate")) % RANGES * PORTS_EACH
        ports = {"PORT": port, "BERNSTEIN_PORT_FIRST": port, "BERNSTEIN_PORT_LAST": port + PORTS_EACH - 1}
        return {"TMPDIR": str(self._temp / name)} | {key: str(value) for key, value in ports.items()}

    def reset(self, name: str) -> None:
        self._temp.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._is_ours():
            raise BernsteinError(
                f"{self._temp} belongs to someone else. Remove it, or set TMPDIR to a short path."
            )
        if not _is_unused(folder := self._temp / name):
            remove_folder(folder)
            folder.mkdir(exist_ok=True)

    def discard(self, name: str) -> None:
        with contextlib.suppress(OSError):
            if self._is_ours():
                remove_folder(self._temp / name)
                self._temp.rmdir()

    def _is_ours(self) -> bool:
        return not self._temp.is_symlink() and self._temp.stat().st_uid == os.getuid()


def _short_temp() -> Path:
    own = tempfile.gettempdir()
    return Path("/tmp" if len(os.fsencode(own)) > LONGEST_TEMP and os.access("/tmp", os.W_OK) else own)


def _is_unused(folder: Path) -> bool:
    return not folder.is_symlink() and folder.is_dir() and os.access(folder, 0o7) and not os.listdir(folder)
