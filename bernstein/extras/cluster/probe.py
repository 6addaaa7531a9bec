"""Asking the workers that Temporal lists whether they are there, and what they can do.

As a program it is the check before a run: a `WorkerBridgeConfig` on standard input, and an answer on each
line of output.
"""

import contextlib
import os
import secrets
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

import anyio

from bernstein.errors import BernsteinError
from bernstein.extras.cluster.channel import Channel, WorkflowEnded
from bernstein.extras.cluster.errors import ClusterError, Unreachable
from bernstein.extras.cluster.messages import PROBE, WorkerBridgeConfig, WorkerReport, WorkflowInput
from bernstein.extras.cluster.settings import GATES, ClusterSettings
from bernstein.extras.cluster.temporal import Temporal
from bernstein.process.bridge import error_line

ANSWER_SECONDS, FIRST_ANSWER_SECONDS = 5, 15
SURVEY_SECONDS = 900
"""Enough for a worker's first fetch of the repository."""
POLL_SECONDS = 3


async def probe_workers(
    server: Temporal, workers: Iterable[str], job: str, commit: str = ""
) -> list[WorkerReport]:
    """Of those that live. With a commit, each fetches it and checks the settings that it carries."""
    answers: list[WorkerReport] = []
    channels: list[Channel] = []

    async def give_up_on_silence(channel: Channel, scope: anyio.CancelScope) -> None:
        with anyio.move_on_after(FIRST_ANSWER_SECONDS - ANSWER_SECONDS):
            while not any(it.is_taken_up for it in channels):
                await anyio.sleep(0.1)
        await anyio.sleep(ANSWER_SECONDS)
        if not channel.is_taken_up:
            scope.cancel()

    async def ask(worker: str) -> None:
        channel, queue = Channel(server, f"{job}.{secrets.token_hex(4)}"), server.cluster.queue_of(worker)
        channels.append(channel)
        given = WorkflowInput(commit, queue, SURVEY_SECONDS, server.cluster.heartbeat_s)
        await channel.start(PROBE, queue, given)
        async with anyio.create_task_group() as group:
            group.start_soon(give_up_on_silence, channel, group.cancel_scope)
            async for news in channel.follow():
                if isinstance(news, WorkflowEnded) and news.result:
                    answers.append(WorkerReport.decode(news.result))
            group.cancel_scope.cancel()
        with contextlib.suppress(BernsteinError):
            await channel.close()

    async with anyio.create_task_group() as group:
        for worker in workers:
            group.start_soon(ask, worker)
    return sorted(answers, key=lambda answer: answer.worker)


async def _survey(config: WorkerBridgeConfig, commit: str) -> None:
    server = await Temporal.connect(
        replace(ClusterSettings(**config.cluster), wait_s=ANSWER_SECONDS), os.environ
    )
    for answer in await probe_workers(server, await server.workers(), config.id, commit):
        sys.stdout.buffer.write(answer.encode() + b"\n")


async def watch_queue(
    channel: Channel, config: WorkerBridgeConfig, on_waiting: Callable[[str], None]
) -> None:
    """Raises once the job has waited for `cluster.wait_s` and no worker that could run it is alive.

    Temporal would keep such a job in its queue for ever, and say nothing.
    """
    cluster = channel.server.cluster
    wanted = "worker" if config.capability == GATES else f"worker that has {config.capability}"
    since: float | None = None
    pause: float = POLL_SECONDS
    while True:
        heard = channel.last_read
        await anyio.sleep(pause)
        pause = max(POLL_SECONDS, cluster.heartbeat_s / 3)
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


async def _could_anyone_run_it(server: Temporal, config: WorkerBridgeConfig) -> bool:
    able = [
        worker for worker, agents in (await server.workers()).items() if config.capability in (*agents, GATES)
    ]
    return bool(await probe_workers(server, able, config.id))


if __name__ == "__main__":
    try:
        anyio.run(_survey, WorkerBridgeConfig.decode(sys.stdin.buffer.read()), sys.argv[1])
    except* (BernsteinError, OSError) as errors:
        sys.stderr.write(f"\n{error_line(errors)}\n")
        sys.exit(1)
