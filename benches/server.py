"""The task server under load while a run goes on, against the same run with nobody watching."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from benches.rig import COMMAND, Figure, lab
from bernstein.extras.server.address import find_url

RATE, SUBSCRIBERS, CONNECTIONS, AGENTS = 500, 100, 25, 8


@dataclass
class Trial:
    seconds: float = 0
    cpu: float = 0
    """Of the server's process, which is also the orchestrator's."""
    latencies: list[float] = field(default_factory=list)
    landings_heard: list[int] = field(default_factory=list)


class Client:
    """Bare sockets, since a full client would cost more CPU than the server does."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token

    async def connect(self) -> "Client":
        made = Client(self._port, self._token)
        made.reader, made.writer = await asyncio.open_connection("127.0.0.1", self._port, limit=1 << 20)
        return made

    async def begin(self, method: str, path: str, body: bytes = b"") -> bytes:
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._token}\r\n"
        self.writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )
        answer = await self.reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 20"), answer
        return answer

    async def ask(self, method: str, path: str, body: bytes = b"") -> bytes:
        length = re.search(rb"content-length: (\d+)", await self.begin(method, path, body))
        return await self.reader.readexactly(int(length[1]))

    async def count_landings(self, tasks: int) -> int:
        heard = 0
        while heard < tasks:
            size = int(await self.reader.readline(), 16)
            heard += (await self.reader.readexactly(size + 2)).count(b"event: change.landed\n")
        return heard

    async def poll(self, due: float, latencies: list[float]) -> None:
        """Latency counts from when a request was due, so a stall is not hidden by asking less."""
        while True:
            await asyncio.sleep(due - time.perf_counter())
            await self.ask("GET", "/status")
            latencies.append(time.perf_counter() - due)
            due += CONNECTIONS / RATE


async def _load(
    client: Client, process: psutil.Process, tasks: int, subscribers: int, polling: bool
) -> Trial:
    trial, control = Trial(), await client.connect()
    listeners = [await client.connect() for _ in range(subscribers)]
    pollers = [await client.connect() for _ in range(CONNECTIONS * polling)]
    await control.ask("GET", "/status")
    for listener in listeners:
        await listener.begin("GET", "/events")
    batch = {"tasks": [{"id": f"t{n}", "title": f"Do t{n}", "description": ""} for n in range(tasks)]}
    began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    polls = [asyncio.create_task(it.poll(began + n / RATE, trial.latencies)) for n, it in enumerate(pollers)]
    counts = asyncio.gather(*(it.count_landings(tasks) for it in listeners))
    await control.ask("POST", "/tasks/batch", json.dumps(batch).encode())
    trial.landings_heard = await asyncio.wait_for(counts, 300)
    trial.seconds, trial.cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
    for poll in polls:
        assert poll.cancel(), poll.exception()
    return trial


def _trial(tasks: int, subscribers: int, polling: bool) -> Trial:
    with lab("sleep 1", gate="true") as here:
        argv = [COMMAND, "serve", "--port=0", f"--max-agents={AGENTS}"]
        with subprocess.Popen(argv, cwd=here.repo, env=here.env, stdout=subprocess.DEVNULL) as process:
            try:
                while not (url := find_url(here.repo)):
                    assert process.poll() is None
                    time.sleep(0.05)
                client = Client(
                    int(url.rpartition(":")[2]), (here.repo / ".sdd/runtime/auth.token").read_text()
                )
                return asyncio.run(_load(client, psutil.Process(process.pid), tasks, subscribers, polling))
            finally:
                process.terminate()


def server(quick: bool) -> Iterator[Figure]:
    tasks = AGENTS * (4 if quick else 12)
    alone, loaded = _trial(tasks, 1, False), _trial(tasks, SUBSCRIBERS, True)
    latencies = sorted(loaded.latencies)
    rate, slowdown = len(latencies) / loaded.seconds, loaded.seconds / alone.seconds
    median, worst = (latencies[int(len(latencies) * share)] * 1000 for share in (0.5, 0.99))
    yield Figure(
        f"`GET /status` with {SUBSCRIBERS} subscribers, during {tasks} tasks of 1 s on {AGENTS} agents",
        f"{rate:.0f} a second, median {median:.1f} ms, p99 {worst:.0f} ms; "
        f"{(loaded.cpu - alone.cpu) / len(latencies) * 1000:.2f} ms of CPU each, the subscribers' included",
        f"{RATE}, as offered",
        rate >= 0.99 * RATE and set(loaded.landings_heard) == {tasks},
        f"CPU {loaded.cpu:.1f} s; with one subscriber and no requests {alone.cpu:.1f} s",
    )
    yield Figure(
        "That run's time",
        f"{loaded.seconds:.1f} s, {slowdown:.2f}x",
        "1.1x",
        slowdown <= 1.1,
        f"{alone.seconds:.1f} s",
    )


if __name__ == "__main__":
    for figure in server("--quick" in sys.argv):
        print(f"{figure.work}: {figure.measured} (goal {figure.goal}; {figure.baseline})")
