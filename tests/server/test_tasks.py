import anyio
import pytest

from tests.server.serving import Events, new, served

pytestmark = pytest.mark.anyio
BOTH = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"], indirect=True)


@BOTH
async def test_a_task_goes_from_a_post_to_a_landed_commit_and_every_view_shows_it(scratch, anyio_backend):
    scratch.init(gate="echo gate-speaks")
    scratch.script("api/one", "say hello; echo one >one")
    scratch.script("second-thing", "cp one two")
    events = Events()

    async with served(scratch) as server, server.http.stream("GET", "/events") as stream:
        signals = [{"type": "file_contains", "value": "one :: one"}]
        first = await server.add("api/one", completion_signals=signals, metadata={"ticket": 7})
        await server.post("/tasks", new("limited", max_turns=3), 422)
        body = {"title": "Second thing", "description": "", "needs": ["api/one"], "task_type": "fix"}
        second = await server.post("/api/v1/tasks", body, 201)
        async for line in stream.aiter_lines():
            if (event := events.take(line)) and event[2].items() >= {
                "id": second["id"],
                "status": "closed",
            }.items():
                break

        assert first["metadata"] == {"ticket": 7}
        assert (second["id"], second["depends_on"], second["task_type"]) == (
            "second-thing",
            ["api/one"],
            "fix",
        )
        landed = await server.get("/tasks/api%2Fone")
        assert landed["created_at"] <= landed["claimed_at"] < landed["completed_at"] <= landed["closed_at"]
        assert (landed["result_summary"], landed["commit"]) == ("Done.", scratch.sh("git rev-parse HEAD^"))
        assert "+one" in await server.get("/tasks/api%2Fone/diff")
        assert "hello" in (await server.get("/tasks/api%2Fone/logs"))[0]["text"]
        gates = {it["gate"]: it["status"] for it in await server.get("/tasks/api%2Fone/gates")}
        assert gates["tests"] == "passed"
        status = await server.until("/status", lambda it: it["closed"] == 2)
        assert (status["total"], status["done"], status["total_cost_usd"]) == (2, 2, 0.02)
        assert (await server.get("/tasks/graph"))["edges"] == [{"from": "api/one", "to": "second-thing"}]
        assert (await server.get("/tasks/counts"))["closed"] == 2
        page = await server.get("/tasks?limit=1&offset=1&status=closed")
        assert (page["total"], [it["id"] for it in page["tasks"]]) == (2, ["second-thing"])
        assert (await server.get("/health"))["task_count"] == 2
        cost = await server.until("/cost?by=task&run=latest", lambda it: it["total"]["sessions"] == 4)
        assert cost["series"][-1][1] == 0.02
        assert {"work", "gates"} <= {
            it["kind"] for it in (await server.get("/runs/latest/timeline"))["spans"]
        }
        metrics = await server.get("/metrics")
        assert (
            'bernstein_tasks{status="closed"} 2.0' in metrics
            and "bernstein_task_seconds_count 2.0" in metrics
        )
        await server.post("/tasks/api%2Fone/close")
        await server.post("/tasks/api%2Fone/cancel", expect=409)
        await server.post("/shutdown")
        assert (await server.run.wait()).state == "succeeded"
        await server.get("/ready", 503)
        await server.post("/tasks", new("late"), 409)

        (past,) = await server.get("/runs")
        assert (past["landed"], past["state"], past["receipt"]) == (2, "succeeded", "signed")
        assert (await server.get("/runs/latest/verification"))["verified"]
        await server.orchestrator.open()
        assert (await server.get(f"/runs/{past['id']}"))["cost_usd"] == 0.02
        receipt = scratch.repo / f".sdd/receipts/{past['id']}.json"
        assert await server.get(f"/runs/{past['id']}/receipt")
        receipt.write_text(receipt.read_text().replace("succeeded", "failed"))
        assert (await server.get("/runs"))[1]["receipt"] == "invalid"
        assert not (await server.get(f"/runs/{past['id']}/verification"))["verified"]

    assert scratch.landed() == ["api/one", "second-thing"]
    assert events.numbers == list(range(events.numbers[0], events.numbers[-1] + 1))
    assert {"heartbeat", "task_update", "agent_update", "change.landed"} <= {it[1] for it in events.seen}


async def test_bad_requests_are_explained_and_change_nothing(scratch):
    scratch.init()
    deep = {}
    for _ in range(300):
        deep = {"a": deep}

    async with served(scratch) as server:
        await server.add("a", cli="outside")
        for body, code, said in (
            ({"description": "x"}, 422, "title: Field required"),
            (new("b", dependson=["a"]), 422, "dependson: There is no such field"),
            (new("b", depends_on=["nope"]), 422, "no task 'nope'"),
            (new("b", depends_on=["c"]), 422, "no task 'c'"),
            (new("b", depends_on=["b"]), 422, "cycle"),
            (new("b", title="  ", description=""), 422, ""),
            (new("b", priority=9), 422, "priority"),
            (new("b", cli="nonesuch"), 422, "nonesuch"),
            (new("b", repo="../other"), 422, "repo"),
            (new("b", metadata=deep), 422, "levels"),
            (new("b", completion_signals=[{"type": "path_exists", "value": "../up"}]), 422, "../up"),
            (new("line\nbreak"), 422, "cannot be an id"),
            (new("counts"), 422, "path"),
            (new("a"), 409, "already has"),
        ):
            assert said in (await server.post("/tasks", body, code))["detail"]
        for raw in (b"{", b'{"title": "\\ud800", "description": ""}', b'{"title": "\xff"}', b"[" * 10_000):
            await server.post("/tasks", expect=422, content=raw, headers={"content-type": "application/json"})
        assert "Content-Type" in (await server.post("/tasks", expect=422, content=b"{}"))["detail"]
        for path in (
            "/tasks/nope",
            "/tasks/nope/logs",
            "/runs/..%2F..%2Faudit/receipt",
            "/runs/x",
            "/goals/x",
        ):
            await server.get(path, 404)
        await server.post("/tasks/a/close", expect=409)
        await server.post("/tasks/a/complete", {"result_summary": "I did it"}, 409)
        assert (await server.get("/tasks/counts"))["total"] == 1

        text = "```yaml\nsteps: []\n```\n\t“quoted” \\n 😀 \u2028 ${HOME} #x\n"
        assert (await server.add("odd", cli="outside", description=text))["description"] == text


async def test_batches_edits_holds_and_the_bulletin(scratch):
    scratch.init()

    async with served(scratch, cli="outside") as server:
        tasks = [new("b", depends_on=["a"]), new("a"), {"title": "Same", "description": ""}]
        made = await server.post("/tasks/batch", {"tasks": tasks}, 201)
        again = await server.post("/tasks/batch", {"tasks": tasks}, 201)
        assert [it["id"] for it in made["created"]] == ["a", "b", "same"]
        assert (again["created"], len(again["skipped_titles"])) == ([], 3)
        cycle = [new("x", depends_on=["y"]), new("y", depends_on=["x"]), {"title": "T", "description": ""}]
        assert "cycle" in (await server.post("/tasks/batch", {"tasks": cycle}, 422))["detail"]
        await server.post("/tasks/batch", {"tasks": [new("x"), new("a", title="Another")]}, 409)
        async with anyio.create_task_group() as group:
            for _ in range(5):
                group.start_soon(server.post, "/tasks", {"title": "Same", "description": ""}, 201)
        assert (await server.get("/status"))["total"] == 8

        edited = await server.ask("PATCH", "/tasks/same-3", {"role": "qa", "priority": 4})
        assert (edited["role"], edited["priority"]) == ("qa", 4)
        await server.post("/tasks/same-4/prioritize")
        assert (await server.get("/tasks/next/backend"))["id"] == "same-4"
        await server.ask("PATCH", "/tasks/same-4", {"role": "qa"}, 409)
        assert (await server.post("/tasks/a/block", {"reason": "later"}))["status"] == "blocked"
        assert (await server.post("/tasks/a/reopen"))["status"] == "open"
        assert (await server.post("/tasks/a/cancel", {"reason": "no"}))["terminal_reason"] == "no"

        hold = await server.post("/orchestrator/holds", {"reason": "thinking"})
        renewed = await server.post(f"/orchestrator/holds/{hold['id']}/renew")
        assert (hold["ttl_seconds"], hold["last_renewed_at"], renewed["created_at"]) == (
            45,
            None,
            hold["created_at"],
        )
        assert await server.get("/orchestrator/holds") == {"holds": [renewed], "count": 1}
        assert await server.ask("DELETE", f"/orchestrator/holds/{hold['id']}") == {"released": True}
        await server.post(f"/orchestrator/holds/{hold['id']}/renew", expect=404)

        (blocker,) = await server.get("/bulletin")
        key = scratch.env["ANTHROPIC_API_KEY"]
        post = await server.post(
            "/bulletin", {"agent_id": "me", "content": f"use {key}", "type": "finding"}, 201
        )
        assert blocker["content"] == "a: later" and key not in post["content"]
        assert await server.get(f"/bulletin?since={blocker['timestamp']}") == [post]
