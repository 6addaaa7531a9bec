"""Asking the workers that Temporal lists whether they are there, and what they can do.

As a program it is the check before a run: a `BridgeConfig` on standard input, and an answer on each line of output.
"""

import contextlib
import os
import secrets
import sys
from collections.abc import Iterable
from dataclasses import replace

import anyio

from bernstein.errors import BernsteinError
from bernstein.extras.cluster.channel import Channel, Ended
from bernstein.extras.cluster.errors import first_of
from bernstein.extras.cluster.messages import PROBE, BridgeConfig, WorkerReport, WorkflowInput
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.extras.cluster.temporal import Temporal

ANSWER_SECONDS, FIRST_ANSWER_SECONDS = 5, 15
SURVEY_SECONDS = 900
"""Enough for a worker's first fetch of the repository."""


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
                if isinstance(news, Ended) and news.result:
                    answers.append(WorkerReport.decode(news.result))
            group.cancel_scope.cancel()
        with contextlib.suppress(BernsteinError):
            await channel.close()

    async with anyio.create_task_group() as group:
        for worker in workers:
            group.start_soon(ask, worker)
    return sorted(answers, key=lambda answer: answer.worker)


async def _survey(config: BridgeConfig, commit: str) -> None:
    server = await Temporal.connect(
        replace(ClusterSettings(**config.cluster), wait_s=ANSWER_SECONDS), os.environ
    )
    for answer in await probe_workers(server, await server.workers(), config.id, commit):
        sys.stdout.buffer.write(answer.encode() + b"\n")


if __name__ == "__main__":
    try:
        anyio.run(_survey, BridgeConfig.decode(sys.stdin.buffer.read()), sys.argv[1])
    except* (BernsteinError, OSError) as errors:
        sys.stderr.write(f"\n{first_of(errors)}\n")
        sys.exit(1)
