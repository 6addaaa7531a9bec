import socket

import anyio
import pytest
from anyio.abc import SocketAttribute
from starlette.applications import Starlette

from bernstein.extras.server import listening
from bernstein.server import Listener
from tests.server.serving import Events, served

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"], indirect=True)]


async def read_until(server, after, last):
    events = Events()
    async with server.http.stream("GET", f"/events?after={after}") as stream:
        async for line in stream.aiter_lines():
            if (event := events.take(line)) and event[0] >= last:
                return events
    raise AssertionError("the stream ended")


async def test_a_stuck_subscriber_holds_up_nobody_and_a_late_one_misses_nothing(scratch, anyio_backend):
    scratch.init()
    scratch.script("a", "touch a")

    async with served(scratch, send_buffer=4096) as server:
        token, url = server.http.headers["authorization"], server.http.base_url
        async with await anyio.connect_tcp(url.host, url.port) as stuck:
            stuck.extra(SocketAttribute.raw_socket).setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            await stuck.send(
                f"GET /events HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n\r\n".encode()
            )
            for name in "xyz":  # More than the buffers hold.
                await server.add(name, description="y" * 190_000, cli="outside")
            await server.add("a")
            await server.reaches("a", "closed")
            assert "bernstein_event_subscribers 1.0" in await server.get("/metrics")
        await server.until("/metrics", lambda text: "bernstein_event_subscribers 0.0" in text)
        skipped = len(scratch.records()) - 5

        await server.run.stop()
        await server.run.wait()
        await server.orchestrator.open(target="other")
        last = (await server.until("/status", lambda it: it["target"] == "other"))["seq"]
        assert (await read_until(server, skipped, last)).numbers[: last - skipped] == list(
            range(skipped + 1, last + 1)
        )
        assert (await read_until(server, 10**9, last)).seen[0][1] == "reset"


async def test_a_crashed_server_starts_again_on_its_port(anyio_backend, monkeypatch, caplog):
    app = Starlette()

    def fail_once(config):
        monkeypatch.undo()
        raise RuntimeError("a bug")

    monkeypatch.setattr(listening._Config, "create_sockets", fail_once)
    with Listener(port=0) as listener:
        async with (
            listening.listening(app, listener),
            await anyio.connect_tcp("127.0.0.1", listener.port) as client,
        ):
            await client.send(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert (await client.receive()).startswith(b"HTTP/1.1 404")
    assert "starts again" in caplog.text
