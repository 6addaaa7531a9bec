"""Freeing what a job holds beyond its processes, such as a container, when the job was killed first."""

import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from bernstein.process import command

DONE = "released"
"""The file that the job, or its release command, leaves in the job's folder once it holds nothing."""
UNFETCHED = "unfetched"
"""The file that is there for as long as the job's changes are not all in its worktree."""
TIMEOUT = 120


class Release:
    def __init__(self, folder: Path, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self._folder, self._argv, self._environment = folder, argv, environment
        self._background: subprocess.Popen[bytes] | None = None

    @property
    def due(self) -> bool:
        return bool(self._argv) and self._folder.is_dir() and not (self._folder / DONE).exists()

    async def now(self) -> None:
        if self.due:
            with contextlib.suppress(OSError):  # It stays due.
                await command.run(self._argv, cwd=self._folder, env=self._environment, timeout=TIMEOUT)

    def soon(self) -> None:
        """For a caller that cannot wait."""
        if self.due and not self._background:
            with contextlib.suppress(OSError):
                self._background = command.start_detached(
                    self._argv, cwd=self._folder, log=Path(os.devnull), env=self._environment
                )
