"""Asking the workers that Temporal lists whether they are there, and what they can do.

As a program it is the check before a run: an errand on standard input, and an answer on each line of output.
"""

import contextlib
import os
import secrets
import sys
from collections.abc import Iterable
from dataclasses import replace

import anyio

from bernstein.cluster.formats import ROLL_CALL, Answer, Errand, Ticket
from bernstein.cluster.line import Ended, Line
from bernstein.cluster.link import Link, first_of
from bernstein.cluster.server import Server
from bernstein.errors import BernsteinError

ANSWER_SECONDS, FIRST_ANSWER_SECONDS = 5, 15
SURVEY_SECONDS = 900
"""Enough for a worker's first fetch of the repository."""


async def call_roll(server: Server, workers: Iterable[str], job: str, commit: str = "") -> list[Answer]:
    """Of those that live. With a commit, each fetches it and checks the settings that it carries."""
    answers: list[Answer] = []
    lines: list[Line] = []

    async def give_up_on_silence(line: Line, scope: anyio.CancelScope) -> None:
        with anyio.move_on_after(FIRST_ANSWER_SECONDS - ANSWER_SECONDS):
            while not any(it.is_taken_up for it in lines):
                await anyio.sleep(0.1)
        await anyio.sleep(ANSWER_SECONDS)
        if not line.is_taken_up:
            scope.cancel()

    async def ask(worker: str) -> None:
        line, queue = Line(server, f"{job}.{secrets.token_hex(4)}"), server.link.queue_of(worker)
        lines.append(line)
        ticket = Ticket(commit, queue, SURVEY_SECONDS, server.link.heartbeat_s)
        await line.start(ROLL_CALL, queue, ticket)
        async with anyio.create_task_group() as group:
            group.start_soon(give_up_on_silence, line, group.cancel_scope)
            async for news in line.follow():
                if isinstance(news, Ended) and news.result:
                    answers.append(Answer.decode(news.result))
            group.cancel_scope.cancel()
        with contextlib.suppress(BernsteinError):
            await line.close()

    async with anyio.create_task_group() as group:
        for worker in workers:
            group.start_soon(ask, worker)
    return sorted(answers, key=lambda answer: answer.worker)


async def _survey(errand: Errand, commit: str) -> None:
    server = await Server.connect(replace(Link(**errand.link), wait_s=ANSWER_SECONDS), os.environ)
    for answer in await call_roll(server, await server.workers(), errand.id, commit):
        sys.stdout.buffer.write(answer.encode() + b"\n")


if __name__ == "__main__":
    try:
        anyio.run(_survey, Errand.decode(sys.stdin.buffer.read()), sys.argv[1])
    except* (BernsteinError, OSError) as errors:
        sys.stderr.write(f"\n{first_of(errors)}\n")
        sys.exit(1)
