"""Runs an agent, and masks its secrets before its output reaches the job's files.

python -m bernstein.extras.secrets.output_filter COMMAND ...
"""

import json
import os
import selectors
import subprocess
import sys
import threading
from typing import BinaryIO

from bernstein.extras.secrets.mask import Mask, spellings
from bernstein.process.inner import exit_code, start_inner

VARIABLE = "BERNSTEIN_MASKED"
"""The values, as a JSON list."""
CHUNK = 1 << 20
"""No pipe holds more."""


class Filter:
    def __init__(self, mask: Mask, sink: BinaryIO) -> None:
        self._mask, self._sink, self._held = mask, sink, b""

    def feed(self, data: bytes) -> None:
        """An end that may be the start of a secret waits for what follows."""
        data = self._mask(self._held + data)
        cut = len(data)
        for value in self._mask.known:
            at = max(len(data) - len(value), -1)
            while (at := data.find(value[:1], at + 1, cut)) >= 0:
                if value.startswith(data[at:]):
                    cut = at
        self._held = data[cut:]
        self._sink.write(data[:cut])
        self._sink.flush()

    def finish(self) -> None:
        self._sink.write(self._held)
        self._sink.flush()


def main(argv: list[str]) -> int:
    mask = Mask(spellings(json.loads(os.environ.pop(VARIABLE))))
    child = start_inner(argv, subprocess.PIPE)
    assert child.stdout and child.stderr
    filters = {
        child.stdout.fileno(): Filter(mask, sys.stdout.buffer),
        child.stderr.fileno(): Filter(mask, sys.stderr.buffer),
    }
    exited, on_exit = os.pipe()

    def wait() -> None:
        child.wait()
        os.close(on_exit)

    threading.Thread(target=wait, daemon=True).start()
    selector, is_last = selectors.DefaultSelector(), False
    for pipe in (*filters, exited):
        selector.register(pipe, selectors.EVENT_READ)
    while not is_last:  # What the agent left running may keep the pipes open, so their end is not waited for.
        is_last = child.returncode is not None
        for key, _ in selector.select():
            if key.fd != exited:
                if data := os.read(key.fd, CHUNK):
                    filters[key.fd].feed(data)
                else:
                    selector.unregister(key.fd)
    for each in filters.values():
        each.finish()
    return exit_code(child)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
