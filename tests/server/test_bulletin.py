"""What clients post reaches the agents that it concerns."""

import pytest

from tests.server.serving import served

pytestmark = pytest.mark.anyio


def posts_given(scratch, task):
    starts = [it["data"] for it in scratch.records("agent.started") if it["data"]["task"] == task]
    return [it["trust"] for start in starts for it in start["inputs"] if it["kind"] == "post"]


@pytest.mark.parametrize("private_data", [False, True])
async def test_posts_reach_prompts_with_their_trust_and_within_bounds(scratch, private_data):
    scratch.init(permissions={"private_data": private_data})
    scratch.script("a", "touch a")
    scratch.script("b", "touch b")
    scratch.script("c", '"$BERNSTEIN_COMMAND" knowledge lookup a >c')

    async with served(scratch) as server:

        async def post(content, headers=None, **fields):
            await server.post(
                "/bulletin", {"agent_id": "me", "content": content} | fields, 201, headers=headers
            )

        await server.add("stranger", cli="outside", trust="public")
        stranger = await server.token("agent", task="stranger")
        await post("The port is 5433.", type="finding")
        await post("About a. " + "x" * 4000, cell_id="a")
        await post("A stranger tells all.", stranger)
        await post("A stranger tells b.", stranger, cell_id="b")
        await server.add("a")
        await server.add("b", depends_on=["a"])
        await server.add("c")
        for name in "bc":
            await server.reaches(name, "closed")

    a, b, c = map(scratch.prompt, "abc")
    assert all("posted by me; operator" in it and "finding: The port is 5433." in it for it in (a, b, c))
    assert "About a." in a and "About a." in b and "About a." not in c and "x" * 2000 not in a
    assert "About a." in scratch.sh("git show HEAD:c")
    assert "tells all" not in a + b + c and "tells b" not in a + c
    assert ("tells b" in b) is not private_data
    assert posts_given(scratch, "b") == ["public"] * (not private_data) + ["operator", "operator"]


async def test_the_last_report_of_progress_reaches_the_tasks_next_agent(scratch):
    scratch.init()
    scratch.script("a", "[ $START = 1 ] && { wait_for go; exit 1; }; touch a")
    scratch.script("b", "touch b")

    async with served(scratch) as server:
        await server.add("a")
        await server.reaches("a", "in_progress")
        await server.post("/tasks/a/progress", {"message": "Begun."})
        await server.post("/tasks/a/progress", {"message": "Parsed.", "percent": 50, "errors": ["No lexer."]})
        await server.add("b", depends_on=["a"])
        scratch.go()
        await server.reaches("b", "closed")

    assert "Parsed.; 50% done; No lexer." in scratch.prompt("a", 2) and "Begun." not in scratch.prompt("a", 2)
    assert posts_given(scratch, "a") == ["first-party"] and posts_given(scratch, "b") == []
