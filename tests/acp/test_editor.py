"""An editor, made of the official SDK's client, against the real command and real runs."""

import asyncio
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

pytestmark = pytest.mark.anyio
PLAN = r"```yaml\nsteps:\n- {id: a, title: First <b>}\n- {id: b, title: Second, depends_on: [a]}\n```"


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Editor:
    def __init__(self):
        self.updates, self.cards, self.answers = [], [], asyncio.Queue()

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, **_):
        self.cards.append("".join(it.content.text for it in tool_call.content))
        outcome = schema.AllowedOutcome(option_id=await self.answers.get())
        return schema.RequestPermissionResponse(outcome=outcome)

    def send(self, text):
        prompt = [schema.TextContentBlock(text=text)]
        return asyncio.ensure_future(self.agent.prompt(session_id=self.session, prompt=prompt))

    def last(self, kind):
        return [it for it in self.updates if isinstance(it, kind)][-1]

    @property
    def said(self):
        return self.last(schema.AgentMessageChunk).content.text


@asynccontextmanager
async def opened(scratch):
    editor, command = Editor(), (sys.executable, "-P", "-m", "bernstein", "acp")
    async with acp.spawn_agent_process(editor, *command, env=scratch.env, cwd=scratch.here) as (
        agent,
        process,
    ):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        editor.agent, editor.process = agent, process
        editor.session = (await agent.new_session(cwd=str(scratch.repo), mcp_servers=[])).session_id
        yield editor


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_goals_are_followed_approved_and_cancelled_and_a_run_outlives_its_editor(scratch):
    scratch.init(approvals={"landing_paths": ["b", "it"]})
    scratch.script("plan", f"finish '{PLAN}'")
    scratch.script("a", "touch a")
    scratch.script("b", "echo '``` hello' >b")
    scratch.script("dawdle", "touch $HERE/dawdling; sleep 100")
    scratch.script("write-it", "touch it")

    async with opened(scratch) as editor:
        with pytest.raises(acp.RequestError, match="git repository"):
            await editor.agent.new_session(cwd=str(scratch.here / "home"), mcp_servers=[])
        await editor.send(" ")
        assert "The goal is empty" in editor.said

        editor.answers.put_nowait("approve")
        assert (await editor.send("Two files")).stop_reason == "end_turn"
        assert scratch.landed() == ["a", "b"] and "2 of 2 tasks landed on main" in editor.said
        (card,) = editor.cards
        assert "Second" in card and "````\ndiff" in card and "+``` hello" in card
        entries = [(it.content, it.status) for it in editor.last(schema.AgentPlanUpdate).entries]
        assert entries == [(r"First \<b\>", "completed"), ("Second", "completed")]
        assert "landed as" in editor.last(schema.ToolCallProgress).content[0].content.text
        assert "task" in [it.name for it in editor.last(schema.AvailableCommandsUpdate).available_commands]

        turn = editor.send("/task Dawdle")
        await until((scratch.here / "dawdling").exists)
        await editor.agent.cancel(session_id=editor.session)
        assert (await turn).stop_reason == "cancelled"
        await until(lambda: scratch.reached("dawdle", "cancelled"))

        turn = editor.send("/task Write it")
        await until(lambda: len(editor.cards) == 2)
        editor.process.kill()
        with pytest.raises(ConnectionError):
            await turn

    async with opened(scratch) as editor:
        editor.answers.put_nowait("reject")
        await editor.send("/follow")
        assert "write-it: failed" in editor.said and "dead-letter retry" in editor.said
    assert "it" not in scratch.files() and scratch.records("approval.answered")[0]["data"]["by"] == "acp"
