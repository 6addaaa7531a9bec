import anyio
import pytest
from anyio import wait_all_tasks_blocked as settle

from bernstein_mailbox import Mailbox, Reply
from bernstein_mailbox.mailbox import YIELD_EVERY


def test_it_fills_outside_a_loop_and_serves_the_control_lane_first():
    box = Mailbox(2)
    assert [box.try_put(n) for n in (1, 2, 3)] == [True, True, False]
    box.force_put(4)
    for urgent in "abc":
        box.put_urgent(urgent)
    assert [box.take() for _ in range(len(box))] == ["a", "b", "c", 1, 2, 4]


def test_capacity_must_be_positive():
    with pytest.raises(ValueError, match="capacity"):
        Mailbox(0)


@pytest.mark.anyio
async def test_blocked_senders_get_in_by_order_of_arrival():
    box = Mailbox(1)
    async with anyio.create_task_group() as tasks:
        for n in range(4):
            tasks.start_soon(box.put, n)
            await settle()
        assert len(box) == 1
        assert await box.get() == 0
        assert not box.try_put("newcomer")
        assert [await box.get() for _ in range(3)] == [1, 2, 3]


@pytest.mark.anyio
async def test_cancelled_puts_and_gets_leave_no_trace():
    box = Mailbox(1)
    with anyio.move_on_after(0):
        await box.get()
    await box.put("kept")
    with anyio.move_on_after(0):
        await box.put("cancelled")
    assert await box.get() == "kept"
    assert len(box) == 0


@pytest.mark.anyio
async def test_closing_releases_senders_and_readers():
    full, empty = Mailbox(1), Mailbox(1)

    async def read():
        with pytest.raises(anyio.ClosedResourceError):
            await empty.get()

    await full.put(1)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(full.put, 2)
        tasks.start_soon(read)
        await settle()
        full.close()
        empty.close()
    await full.put(3)
    full.put_urgent(4)
    assert len(full) == 0
    full.reopen()
    assert full.try_put(5)


@pytest.mark.anyio
@pytest.mark.parametrize("side", ["put", "get"])
async def test_a_burst_yields_now_and_then(side):
    box = Mailbox(1000)
    for n in range(500):
        box.try_put(n)
    with anyio.CancelScope() as scope:
        scope.cancel()
        while True:
            await (box.put(0) if side == "put" else box.get())
    assert abs(len(box) - 500) == YIELD_EVERY - 1


@pytest.mark.anyio
async def test_the_first_answer_counts():
    reply = Reply()
    reply.resolve(1)
    reply.resolve(2)
    reply.fail(ValueError())
    assert await reply.wait() == 1
    assert reply.done and not reply.abandoned


@pytest.mark.anyio
async def test_an_answer_after_the_asker_left_is_ignored():
    reply = Reply()
    with anyio.move_on_after(0):
        await reply.wait()
    reply.resolve(1)
    assert reply.done and reply.abandoned
