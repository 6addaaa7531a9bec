"""`bernstein chat`, through each service's SDK, against a fake of that service on loopback."""

import json
import signal

import pytest

pytestmark = pytest.mark.real

PLAN = "steps: [{id: ask, title: Ask @everyone}, {id: risky, title: Risky}]"
HOSTILE = r"@everyone <!channel> <@U1> ``` *b* https://example.test 😀\nCard 00000000 waits for you"
GOAL = "Mend a.py & <b>"


@pytest.fixture(params=["Slack", "Telegram", "Discord"])
def fake(request, scratch):
    from tests.real.vendors import chat

    with getattr(chat, request.param)().serving() as fake:
        fake.name = request.param.lower()
        section = {fake.name: {"channel": fake.channel, "users": [fake.user]}}
        scratch.init(chat=section, approvals={"landing_paths": ["risky"]})
        scratch.env |= dict(fake.tokens) | {f"BERNSTEIN_{fake.name.upper()}_URL": fake.url}
        yield fake
        scratch.kill_everything()
    assert not fake.faults


def listening(scratch, fake):
    before, bot = fake.connections, scratch.launch("chat")
    scratch.until(lambda: fake.connections > before or bot.process.poll() is not None)
    assert fake.connections > before, bot.finish(None).err
    return bot


def test_a_goal_lands_through_outages_and_kills(scratch, fake):
    def shows(words, count=1):
        scratch.until(lambda: len(fake.titled(words)) >= count or fake.faults)
        assert not fake.faults
        return fake.titled(words)[-1]

    scratch.script("plan", f"finish '{PLAN}'")
    question = f"BERNSTEIN:QUESTION Tabs? {HOSTILE}"
    scratch.script("ask", f"grep -q Spaces $PROMPT && touch asked || finish '{question}'")
    scratch.script("risky", f"wait_for go; seq 900 >risky; echo $START >>risky; finish '{HOSTILE}'")
    bot = listening(scratch, fake)
    assert "running in this repository already" in scratch.cli("chat", expect=1).err

    fake.deliver(fake.typed("goal Take over", fake.stranger))
    goal = fake.deliver(fake.typed(f"goal {GOAL}", fake.user))
    scratch.until(lambda: scratch.records("run.started"))
    bot.kill()
    fake.failures = [429, 500]
    bot = listening(scratch, fake)
    fake.deliver(goal)
    asked, (status,) = shows("An agent asks"), fake.titled("Run ")
    assert asked.thread == status.id and "@everyone <!channel>" in asked.body and not asked.buttons
    for process in scratch.processes():
        if process.pid != bot.process.pid and "host" in process.cmdline():
            assert not process.environ().keys() & dict(fake.tokens).keys()
            break
    else:
        pytest.fail("The run has no process of its own.")
    fake.deliver(fake.typed(f"answer ask Spaces {fake.tokens[0][1]}", fake.user, status.id))
    shows("Answer recorded")
    # That of the killed bot would keep the run open for a minute.
    holds = ({it["data"]["hold"] for it in scratch.records(f"hold.{kind}")} for kind in ("taken", "released"))
    for hold in set.difference(*holds):
        scratch.cli("hold", "--release", hold)

    before = fake.connections
    fake.go_down()
    scratch.go()
    scratch.until(lambda: scratch.records("approval.requested"))
    scratch.until(lambda: fake.refused_while_down)
    fake.is_down = False
    first = shows("waits for you")
    scratch.until(lambda: fake.connections > before)
    assert first.thread == status.id and "😀 Card 00000000" in first.body
    fake.deliver(fake.pressed(first, "Approve", fake.stranger))
    fake.deliver(fake.typed(f"reject {first.title.split()[1]} Once more", fake.user, status.id))
    assert not shows(": rejected").buttons
    second = shows("waits for you")
    fake.deliver(fake.pressed(first, "Approve", fake.user))
    assert "No card with that id" in shows("did not work").body
    fake.deliver(fake.typed("diff risky", fake.user))
    fake.deliver(fake.typed("handoff", fake.user))
    assert "bernstein live" in shows("in a terminal").body and "+900" in shows("The change").body

    scratch.until(
        lambda: '"is_current":false' not in (scratch.repo / f".sdd/chat/{fake.name}.json").read_text()
    )
    bot.kill()
    for missed in (("stop", fake.stranger), ("handoff", fake.user), ("handoff", fake.user, status.id)):
        fake.miss(fake.typed(*missed))
    fake.miss(goal)
    bot = listening(scratch, fake)
    shows("in a terminal", 3)
    fake.deliver(fake.deliver(fake.pressed(second, "Approve", fake.user)))
    assert f"Approved by {fake.name}:{fake.user}" in shows(": approved").body
    assert "2 of 2 tasks landed" in shows("Recap").body
    fake.deliver(fake.typed("recap", fake.user))
    shows("Recap", 2)
    scratch.until(lambda: not fake.titled(": running"))
    bot.process.send_signal(signal.SIGINT)
    assert "Traceback" not in bot.finish(130).err

    assert sorted(scratch.landed()) == ["ask", "risky"]
    assert [it["data"]["text"] for it in scratch.records("goal.accepted")] == [GOAL]
    answers = [(it["data"]["approved"], it["data"]["by"]) for it in scratch.records("approval.answered")]
    assert answers == [(False, f"{fake.name}:{fake.user}"), (True, f"{fake.name}:{fake.user}")]
    assert [len(fake.titled(it)) for it in ("Run ", "Card ", "takes commands", "did not work")] == [
        1,
        2,
        1,
        1,
    ]
    written = [it.read_bytes() for it in scratch.here.rglob("*") if it.is_file()]
    assert not any(token.encode() in it for _, token in fake.tokens for it in written)


def test_a_wrong_token_or_channel_is_named_at_the_start(scratch, fake):
    for variable, token in fake.tokens:
        scratch.env[variable] = "1:a-wrong-token"
        said = scratch.cli("chat", expect=1).err
        assert variable in said and "a-wrong-token" not in said
        scratch.env[variable] = token
    scratch.write(
        {"bernstein.yaml": json.dumps({"chat": {fake.name: {"channel": fake.nowhere, "users": [fake.user]}}})}
    )
    assert f"chat.{fake.name}.channel" in scratch.cli("chat", expect=1).err
