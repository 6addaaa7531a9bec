"""The one process that follows all of a run's remote jobs. Jobs' records name this module."""

import contextlib
import gc
import os
import resource
import sys
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import count
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from bernstein.extras.cluster import messages
from bernstein.extras.cluster.messages import WorkerBridgeConfig
from bernstein.extras.cluster.remote_job import RemoteJob
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.extras.cluster.temporal import Caller, Temporal
from bernstein.process.bridge import error_line
from bernstein.process.shared_bridge import COULD_NOT_RUN, EXIT, KILLED, FollowedJob, handed_over

POLL_SECONDS = 0.2
POLL_SHARE = 0.05
"""Of a core. With many jobs, their folders are looked at less often."""
JOBS_A_CONNECTION = 50
"""Each has a long poll open, and proxies commonly allow 100 or 128 streams."""
GIT_COMMANDS = 16

_Slot = tuple[ClusterSettings, int]


class Bridge:
    def __init__(self, background: TaskGroup) -> None:
        self._background, self._caller = background, Caller()
        self._jobs: set[RemoteJob] = set()
        self._git_turns = anyio.Semaphore(GIT_COMMANDS)
        self._users: Counter[_Slot] = Counter()
        self._connections: dict[_Slot, Temporal] = {}
        self._connecting: dict[_Slot, anyio.Lock] = defaultdict(anyio.Lock)

    async def take(self, folder: Path) -> None:
        """One job's trouble must not reach the others."""
        with contextlib.suppress(OSError), FollowedJob(folder) as files:
            try:
                await self.follow(files)
            except Exception as error:
                if not files.has(EXIT):
                    files.append("stderr", f"{error_line(error)}\n".encode(errors="replace"))
                    files.put(EXIT, f"{COULD_NOT_RUN}\n")

    async def follow(self, files: FollowedJob) -> None:
        config = WorkerBridgeConfig.decode((files.folder / messages.FILE).read_bytes())
        cluster = ClusterSettings(**config.cluster)
        slot = next((cluster, n) for n in count() if self._users[cluster, n] < JOBS_A_CONNECTION)
        job = RemoteJob(files, config, partial(self._connection, slot), self._git_turns)
        self._users[slot] += 1
        self._jobs.add(job)
        try:
            await job.run()
        finally:
            self._users[slot] -= 1
            self._jobs.remove(job)

    async def poll(self) -> None:
        while True:
            began = time.thread_time()
            for job in self._jobs:
                with contextlib.suppress(OSError):
                    job.poll()
            await anyio.sleep(max(POLL_SECONDS, (time.thread_time() - began) / POLL_SHARE))

    async def _connection(self, slot: _Slot) -> Temporal:
        async with self._connecting[slot]:
            if slot not in self._connections:
                self._connections[slot] = await Temporal.connect(slot[0], os.environ, self._caller)
                self._background.start_soon(self._connections[slot].follow_rotation)
        return self._connections[slot]


async def _main(verb: str) -> None:
    async with anyio.create_task_group() as background:
        bridge = Bridge(background)
        background.start_soon(bridge.poll)
        if verb == "release":  # The record of a job that had a bridge of its own asks for this.
            with FollowedJob(Path.cwd()) as files:
                files.touch(KILLED)
                await bridge.follow(files)
        else:
            async with anyio.create_task_group() as jobs:
                async for folder in handed_over():
                    jobs.start_soon(bridge.take, folder)
        background.cancel_scope.cancel()


def main(verb: str) -> int:
    gc.freeze()  # The SDK is many objects and no garbage.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):  # Each job keeps a file open.
        resource.setrlimit(resource.RLIMIT_NOFILE, (10240 if most < 0 else min(most, 10240), most))
    try:
        anyio.run(_main, verb)
    except Exception as error:
        sys.stderr.write(f"{error_line(error)}\n")
        return COULD_NOT_RUN
    return 0


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # All is written, and unloading the SDK takes long.
