import pytest

from tests.server.serving import PLAN, served

pytestmark = pytest.mark.anyio


async def test_a_goal_is_planned_and_a_card_is_answered_by_its_hash(scratch):
    scratch.init()
    scratch.script("plan", f"((START == 1)) && api_error 401; ((START == 3)) && sleep 60; finish '{PLAN}'")
    scratch.script("a", "touch a")
    scratch.script("b", "touch b")
    scratch.script("c", "touch c")

    async with served(scratch) as server:
        for state in ("failed", "planned"):
            goal = await server.post("/goals", {"goal": "Two files", "trust": "third-party"}, 202)
            goal = await server.until(f"/goals/{goal['id']}", lambda it: it["state"] != "planning")
            assert goal["state"] == state, goal
        assert goal["tasks"] == ["a", "b"] and (await server.reaches("b", "closed"))["trust"] == "third-party"
        slow = await server.post("/goals", {"goal": "Never mind"}, 202)
        await server.until("/goals", lambda _: len(scratch.starts("plan")) == 3)
        assert (await server.post(f"/goals/{slow['id']}/cancel"))["state"] == "cancelled"
        assert "left to cancel" in (await server.post(f"/goals/{goal['id']}/cancel", expect=409))["detail"]

        await server.add("c", approval_required=True)
        (card,) = await server.until("/approvals", bool)
        await server.post("/approvals/c/approve", expect=404)
        await server.post(f"/approvals/{card['hash']}/approve", headers=await server.token("operator"))
        await server.post(f"/approvals/{card['hash']}/reject", expect=404)
        await server.reaches("c", "closed")

    assert scratch.records("approval.answered")[0]["data"]["by"] == "operator"


async def test_a_goal_that_a_shutdown_cut_short_is_planned_by_the_next_server(scratch):
    scratch.init()
    scratch.script("plan", f"((START == 1)) && sleep 60; finish '{PLAN}'")
    scratch.script("a", "sleep 60")

    async with served(scratch) as server:
        goal = await server.post("/goals", {"goal": "Two files"}, 202)
        await server.until("/goals", lambda _: scratch.starts("plan"))
    async with served(scratch) as server:
        (taken_up,) = await server.until("/goals", lambda goals: goals and goals[0]["state"] != "planning")

    assert (taken_up["id"], taken_up["tasks"]) == (goal["id"], ["a", "b"])


async def test_only_so_many_goals_wait_for_a_plan_and_cancelling_one_makes_room(scratch, monkeypatch):
    monkeypatch.setattr("bernstein.core.goals.MOST_UNPLANNED", 2)
    scratch.init()
    scratch.script("plan", "sleep 60")
    async with served(scratch) as server:
        first, _ = [await server.post("/goals", {"goal": text}, 202) for text in ("One", "Two")]
        await server.post("/goals", {"goal": "Three"}, 409)
        await server.post(f"/goals/{first['id']}/cancel")
        await server.post("/goals", {"goal": "Three"}, 202)
