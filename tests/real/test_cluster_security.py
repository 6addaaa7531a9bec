"""Mutual TLS and API keys. The development server has neither, so a proxy in front of it asks for both."""

import asyncio
import contextlib
import ssl
import threading
import time

import pytest

from tests.certificates import Authority, workload_api
from tests.real.cluster_rig import GIT_REMOTE, HUB, rigged
from tests.real.nginx import nginx

pytestmark = pytest.mark.real("temporal")

PORT, KEY = 7443, "made-up-temporal-key"
_HEADERS, _PADDED, _PRIORITY = 1, 0x8, 0x20


@contextlib.contextmanager
def doorman(folder):
    """Hangs up on a request without the key."""
    hpack = pytest.importorskip("hpack")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def inwards(reader, writer):
        decoder = hpack.Decoder()
        writer.write(await reader.readexactly(24))
        while True:
            head = await reader.readexactly(9)
            body = await reader.readexactly(int.from_bytes(head[:3]))
            if head[3] == _HEADERS:
                assert not head[4] & (_PADDED | _PRIORITY)
                if ("authorization", f"Bearer {KEY}") not in decoder.decode(body):
                    return
            writer.write(head + body)

    async def outwards(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)

    async def admit(reader, writer):
        behind = await asyncio.open_connection(HUB, 7233)
        pumps = [asyncio.create_task(it) for it in (inwards(reader, behind[1]), outwards(behind[0], writer))]
        await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for stream in (writer, behind[1]):
            stream.close()
        await asyncio.gather(*pumps, return_exceptions=True)

    async def serve():
        async with await asyncio.start_server(admit, HUB, PORT, ssl=context):
            ready.set()
            await asyncio.to_thread(done.wait)

    ready, done = threading.Event(), threading.Event()
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    assert ready.wait(30)
    try:
        yield
    finally:
        done.set()


def test_a_run_needs_its_certificate_and_its_key_and_passes_neither_on(scratch):
    authority = Authority(scratch.here)
    for name in ("server", "client"):
        authority.issue(name)
    here, address = scratch.here, f"{HUB}:{PORT}"
    files = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
    tls = {name: str(here / file) for name, file in files.items()} | {"tls_server_name": "server.test"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in tls.items()]
    with rigged(scratch) as rig, doorman(here):
        rig.hire("w1", flags=["--remote", address, *flags], BERNSTEIN_CLUSTER_API_KEY=KEY)
        rig.init(gate="! env | grep -i temporal-key", cluster={"address": address} | tls)
        scratch.task("a", "env | grep -c temporal-key >seen")
        assert "No connection to Temporal" in scratch.run(expect=1).err

        scratch.env["BERNSTEIN_CLUSTER_API_KEY"] = KEY
        anonymous = ("worker", "--remote", address, "--git-remote", GIT_REMOTE, flags[0], flags[3])
        assert "No connection to Temporal" in scratch.cli(*anonymous, expect=1, cwd=here).err

        assert "can run them" in scratch.cli("doctor").out
        scratch.run()
        assert scratch.sh("cat seen") == "0"
        assert KEY not in rig.history()
        assert not scratch.sh(f"grep -rl {KEY} .sdd || true")


@pytest.mark.real("nginx")
def test_workers_and_the_bridge_follow_their_spiffe_identity_as_it_rotates(scratch):
    here, address, authority = scratch.here, f"{HUB}:{PORT}", Authority(scratch.here)
    authority.issue("server")
    front = (here, HUB, PORT, f"grpc_pass grpc://{HUB}:7233; grpc_read_timeout 1h;")
    with rigged(scratch) as rig, workload_api(authority, "worker", seconds=12) as api:
        own = ["--remote", address, "--spiffe-socket", api.socket]
        with nginx(*front):
            nameless = scratch.cli("worker", *own, "--git-remote", GIT_REMOTE, expect=1, cwd=here)
            assert "for another name. Set tls_server_name" in nameless.err

            [worker] = rig.hire("w1", flags=[*own, "--tls-server-name", "server.test"]).values()
            tls = {"spiffe_socket": f"unix://{api.socket}", "tls_server_name": "server.test"}
            rig.init(gate="true", cluster={"address": address, "heartbeat_s": 60} | tls)
            scratch.task("a", 'echo a >a; touch "$HERE/a"; wait_for go')
            scratch.task("b", "echo b >b", after="a")
            run = scratch.start()
            scratch.until_exists("a")
            expired = api.expires + 1
            scratch.until(lambda: time.time() > expired)
        with nginx(*front):  # Every connection is made again, and the first certificates are no good.
            scratch.go()
            run.finish()
    assert (scratch.landed(), len(scratch.starts("a"))) == (["a", "b"], 1)
    assert "It has a new certificate." in worker.log
