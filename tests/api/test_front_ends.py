"""Python, the command line, REST and MCP only translate, so they agree."""

from contextlib import asynccontextmanager
from functools import partial

import anyio.to_thread
import pytest
from fastapi import APIRouter
from mcp import Client

from bernstein import BernsteinError, Task
from bernstein.extension import Extension, installed
from bernstein.extras.mcp.tools import user_server
from tests.mcp.test_tools import Tools
from tests.server.serving import new, served

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def front_ends(scratch):
    async def cli(*args, expect=0):
        return await anyio.to_thread.run_sync(partial(scratch.cli, *args, expect=expect))

    async with served(scratch, cli="outside") as rest, Client(user_server(rest.orchestrator)) as client:
        yield rest.orchestrator, cli, rest, Tools(client)


async def refusal(request):
    with pytest.raises(BernsteinError) as raised:
        await request
    return str(raised.value)


async def test_bad_input_gets_the_same_words_from_each(scratch):
    scratch.init()
    async with front_ends(scratch) as (python, cli, rest, mcp):
        await python.tasks.add(Task(id="a", title="First"))

        said = await refusal(python.tasks.add(Task(id="b", title="B", depends_on=("nothing",))))
        assert "no task 'nothing'" in said
        assert said in (await cli("add-task", "B", "--depends-on", "nothing", expect=2)).err
        assert said == (await rest.post("/tasks", new("b", depends_on=["nothing"]), 422))["detail"]
        assert said in await mcp.refuses("create_task", title="B", description="", depends_on=["nothing"])

        for task, message, status in (("a", " ", 422), ("nothing", "Hurry", 404)):
            said = await refusal(python.tasks.steer(task, message))
            assert said in (await cli("steer", task, message, expect=2)).err
            assert said == (await rest.post(f"/tasks/{task}/steer", {"message": message}, status))["detail"]
            assert said in await mcp.refuses("steer", task_id=task, message=message)

        for lease, words in ((None, "no worker has a claim"), ("stale", "expired or ended")):
            said = await refusal(python.claims.complete("a", lease))
            assert words in said
            assert said == (await rest.post("/tasks/a/complete", {"lease": lease}, 409))["detail"]
            assert said in await mcp.refuses("complete", task_id="a", result_summary="", lease=lease)

        assert [it.id for it in (await python.status()).tasks] == ["a"]


async def test_a_summary_with_no_change_uses_up_an_attempt_from_each(scratch):
    scratch.init(max_retries=0)
    async with front_ends(scratch) as (python, _, rest, mcp):
        for name in await python.tasks.add(*(Task(id=it, title=it) for it in "abc")):
            await python.claims.claim(name, "worker")

        await python.claims.complete("a", None, summary="Done")
        await rest.post("/tasks/b/complete", {"result_summary": "Done"})
        answer = await mcp("complete", task_id="c", result_summary="Done")

        assert answer["status"] == "failed" and "changed nothing" in answer["reason"]
        assert {(it.status, it.reason) for it in (await python.status()).tasks} == {
            ("failed", answer["reason"])
        }


async def test_each_finds_a_task_of_an_earlier_run_and_lets_a_new_one_wait_for_it(scratch):
    scratch.init(gate="true")
    scratch.task("old", "say Hello; touch old")
    first = scratch.run().report["run_id"]
    async with front_ends(scratch) as (python, cli, rest, mcp):
        commit = (await python.history.task("old")).commit
        assert commit == scratch.sh("git rev-parse HEAD")
        for found in (await rest.get("/tasks/old"), await mcp("task_capsule", task_id="old")):
            assert (found["run_id"], found["commit"]) == (first, commit)
        assert "Hello" in (await cli("logs", "old")).out and "Hello" in str(await rest.get("/tasks/old/logs"))
        assert (await cli("diff", "old")).out == await rest.get("/tasks/old/diff") != ""
        assert "tests" in [it["gate"] for it in await rest.get("/tasks/old/gates")]
        await rest.get("/tasks/never", 404)

        body = {"title": "Next", "description": "", "depends_on": ["old"]}
        assert (await cli("add-task", "Next", "--depends-on", "old", "--json")).report["id"] == "next"
        assert (await mcp("create_task", **body))["task_id"] == "next-2"
        sent = await rest.post("/tasks", body | {"task_type": "fix"}, 201)
        assert (sent["id"], sent["status"]) == ("next-3", "open") and "task_type" in sent["warnings"][0]
        assert (await cli("add-task", "Next", "--json")).report["id"] == "next-4"


async def test_an_extensions_routes_need_a_token_and_a_role(scratch, monkeypatch):
    class Named(Extension):
        async def routes(self, service):
            router = APIRouter()
            for method in ("GET", "POST"):
                router.add_api_route("/name", lambda: service.orchestrator.root.name, methods=[method])
            return [router]

    monkeypatch.setitem(installed().extensions, "named", Named())
    scratch.init()
    async with served(scratch, cli="outside") as rest:
        await rest.add("a")
        viewer, agent = await rest.token("viewer"), await rest.token("agent", task="a")

        assert await rest.get("/name", headers=viewer) == await rest.post("/name") == "repo"
        await rest.get("/name", 401, headers={"Authorization": ""})
        await rest.get("/name", 403, headers=agent)
        await rest.post("/name", None, 403, headers=viewer)
