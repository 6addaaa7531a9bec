"""The official SDK's client, against real runs."""

import re
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from bernstein import Orchestrator
from bernstein.extras.mcp.commands import is_in_session
from bernstein.extras.mcp.knowledge import session_server
from bernstein.extras.mcp.tools import user_server
from bernstein.extras.server.tokens import Grant, Tokens

pytestmark = pytest.mark.anyio
PLAN = r"```yaml\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"
CORE = {"bernstein_run", "bernstein_status", "bernstein_run_status"}
FOR_AGENTS = {"load_skill", "publish_fact", "lookup_facts"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Tools:
    def __init__(self, client):
        self.client = client

    async def names(self):
        return {tool.name for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool if tool in FOR_AGENTS else f"bernstein_{tool}", arguments)
        assert not result.is_error, result.content
        return result.content[0].text if tool in FOR_AGENTS else result.structured_content

    async def refuses(self, tool, /, **arguments):
        result = await self.client.call_tool(tool if tool in FOR_AGENTS else f"bernstein_{tool}", arguments)
        assert result.is_error, result.content
        return result.content[0].text

    async def settled(self, sent):
        return await self("run_status", run_id=sent["run_id"], wait_seconds=90)


@asynccontextmanager
async def over_stdio(scratch, *flags, cwd=None, **variables):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "bernstein", "mcp", *flags],
        env=scratch.env | variables,
        cwd=cwd or scratch.repo,
    )
    async with Client(command) as client:
        yield Tools(client)


@asynccontextmanager
async def in_process(scratch, tier="all"):
    async with (
        Orchestrator(scratch.repo, environment=scratch.env) as orchestrator,
        Client(user_server(orchestrator, tier)) as client,
    ):
        yield Tools(client), orchestrator


async def test_a_goal_sent_over_stdio_outlives_its_client_and_lands_once_approved(scratch):
    scratch.init(gate="true", approvals={"landing_paths": ["b"]})
    scratch.script("plan", f"wait_for go; finish '{PLAN}'")
    scratch.script("a", "touch a")
    scratch.script("b", "touch b")

    async with over_stdio(scratch, "serve", "--dir", str(scratch.repo), cwd=scratch.here) as tools:
        assert await tools.names() > CORE | FOR_AGENTS and "bernstein_scenario" not in await tools.names()
        assert (await tools("status"))["state"] == "idle"
        sent = await tools("run", goal="Two files", plan=True)
        assert (sent["state"], sent["done"]) == ("planning", False)
    scratch.go()

    async with in_process(scratch) as (tools, _):
        (card,) = (await tools.settled(sent))["approvals"]
        assert scratch.landed() == ["a"] and card["task"] == "b"
        await tools("approve", task_id=card["id"])
        done = await tools.settled(sent)
        assert (done["state"], done["counts"]) == ("succeeded", {"closed": 2})
        assert scratch.landed() == ["a", "b"]
        assert scratch.records("approval.answered")[0]["data"]["by"] == "mcp"
        capsule = await tools("task_capsule", task_id="b", verify=True)
        assert {"tests": "passed"}.items() <= {it["gate"]: it["status"] for it in capsule["gates"]}.items()
        lineage = await tools("verify_lineage", artefact_path="b")
        assert lineage["ok"] and "b" in [it["name"] for it in lineage["sources"]]


async def test_the_night_is_summed_up_and_a_landed_task_is_followed_up(scratch):
    scratch.init()
    scratch.task("a", "touch a; finish 'Caveat: it is empty.'")
    scratch.script("a-follow-up", "echo full > a")
    night = scratch.run().report["run_id"]
    async with in_process(scratch) as (tools, _):
        sent = await tools("follow_up", task_id="a", text="Fill it.")
        assert (await tools.settled(sent))["state"] == "succeeded"
        recap = await tools("recap", run_id=night)
    (need,) = recap["needs_you"]
    assert need["text"] == "it is empty." and [it["id"] for it in recap["landed"]] == ["a"]
    assert need["actions"][0]["command"] == f"bernstein diff a --run {night}"
    assert scratch.landed() == ["a", "a-follow-up"]


async def test_over_http_a_token_and_its_role_are_needed_and_an_answer_resumes_the_run(scratch):
    scratch.init()
    scratch.script("paint-it", "((START > 1)) && touch painted || finish 'BERNSTEIN:QUESTION Which colour?'")
    server, said = scratch.launch("mcp", "--port", "0"), scratch.here / "logs/0.out"
    scratch.until(lambda: "Serving" in said.read_text() or server.process.poll())
    url, tokens = re.search(r"http://\S+", said.read_text())[0], Tokens(scratch.repo, {})

    @asynccontextmanager
    async def using(token):
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=90
            ) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            yield Tools(client)

    async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
        admin = {"Authorization": f"Bearer {tokens.master()}"}
        assert (await http.post(url, json={})).status_code == 401
        for header in ({"Origin": "http://page.test"}, {"Host": "page.test"}):
            assert (await http.post(url, json={}, headers=admin | header)).status_code == 403
    async with using(tokens.issue(Grant("watcher", "viewer"))[0]) as tools:
        assert (await tools("status"))["state"] == "idle"
        assert "needs the role operator" in await tools.refuses("run", goal="Anything")
    async with using(tokens.issue(Grant("ci", "operator"))[0]) as tools:
        assert "needs the role admin" in await tools.refuses("shutdown_orchestrator")
        sent = await tools("run", goal="Paint it", role="frontend")
        asked = await tools.settled(sent)
        assert asked["needs_answer"] and "Which colour?" in asked["tasks"][0]["reason"]
        scratch.until(lambda: scratch.records("run.ended"))
        await tools("steer", task_id=sent["task_id"], message="Teal")
        assert (await tools.settled(sent))["state"] == "succeeded"

    assert "painted" in scratch.files() and "Teal" in scratch.prompt("paint-it", 2)
    assert scratch.starts("paint-it")[0].role == "frontend"
    server.process.terminate()
    server.finish()


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_worker_claims_a_task_and_its_change_is_gated_like_any_other(scratch):
    scenario = "name: Tidy\nsteps:\n- {id: sweep, title: Sweep, cli: outside}\n"
    files = {
        ".bernstein/scenarios/tidy.yaml": scenario,
        ".bernstein/scenarios/dear.yaml": f"budget: 9\n{scenario}",
    }
    scratch.init(files, gate="! grep -q bad note")
    patch = "--- /dev/null\n+++ b/note\n@@ -0,0 +1 @@\n+{}\n".format

    async with in_process(scratch) as (tools, orchestrator):
        run = await orchestrator.open()
        assert (await tools("subscribe", role="any", timeout_seconds=0))["tasks"] == []
        assert await tools("claim", claimer_id="w") == {"granted": False}
        sent = await tools("create_task", title="Note", description="Write it", role="docs", cli="outside")
        for text in ("bad", "good"):
            assert [
                it["id"] for it in (await tools("subscribe", role="docs", timeout_seconds=90))["tasks"]
            ] == ["note"]
            lease = await tools("claim", claimer_id="w", role="docs")
            assert (lease["failure"] or {}).get("kind") == {"good": "gate_failed"}.get(text)
            await tools(
                "complete", task_id="note", result_summary="Done", patch=patch(text), lease=lease["lease"]
            )
        assert (await tools.settled(sent))["state"] == "succeeded"
        assert scratch.sh("git show HEAD:note") == "good"

        await tools("post_message", task_id="note", body="It is short.", sender="w")
        table = {"task_id": "note", "key": "sizes", "artifact_type": "table", "poster": "w", "columns": ["n"]}
        await tools("post_artifact", **table, rows=[[1]])
        assert "one cell for each" in await tools.refuses("post_artifact", **table, rows=[[1, 2]])
        assert [it["kind"] for it in (await tools("task_capsule", task_id="note"))["posts"]] == [
            "finding",
            "artifact",
        ]
        await tools("publish_fact", text="Notes are short.", tags=["Notes"])
        assert "Notes are short." in await tools("lookup_facts", tags=["notes"])

        assert [it["id"] for it in (await tools("scenario"))["scenarios"]] == ["dear", "tidy"]
        assert "sets `budget`" in await tools.refuses("scenario", action="run", scenario_id="dear")
        handle = (await tools("scenario", action="run", scenario_id="tidy", context="Indoors"))[
            "orchestration_id"
        ]
        assert (await tools("task_capsule", task_id="sweep"))["spec"]["description"] == "Indoors"
        await tools("cancel", task_id=handle)
        assert (await tools("scenario", action="status", orchestration_id=handle))["state"] == "cancelled"
        assert "`action: run`" in await tools.refuses("scenario", scenario_id="tidy")
        assert [it["id"] for it in (await tools("status", status="closed"))["tasks"]] == ["note"]
        await tools("shutdown_orchestrator")
        assert (await run.wait()).state == "stopped"


async def test_an_artifact_reaches_the_next_agent_of_its_task(scratch):
    scratch.init()
    scratch.task("a", "wait_for go; touch a")
    scratch.task("b", "touch b", after=["a"])
    running = scratch.start()
    scratch.until(lambda: scratch.starts("a"))

    async with in_process(scratch) as (tools, _):
        report = {"key": "sizes", "artifact_type": "report", "poster": "w", "body": "Rows are 9 kB. " * 4000}
        await tools("post_artifact", task_id="b", **report)
    scratch.go()
    running.finish()

    assert "posted by w; first-party" in scratch.prompt("b")
    assert 0 < scratch.prompt("b").count("Rows are 9 kB.") < 150
    author = next(it["data"] for it in scratch.records("agent.started") if it["data"]["task"] == "b")
    assert author["inputs"][-1]["kind"] == "post"


async def test_bad_calls_say_why_and_start_nothing(scratch):
    pack = ".bernstein/skills/House"
    scratch.init(
        {f"{pack}/SKILL.md": "---\ndescription: Ours\n---\nTabs.", f"{pack}/references/more.md": "More."}
    )
    async with in_process(scratch, "core") as (tools, _):
        assert await tools.names() == CORE
        assert "Unknown tool" in await tools.refuses("approve", task_id="a")
    async with in_process(scratch) as (tools, _):
        for why, tool, arguments in [
            ("empty", "run", {"goal": " "}),
            ("no argument 'gaol'", "run", {"goal": "x", "gaol": "x"}),
            ("priority", "run", {"goal": "x", "priority": 9}),
            ("give only `goal`", "run", {"goal": "x", "plan": True, "role": "qa"}),
            ("not in a live run", "create_task", {"title": "x", "description": "", "depends_on": ["y"]}),
            ("no run in this repository", "run_status", {"run_id": "x"}),
            ("alone", "run_status", {"run_id": "x", "workdir": str(scratch.here)}),
            ("There are: ", "load_skill", {"name": "nothing"}),
            ("It has: more.md", "load_skill", {"name": "house", "reference": "../SKILL.md"}),
        ]:
            assert why in await tools.refuses(tool, **arguments)
        assert "house: Ours" in await tools("load_skill") and "backend: " in await tools("load_skill")
        assert await tools("load_skill", name="house") == "Tabs."
        assert await tools("load_skill", name="house", reference="more.md") == "More."
    assert not scratch.records()


async def test_inside_a_session_it_serves_only_skills_and_facts(scratch, monkeypatch):
    scratch.init()
    scratch.task(
        "a", "echo $BERNSTEIN_SIGNAL_DIR >$HERE/signals; pwd >$HERE/place; touch $HERE/in a; wait_for go"
    )
    running = scratch.start()
    scratch.until_exists("in")
    signals, place = ((scratch.here / name).read_text().strip() for name in ("signals", "place"))

    async with over_stdio(scratch, "--mcp-tier", "all", BERNSTEIN_SIGNAL_DIR=signals) as tools:
        assert await tools.names() == FOR_AGENTS
        assert "Unknown tool" in await tools.refuses("approve", task_id="a")
        await tools("publish_fact", text="The port is 80.", tags=["net"])
        assert "from a" in await tools("lookup_facts")
        assert await tools("load_skill", name="qa")
    monkeypatch.chdir(place)  # As under a CLI that passes no variable on.
    assert is_in_session()
    async with Client(session_server(None)) as client:
        assert "BERNSTEIN_SIGNAL_DIR" in await Tools(client).refuses("lookup_facts")
    scratch.go()
    running.finish()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_below_the_top_tier_only_a_person_approves(scratch, mode):
    scratch.init()
    scratch.task("held", "touch held", approval_required=True)
    running = scratch.start()
    scratch.until(lambda: scratch.records("approval.requested"))
    asked = []
    answers = [
        ElicitResult(action="decline"),
        ElicitResult(action="accept", content={}),
        ElicitResult(action="accept", content={"approve": False}),
        ElicitResult(action="accept", content={"approve": True}),
    ]

    async def person(context, question):
        asked.append(question.message)
        return answers.pop(0)

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        async with Client(user_server(orchestrator), mode=mode) as client:
            assert "`bernstein approve " in await Tools(client).refuses("approve", task_id="held")
            await Tools(client).refuses("approve", task_id="held", answer={"approve": True})
        async with Client(user_server(orchestrator), mode=mode, elicitation_callback=person) as client:
            for _ in range(3):
                await Tools(client).refuses("approve", task_id="held")
            assert not scratch.records("approval.answered")
            await Tools(client)("approve", task_id="held")
    running.finish()
    assert len(asked) == 4 and 'Land "Do held"' in asked[0] and scratch.landed() == ["held"]
