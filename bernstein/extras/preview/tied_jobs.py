"""Jobs that end with this process, even if it is killed. A run's jobs outlive it on purpose."""

import secrets
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from bernstein.folders import remove_folder
from bernstein.process.jobs import Jobs

NO_DEADLINE = 365 * 24 * 3600


@asynccontextmanager
async def tied_jobs(parent: Path, environment: Mapping[str, str]) -> AsyncIterator[tuple[Jobs, Path]]:
    """With their folder, which goes too. A shell waits for our end of its input to close, and then ends them."""
    folder = parent / secrets.token_hex(6)
    folder.mkdir(mode=0o700, parents=True)
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", sys.executable, "-P", "-m", __name__, folder],
        cwd="/",
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    jobs = Jobs(folder, environment)
    with watcher:
        try:
            yield jobs, folder
        finally:
            with anyio.CancelScope(shield=True):
                await _end(jobs, folder)
            watcher.kill()


async def _end(jobs: Jobs, folder: Path) -> None:
    for name in jobs.names():
        await jobs.remove(name)
    remove_folder(folder)


if __name__ == "__main__":
    anyio.run(_end, Jobs(Path(sys.argv[1])), Path(sys.argv[1]))
