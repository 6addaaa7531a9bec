"""Temporal would keep a job that nobody can run in its queue for ever, and say nothing."""

import contextlib
from collections.abc import Callable

import anyio

from bernstein.extras.cluster.channel import Channel
from bernstein.extras.cluster.coordinator.probe import probe_workers
from bernstein.extras.cluster.errors import ClusterError, Unreachable
from bernstein.extras.cluster.messages import BridgeConfig
from bernstein.extras.cluster.settings import GATES
from bernstein.extras.cluster.temporal import Temporal

LOOK_SECONDS = 3


async def watch_queue(channel: Channel, config: BridgeConfig, on_waiting: Callable[[str], None]) -> None:
    """Raises once the job has waited for `cluster.wait_s` and no worker that could run it is alive."""
    cluster = channel.server.cluster
    wanted = "worker" if config.capability == GATES else f"worker that has {config.capability}"
    since: float | None = None
    pause: float = LOOK_SECONDS
    while True:
        heard = channel.last_read
        await anyio.sleep(pause)
        pause = max(LOOK_SECONDS, cluster.heartbeat_s / 3)
        with contextlib.suppress(Unreachable):  # Whoever follows the channel gives up on the server.
            if (
                channel.has_ended
                or channel.last_read > heard
                or not await channel.is_waiting()
                or channel.last_read > heard
            ):
                since = None
            elif since is None:
                since = anyio.current_time()
                on_waiting(wanted)
            elif anyio.current_time() - since >= cluster.wait_s:
                if not await _could_anyone_run_it(channel.server, config):
                    raise ClusterError(
                        f"No {wanted} is connected to {cluster.address}, after {cluster.wait_s:g} s of waiting. "
                        "Start one with `bernstein worker`, then try again."
                    )
                since = anyio.current_time()


async def _could_anyone_run_it(server: Temporal, config: BridgeConfig) -> bool:
    able = [
        worker for worker, agents in (await server.workers()).items() if config.capability in (*agents, GATES)
    ]
    return bool(await probe_workers(server, able, config.id))
