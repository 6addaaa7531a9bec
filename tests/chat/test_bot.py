"""The core, with a service in memory. tests/real/test_chat.py has the real command and the SDKs."""

import json
from contextlib import asynccontextmanager

import anyio
import pytest

from bernstein import Orchestrator
from bernstein.extras.chat.bot import Bot
from bernstein.extras.chat.outbox import PAGE, pages
from bernstein.extras.chat.service import Delivery, Rejected
from bernstein.extras.chat.settings import Channel
from bernstein.extras.chat.store import Incoming, Store
from bernstein.redaction import Redactor

TOKEN = "made-up-chat-token"


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Room:
    pace, prefix = 0.01, "/"

    def __init__(self):
        self.messages, self.threads, self.hear = {}, {}, None

    async def sign_in(self):
        pass

    async def listen(self, hear, connected):
        self.hear = hear
        await anyio.sleep_forever()

    async def missed(self, since, threads):
        return []

    async def post(self, message, thread):
        id = str(len(self.threads))
        self.messages[id], self.threads[id] = message, thread
        return id

    async def edit(self, id, message):
        if id not in self.messages:
            raise Rejected("It was deleted.")
        self.messages[id] = message

    def titled(self, words):
        return [id for id, it in self.messages.items() if words in it.title]

    async def shows(self, words, count=1):
        await until(lambda: len(self.titled(words)) >= count)
        return self.messages[self.titled(words)[-1]]


async def until(holds):
    with anyio.fail_after(60):
        while not holds():
            await anyio.sleep(0.02)


@asynccontextmanager
async def running_bot(scratch, room):
    settings, redact, room.hear = Channel(channel="C", users=("ann",)), Redactor({"TOKEN": TOKEN}), None
    async with (
        Orchestrator(scratch.repo, environment=scratch.env) as orchestrator,
        anyio.create_task_group() as group,
    ):
        group.start_soon(Bot(orchestrator, "test", settings, room, redact, print).run)
        await until(lambda: room.hear)
        yield
        store = scratch.repo / ".sdd/chat/test.json"
        await until(
            lambda: not json.loads(text := store.read_text())["inbox"] and '"is_current":false' not in text
        )
        group.cancel_scope.cancel()


@pytest.mark.anyio
async def test_a_run_from_the_terminal_is_followed_and_answered_once(scratch):
    scratch.init(approvals={"landings": True})
    scratch.task("a", "[ $START = 1 ] && finish 'BERNSTEIN:QUESTION Tabs?' || echo $START >a")
    scratch.run(expect=3)
    room, answer = Room(), Delivery("1", "ann", "C", "", f"answer a Spaces, and {TOKEN}")

    async with running_bot(scratch, room):
        assert "Tabs?" in (await room.shows("An agent asks")).body
        for delivery in (
            Delivery("2", "eve", "C", "", "stop"),
            Delivery("3", "ann", "D", "", "stop"),
            answer,
            answer,
        ):
            await room.hear(delivery)
        first = await room.shows("waits for you")
        assert room.threads[room.titled("waits for you")[0]] == room.titled("Run ")[0]
        await room.hear(Delivery("4", "ann", "C", "", f"reject {first.card[:8]} Once more"))
        assert "Rejected by test:ann" in (await room.shows(": rejected")).body
        second = await room.shows("waits for you")
        await room.hear(Delivery("5", "ann", "C", "", first.buttons["Approve"]))
        await room.hear(Delivery("6", "ann", "C", "", "approve a"))
        assert "No card with that id" in (await room.shows("did not work", 2)).body

    # As a bot leaves it that is killed just after it has acted, and before it could act.
    store = Store(scratch.repo, "test", "C")
    store.state.inbox.append(Incoming(Delivery("1", "ann", "C", "", "answer a Spaces, and [REDACTED]"), 0))
    store.state.inbox.append(Incoming(Delivery("7", "ann", "C", "", second.buttons["Approve"]), 0))
    await store.save()
    del room.messages[room.titled("Run ")[0]]
    async with running_bot(scratch, room):
        await room.hear(answer)
        await room.shows(": succeeded")
        assert "1 of 1 task landed" in (await room.shows("Recap", 2)).body

    assert scratch.landed() == ["a"] and len(room.titled("takes commands")) == 1
    assert [it["data"]["message"] for it in scratch.records("task.steered")] == ["Spaces, and [REDACTED]"]
    answers = [(it["data"]["card"], it["data"]["by"]) for it in scratch.records("approval.answered")]
    assert answers == [(first.card, "test:ann"), (second.card, "test:ann")]
    assert not any(it.card for it in room.messages.values()) and not room.titled("Stopping")


@pytest.mark.anyio
async def test_a_goal_is_sent_once_and_its_run_outlives_the_bot(scratch):
    scratch.init()
    scratch.script("plan", "wait_for go")
    room, goal = Room(), Delivery("1", "ann", "C", "", "goal Greet")
    async with running_bot(scratch, room):
        await room.hear(goal)
        await room.shows("Goal accepted")
    store = Store(scratch.repo, "test", "C")
    store.state.inbox.append(Incoming(goal, 0))
    await store.save()
    async with running_bot(scratch, room):
        await room.shows("Goal accepted", 2)
        await until(
            lambda: (it := room.titled(": running")) and room.messages[it[0]].body == "Planning: Greet"
        )
        await room.hear(Delivery("2", "ann", "C", "", "stop"))
        await room.shows("Stopping")
        scratch.go()
        assert "test:ann stopped it" in (await room.shows(": stopped")).body
    assert len(scratch.records("goal.accepted")) == 1


@pytest.mark.anyio
async def test_an_answer_to_an_earlier_runs_task_is_given_once(scratch):
    scratch.init()
    scratch.task("a", "[ $START = 1 ] && finish 'BERNSTEIN:QUESTION Tabs?' || { wait_for go; touch a; }")
    scratch.run(expect=3)
    scratch.steps.clear()
    scratch.task("b", "touch b")
    scratch.run()
    room, answer = Room(), Delivery("1", "ann", "C", "", "answer a Spaces")
    async with running_bot(scratch, room):
        await room.hear(answer)
        await room.shows("Answer recorded")
    store = Store(scratch.repo, "test", "C")
    store.state.inbox.append(Incoming(answer, 0))
    await store.save()
    async with running_bot(scratch, room):
        await room.shows("Answer recorded", 2)
        scratch.go()
        await until(lambda: scratch.reached("a", "closed"))
    assert "Spaces" in scratch.prompt("a", 2) and not scratch.records("task.steered")


def test_pages_lose_nothing_and_fit():
    text = "short\n" + "😀`x" * 2000 + "\n" + "line\n" * 900
    assert "".join(pages(text)).replace("\n", "") == text.replace("\n", "")
    assert all(len(it.encode("utf-16-le")) // 2 + it.count("`") <= PAGE for it in pages(text))


def test_it_does_not_start_without_users_and_a_token(scratch):
    scratch.init()
    for chat, said in [
        ({}, "No channel is set"),
        ({"telegram": {"channel": -100}}, "chat.telegram.users is empty"),
        ({"telegram": {"channel": -100, "users": ["@ann"]}}, "'@ann' is not an id"),
        ({"telegram": {"channel": -100, "users": [42]}}, "BERNSTEIN_TELEGRAM_TOKEN is not set"),
        (False, "No channel is set"),
        ({"irc": {"channel": "a"}}, "No channel is set"),
    ]:
        scratch.write({"bernstein.yaml": json.dumps({"chat": chat})})
        assert said in scratch.cli("chat", expect=2).err
    scratch.write({"bernstein.yaml": "chat: {telegram: {channel: -100, users: [42]}}"})
    scratch.env |= {"BERNSTEIN_TELEGRAM_TOKEN": TOKEN, "BERNSTEIN_TELEGRAM_URL": "http://127.0.0.1:port"}
    assert "the port of this address is not valid" in scratch.cli("chat", expect=2).err
