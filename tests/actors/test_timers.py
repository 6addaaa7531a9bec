import anyio
import pytest

from bernstein_actors import Ref
from tests.actors.puppet import Puppet, hang, running

pytestmark = pytest.mark.trio


async def heard(*messages, until):
    log = []
    async with running(Ref("a"), lambda: Puppet(log)) as life:
        for message in messages:
            await life.ref.tell(message)
        await anyio.sleep(until)
    return log


async def test_a_key_replaces_or_cancels_a_timer(autojump_clock):
    def arrange(actor):
        actor.send_after(1, "replaced", key="k")
        actor.send_after(5, "second", key="k")
        actor.send_after(2, "cancelled", key="c")
        actor.cancel_timer("c")
        actor.cancel_timer("unknown")
        actor.send_after(3, "first")
        actor.send_after(11, "too late")

    assert await heard(arrange, until=10) == ["first", "second"]


async def test_a_cancelled_timer_is_not_heard_even_if_already_queued(autojump_clock):
    async def arrange(actor):
        actor.send_after(1, "stale", key="k")
        await anyio.sleep(2)
        actor.cancel_timer("k")

    assert await heard(arrange, until=10) == []


async def test_ticks_repeat_but_do_not_pile_up(autojump_clock):
    def arrange(actor):
        actor.send_every(1, "tick")

    assert await heard(arrange, until=3.5) == ["tick"] * 3
    assert await heard(arrange, lambda _: anyio.sleep(100.2), until=101.5) == ["tick"] * 2


async def test_timers_die_with_the_incarnation(autojump_clock):
    ref, log = Ref("a"), []
    async with running(ref, lambda: Puppet(log)):
        await ref.tell(lambda actor: (actor.send_every(1, "queued"), actor.send_after(9, "pending")))
        await ref.tell(hang)
        await anyio.sleep(5)
    async with running(ref, lambda: Puppet(log)):
        await anyio.sleep(100)
    assert log == []
