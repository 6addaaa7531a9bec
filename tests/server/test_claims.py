import pytest

from tests.server.serving import adding, bearer, new, served

pytestmark = pytest.mark.anyio


async def test_an_outside_workers_change_is_leased_and_gated(scratch):
    scratch.init(gate="echo checking; ! test -e bad", max_retries=2)

    async with served(scratch) as server:
        await server.add("a", cli="outside")
        await server.add("other", cli="outside", role="qa")
        await server.get("/tasks/next/docs", 404)
        await server.post("/tasks/a/claim?expected_version=99", expect=409)
        lapsed = await server.post("/tasks/a/claim?ttl_seconds=0.5&claimed_by_session=slow")
        await server.reaches("a", "open")
        claim = await server.get("/tasks/next/backend?claimed_by_session=w")
        own = bearer(claim["token"])
        await server.post("/tasks/a/claim", expect=409)
        await server.post(
            "/tasks/a/complete", {"patch": adding("late")}, 409, headers=bearer(lapsed["token"])
        )
        await server.post("/tasks/a/release", {"lease": lapsed["lease"]}, 409)

        for method, path in (("GET", "/tasks/other"), ("GET", "/status"), ("POST", "/tasks/other/claim")):
            await server.ask(method, path, expect=403, headers=own)
        await server.post("/tasks/a/cancel", expect=403, headers=own)
        child = await server.post("/tasks", new("child", cli="outside", trust="operator"), 201, headers=own)
        assert (child["trust"], child["parent_task_id"]) == ("first-party", "a")
        progress = await server.post("/tasks/a/progress", {"message": "half", "percent": 50}, headers=own)
        assert (progress["progress_log"][0]["percent"], progress["assigned_agent"]) == (50, "w")
        assert (await server.post("/agents/w/heartbeat", {"role": "backend"}, headers=own))["task_ids"] == [
            "a"
        ]
        await server.post("/tasks/a/complete", {"patch": "nonsense"}, 422, headers=own)
        await server.post(
            "/tasks/a/complete", {"result_summary": "Tests pass", "patch": adding("bad")}, headers=own
        )
        await server.reaches("a", "open")

        assert any("checking" in it["output"] for it in await server.get("/tasks/a/gates"))
        assert (await server.post("/tasks/a/claim"))["failure"]["kind"] == "gate_failed"
        await server.post("/tasks/a/complete", {"payload": {"patch": adding("good")}})
        assert (await server.reaches("a", "closed"))["retry_count"] == 1
        await server.post("/tasks/other/claim?claimed_by_session=w")
        await server.post("/agents/w/kill")
        await server.post("/tasks/other/claim")
        assert (await server.post("/tasks/other/fail", {"reason": "too hard"}))["status"] == "open"

    assert "good" in scratch.files() and "bad" not in scratch.files()
