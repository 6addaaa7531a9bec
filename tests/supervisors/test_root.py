"""Starting and stopping a whole tree."""

import asyncio
import gc
import math

import anyio
import pytest

from bernstein_actors import Actor, ActorDied, Exit, ExitReason
from bernstein_supervisors import Child, StartFailed, supervise
from tests.actors.puppet import answer, crash, hang
from tests.supervisors.cast import Cast, settle

IN_ORDER = ["+a", "+b", "+c", "+d", "-d", "-c", "-b", "-a"]


def nested(cast):
    return cast.tree([cast.worker("a"), cast.static("inner", cast.workers("bc")), cast.worker("d")])


@pytest.mark.anyio
async def test_start_in_order_and_stop_in_reverse(cast):
    async with nested(cast) as root:
        assert cast.log == IN_ORDER[:4]
        assert await root.stop() == await root.wait() == Exit(ExitReason.SHUTDOWN)
    assert cast.log == IN_ORDER
    with pytest.raises(ActorDied):
        await cast["b"].ask(answer(7), timeout=math.inf)


@pytest.mark.anyio
async def test_an_ended_tree_can_be_run_again_with_the_same_refs(cast):
    for _ in range(2):
        async with nested(cast):
            assert await cast["b"].ask(answer(7), timeout=60) == 7
    assert cast.log == IN_ORDER * 2


@pytest.mark.anyio
async def test_a_failed_start_stops_those_already_started(cast):
    cast.at_start["c"] = [crash]
    with pytest.raises(StartFailed, match="inner could not start: c could not start: ValueError: boom"):
        async with nested(cast):
            pytest.fail("the block must not run")
    assert cast.log == ["+a", "+b", "-c", "-b", "-a"]
    assert all(ref.closed for ref in cast.refs.values())


@pytest.mark.anyio
async def test_a_factory_that_raises_is_a_failed_start(cast):
    with pytest.raises(StartFailed, match="boom"):
        async with supervise(Child(cast["a"], crash)):
            pass


@pytest.mark.anyio
async def test_a_child_may_decline_to_run(cast):
    cast.at_start["a"] = [Actor.stop]
    async with cast.tree([cast.worker("a", "transient"), cast.worker("b")]):
        await settle()
        assert cast.states() == {"a": "stopped", "b": "running"}


@pytest.mark.anyio
@pytest.mark.parametrize("error", [KeyError(), ExceptionGroup("own", [KeyError()]), SystemExit(3)])
async def test_an_error_in_the_block_comes_out_as_itself(cast, error):
    with pytest.raises(type(error)) as caught:
        async with nested(cast):
            raise error
    assert caught.value is error
    assert cast.log == IN_ORDER


@pytest.mark.anyio
async def test_what_is_not_an_exception_reaches_the_host(cast):
    class Interrupt(BaseException):
        pass

    def interrupt(_):
        raise Interrupt

    with pytest.raises(Interrupt):
        async with nested(cast):
            await cast["d"].tell(interrupt)
            await hang()
    assert cast.log[-3:] == IN_ORDER[-3:]


@pytest.mark.anyio
async def test_cancellation_stops_the_tree_in_order(cast):
    with anyio.CancelScope() as scope:
        async with nested(cast):
            scope.cancel()
            await hang()
    assert scope.cancelled_caught
    assert cast.log == IN_ORDER


@pytest.mark.anyio
async def test_entering_while_cancelled_leaves_nothing_running(cast):
    with anyio.CancelScope() as scope:
        scope.cancel()
        async with nested(cast):
            await hang()
    assert cast["root"].closed


@pytest.mark.anyio
async def test_cancellation_during_a_start_that_hangs(cast):
    with anyio.CancelScope() as scope:
        cast.at_start["b"] = [lambda _: (scope.cancel(), hang())[1]]
        async with cast.tree([cast.worker("a"), cast.worker("b", shutdown=0), cast.worker("c")]):
            pytest.fail("the block must not run")
    assert cast.log == ["+a", "-a"]


@pytest.mark.anyio
async def test_a_stopping_child_does_not_wait_on_one_already_stopped(cast):
    async def ask_d(_):
        with pytest.raises(ActorDied):
            await cast["d"].ask(answer(7), timeout=math.inf)

    cast.at_stop["b"] = [ask_d]
    async with nested(cast):
        pass
    assert cast.log == IN_ORDER


@pytest.mark.anyio
async def test_kill_cuts_a_stop_short(cast):
    cast.at_stop["c"] = [hang]
    async with nested(cast) as root:
        with anyio.move_on_after(0):
            await root.stop()
        await settle()
        root.kill()
        assert await root.wait() == Exit(ExitReason.KILLED)
    assert all(ref.closed for ref in cast.refs.values())


async def host_forever(cast):
    async with nested(cast):
        await hang()


@pytest.mark.parametrize("cancels", [1, 2, 5])
def test_an_asyncio_host_that_cancels_repeatedly(cancels):
    async def main():
        release = anyio.Event()
        cast.at_stop["c"] = [lambda _: release.wait()]
        host = asyncio.create_task(host_forever(cast))
        for _ in range(cancels):
            await settle()
            host.cancel()
        await settle()
        release.set()
        await asyncio.wait([host])
        assert host.cancelled()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    cast = Cast()
    asyncio.run(main())
    assert cast.log == IN_ORDER


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")  # asyncio drops unstarted tasks
@pytest.mark.parametrize("steps", range(0, 24, 2))
def test_asyncio_can_tear_down_a_loop_with_a_tree_in_it(steps):
    async def main():
        hosts.append(asyncio.create_task(host_forever(Cast())))
        for _ in range(steps):
            await asyncio.sleep(0)

    hosts = []
    asyncio.run(main())
    assert hosts.pop().cancelled()
    gc.collect()


def test_a_stray_asyncio_cancellation_kills_one_actor_only(cast):
    async def await_cancelled_future(_):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    async def main():
        async with cast.tree(cast.workers("ab")):
            assert await cast.after("a", await_cancelled_future) == "-a +a"

    asyncio.run(main())
