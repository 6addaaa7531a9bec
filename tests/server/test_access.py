import json
import re
import time
from functools import partial

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein import BernsteinError, InputError
from bernstein.extras.server.guard import BURST_SECONDS, Guard, RateLimiter
from bernstein.extras.server.tokens import Grant, Tokens, _digest
from bernstein.server import Listener, Options
from tests.server.serving import bearer, new, served

PUBLIC = {
    "/health",
    "/health/live",
    "/health/ready",
    "/alive",
    "/ready",
    "/handoff/claim",
    "/webhooks/{forge}",
    "/.well-known/agent-card.json",
    "/.well-known/jwks.json",
}
NOBODY = {"Authorization": ""}


@pytest.mark.anyio
async def test_every_route_asks_for_a_token_and_a_viewer_changes_nothing(scratch):
    scratch.init()

    async with served(scratch, cli="outside") as server:
        await server.add("a")
        await server.add("mine")
        viewer, operator = await server.token("viewer"), await server.token("operator")
        agent = await server.token("agent", task="mine")
        schema = await server.get("/openapi.json", headers=NOBODY)
        before = len(scratch.records())
        for template, operations in schema["paths"].items():
            for method, operation in operations.items():
                assert ("security" in operation) == (template not in PUBLIC), template
                if template in PUBLIC:
                    continue
                path = re.sub(r"\{\w+\}", "a", template)
                for prefix in ("", "/api/v1"):
                    await server.ask(
                        method, prefix + path, expect=401, headers=bearer("wrong") if prefix else NOBODY
                    )
                if (method != "get" or "/next/" in path) and path != "/a2a":
                    await server.ask(method, path, expect=403, headers=viewer)
                if path not in ("/tasks/batch", "/bulletin", "/whoami", "/agents/a/heartbeat") and (
                    method,
                    path,
                ) != ("post", "/tasks"):
                    await server.ask(method, path, expect=403, headers=agent)
        assert len(scratch.records()) == before
        for path in ("/static/..%2Ftokens.py", "/static/%2E%2E%2F%2E%2E%2Fstatus"):
            await server.get(path, 404, headers=NOBODY)
        for path in ("/shutdown", "/tokens"):
            await server.post(path, expect=403, headers=operator)
        assert (await server.post("/tasks", new("low", trust="public"), 201, headers=operator))[
            "trust"
        ] == "public"
        assert (await server.add("child", parent_task_id="low"))["trust"] == "public"
        assert (scratch.repo / ".sdd/runtime/auth.token").stat().st_mode & 0o077 == 0

        # A handoff works once and moves control. What came from a token ends with it.
        claim = partial(server.post, "/handoff/claim", headers=NOBODY)
        handoff = await server.post("/handoff", expect=201, headers=operator)
        await server.get("/status", 401, headers=bearer(handoff["token"]))
        first = bearer((await claim({"token": handoff["token"]}))["token"])
        await claim({"token": handoff["token"]}, 401)
        await claim({"token": operator["Authorization"].split()[1]}, 401)
        onward = await server.post("/handoff", expect=201, headers=first)
        second = bearer((await claim({"token": onward["token"]}))["token"])
        await server.get("/status", 401, headers=first)
        assert (await server.get("/whoami", headers=second))["role"] == "operator"
        async with server.http.stream("GET", "/events", headers=second) as stream:
            await server.ask("DELETE", f"/tokens/{(await server.get('/whoami', headers=operator))['id']}")
            await server.add("unseen")
            assert b"unseen" not in await stream.aread()
        await server.get("/status", 401, headers=second)


@pytest.mark.anyio
async def test_other_sites_large_bodies_and_floods_are_refused(scratch):
    scratch.init()
    options = Options(
        auth=False, allow_hosts=("Tasks.example",), max_body=2000, rate_limit=20, max_subscribers=1
    )

    async def chunks():
        for _ in range(3):
            yield b" " * 1000

    async with served(scratch, options, cli="outside") as server:
        own = str(server.http.base_url).rstrip("/")
        for headers, code in (
            ({"Host": "rebound.example"}, 403),
            ({"Host": "localhost.rebound.example:8052"}, 403),
            ({"Host": "x@localhost"}, 403),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "cross-site"}, 403),
            ({"Origin": own}, 200),
            ({"Host": "[::1]:8052"}, 200),
            ({"Host": "tasks.example"}, 200),
            ({"Origin": "https://tasks.example"}, 200),
        ):
            await server.get("/status", code, headers=headers)
        assert "default-src 'none'" in (await server.http.get("/")).headers["content-security-policy"]
        await server.post("/tasks", new("a", description="x" * 2000), 413)
        await server.post("/tasks", expect=413, content=chunks())
        async with server.http.stream("GET", "/events"):
            await server.get("/events", 429)
        for _ in range(200):
            if (response := await server.http.post("/tasks/nope/cancel")).status_code != 404:
                break
        assert response.status_code == 429 and int(response.headers["retry-after"]) >= 1
        await server.get("/status")


@pytest.mark.anyio
async def test_without_tokens_a_mounted_app_serves_only_this_machine(tmp_path):
    guard = Guard(None, Tokens(tmp_path, {}), Options(auth=False))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard, client=("192.0.2.1", 1))) as http:
        assert (await http.get("http://localhost/status")).status_code == 403


def test_a_listener_says_what_is_wrong(tmp_path):
    (tmp_path / "cert").write_text("not a certificate")
    with pytest.raises(InputError, match="not a PEM certificate"):
        Listener(port=0, cert=str(tmp_path / "cert"))
    with Listener(port=0) as listener:
        with pytest.raises(BernsteinError, match="--port"):
            Listener(port=listener.port)
        listener.check(Options(auth=False), {})
        listener.is_loopback = False  # No test opens a port to the network.
        with pytest.raises(InputError, match="Keep tokens on"):
            listener.check(Options(auth=False), {})
        with pytest.raises(InputError, match="too short"):
            listener.check(Options(), {"BERNSTEIN_AUTH_TOKEN": "short"})


def test_tokens_expire_and_the_stored_format_is_still_read(tmp_path):
    tokens, folder = Tokens(tmp_path, {}), tmp_path / ".sdd/runtime/tokens"
    stale, _ = tokens.issue(Grant("old", "viewer", expires_at=time.time() - 1))
    late, _ = tokens.emit_handoff("me", ttl=-1)
    sample = {"version": 1, "name": "ci", "role": "operator", "id": _digest("bst_sample"), "kind": "standing"}
    (folder / sample["id"]).write_text(json.dumps(sample))
    (folder / _digest("torn")).write_text("{")

    assert [tokens.check(it) for it in (stale, "torn", "")] == [None, None, None]
    with pytest.raises(BernsteinError, match="expired"):
        tokens.claim_handoff(late)
    assert tokens.all() == [tokens.check("bst_sample")] and len(list(folder.iterdir())) == 1


@given(st.lists(st.floats(0, 0.3), max_size=200), st.integers(1, 8))
def test_a_caller_gets_its_rate_and_its_burst_and_no_more(gaps, rate):
    rates, now, served_ = RateLimiter(rate), 0.0, 0
    for gap in gaps:
        now += gap
        wait = rates.wait("a", now)
        served_ += not wait
        assert served_ <= rate * (now + BURST_SECONDS) + 1
    assert served_ >= min(len(gaps), rate * BURST_SECONDS)
    assert not rates.wait("b", now)
    if wait := rates.wait("a", now):
        assert not rates.wait("a", now + wait)
