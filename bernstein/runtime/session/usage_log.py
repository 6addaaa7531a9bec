"""Following the log that a CLI keeps for itself, where only that names its model and its tokens so far."""

import glob
import os
from contextlib import suppress

from bernstein.process.tail import Lines

MOST_SEARCHES = 50
"""It is never found if the agent runs on another machine."""


class UsageLog:
    def __init__(self, pattern: str) -> None:
        self._pattern, self._searches = pattern, 0
        self._path: str | None = None
        self._offset, self._lines = 0, Lines()

    def new_lines(self, conversation: str) -> list[bytes]:
        """It blocks. Unlike a job's output the file is the user's, so it is only ever read."""
        if self._path is None and self._searches < MOST_SEARCHES:
            self._searches += 1
            found = glob.iglob(self._pattern.replace("{conversation}", glob.escape(conversation)))
            with suppress(ValueError):
                self._path = next(found, None)
        if self._path is None or not os.path.isfile(self._path):
            return []
        with suppress(OSError), open(self._path, "rb") as file:
            file.seek(self._offset)
            data = file.read()
            self._offset += len(data)
            return self._lines.feed(data)
        return []
