"""Where a repository's server is, for other processes to find."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import orjson

from bernstein import system
from bernstein.api.storage import is_held, read, sdd_folder

FORMAT_VERSION = 1
_FILE, _PORT_FILE = "runtime/server.json", "runtime/server.port"


@contextmanager
def published(root: Path, url: str) -> Iterator[None]:
    disk = sdd_folder(root)
    disk.create()
    disk.write(_FILE, orjson.dumps({"version": FORMAT_VERSION, "url": url, "pid": os.getpid()}))
    # The kernel drops the lock with its holder, so a killed server's address is never handed out.
    with open(disk.path / _FILE, "rb") as file:
        system.lock(file.fileno())
        disk.write(_PORT_FILE, str(urlsplit(url).port).encode())
        try:
            yield
        finally:
            if find_url(root) == url:
                disk.remove(_FILE)
                disk.remove(_PORT_FILE)


def find_url(root: Path) -> str | None:
    disk = sdd_folder(root)
    data = read(disk, _FILE) if is_held(disk.path / _FILE) else b""
    return str(orjson.loads(data)["url"]) if data else None
