"""Temporal would keep a job that nobody can run in its queue for ever, and say nothing."""

import contextlib
from collections.abc import Callable

import anyio

from bernstein.cluster.formats import Errand
from bernstein.cluster.line import Line
from bernstein.cluster.link import GATES, ClusterError, Unreachable
from bernstein.cluster.rollcall import call_roll
from bernstein.cluster.server import Server

LOOK_SECONDS = 3


async def see_that_it_is_served(line: Line, errand: Errand, on_waiting: Callable[[str], None]) -> None:
    """Raises once the job has waited for `cluster.wait_s` and no worker that could run it is alive."""
    link = line.server.link
    wanted = "worker" if errand.skill == GATES else f"worker that has {errand.skill}"
    since: float | None = None
    pause: float = LOOK_SECONDS
    while True:
        heard = line.last_read
        await anyio.sleep(pause)
        pause = max(LOOK_SECONDS, link.heartbeat_s / 3)
        with contextlib.suppress(Unreachable):  # Whoever follows the line gives up on the server.
            if (
                line.has_ended
                or line.last_read > heard
                or not await line.is_waiting()
                or line.last_read > heard
            ):
                since = None
            elif since is None:
                since = anyio.current_time()
                on_waiting(wanted)
            elif anyio.current_time() - since >= link.wait_s:
                if not await _could_anyone_run_it(line.server, errand):
                    raise ClusterError(
                        f"No {wanted} is connected to {link.address}, after {link.wait_s:g} s of waiting. "
                        "Start one with `bernstein worker`, then try again."
                    )
                since = anyio.current_time()


async def _could_anyone_run_it(server: Server, errand: Errand) -> bool:
    able = [worker for worker, agents in (await server.workers()).items() if errand.skill in (*agents, GATES)]
    return bool(await call_roll(server, able, errand.id))
