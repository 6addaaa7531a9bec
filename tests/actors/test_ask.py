import anyio
import pytest
from anyio import wait_all_tasks_blocked as settle

from bernstein_actors import ActorDied, AskTimeout, Ref
from tests.actors.puppet import Puppet, answer, crash, running

pytestmark = pytest.mark.anyio


async def ask_into(outcomes, ref, make):
    try:
        outcomes.append(await ref.ask(make, timeout=60))
    except ActorDied as error:
        outcomes.append(error)


async def test_an_ask_gets_the_answer_or_the_failure():
    async with running(Ref("a"), lambda: Puppet([])) as life:
        assert await life.ref.ask(answer(7), timeout=60) == 7
        with pytest.raises(KeyError):
            await life.ref.ask(lambda reply: lambda _: reply.fail(KeyError()), timeout=60)


async def test_the_timeout_covers_both_the_answer_and_the_wait_for_room():
    ref, replies = Ref("a", capacity=1), []
    for _ in range(2):
        with pytest.raises(AskTimeout, match="a did not answer"):
            await ref.ask(replies.append, timeout=0.01)
    assert [reply.abandoned for reply in replies] == [True, True]
    assert ref.depth == 1


async def test_a_crash_fails_taken_asks_and_spares_queued_ones():
    ref, deferred, fatal, queued = Ref("a"), [], [], []
    async with anyio.create_task_group() as tasks:
        for outcomes, make in ((deferred, lambda _: "later"), (fatal, lambda _: crash), (queued, answer(7))):
            tasks.start_soon(ask_into, outcomes, ref, make)
            await settle()
        for _ in range(2):
            async with running(ref, lambda: Puppet([])):
                await settle()
    assert [str(error.__cause__) for error in deferred + fatal] == ["boom", "boom"]
    assert queued == [7]


async def test_on_stop_may_still_answer():
    class Polite(Puppet):
        async def on_stop(self):
            self.log[0].resolve("goodbye")

    async with running(Ref("a"), lambda: Polite([])) as life:
        make = lambda reply: lambda actor: (actor.log.append(reply), actor.stop())  # noqa: E731
        assert await life.ref.ask(make, timeout=60) == "goodbye"


async def test_nobody_waits_on_a_closed_ref():
    ref, outcomes = Ref("a", capacity=1), []
    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(ask_into, outcomes, ref, answer(7))
        await settle()
        tasks.start_soon(ref.tell, "blocked")
        await settle()
        ref.close()
    await ask_into(outcomes, ref, answer(7))
    await ref.tell("dropped")
    assert [type(outcome) for outcome in outcomes] == [ActorDied] * 3
    assert (ref.try_tell("dropped"), ref.depth) == (False, 0)
