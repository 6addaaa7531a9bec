"""Shutdown timeouts, the restart window and back-off, on trio's virtual clock."""

import math
import random

import anyio
import pytest
import trio.testing
from trio._core import _run as trio_scheduler

from bernstein_actors import ExitReason
from bernstein_supervisors import Backoff, Child, StopChild, Supervisor, describe
from tests.actors.puppet import answer, crash, hang
from tests.supervisors.cast import Cast, settle


async def time_to_recover(cast, name):
    began = anyio.current_time()
    await cast[name].tell(crash)
    await cast[name].ask(answer(None), timeout=1000)
    return anyio.current_time() - began


@pytest.mark.trio
@pytest.mark.parametrize(
    ("shutdown", "took", "reason"),
    [(math.inf, 100, "shutdown"), (2, 2, "killed"), (None, 5, "killed"), (0, 0, "killed")],
)
@pytest.mark.parametrize("slow", ["receive", "on_stop"])
async def test_shutdown_timeouts(autojump_clock, cast, shutdown, took, reason, slow):
    async with cast.tree([cast.worker("watcher"), cast.worker("a", shutdown=shutdown)]):
        await cast.after("watcher", lambda actor: actor.monitor(cast["a"], lambda exit: exit.reason))
        if slow == "receive":
            await cast.after("a", lambda _: anyio.sleep(100))
        else:
            cast.at_stop["a"] = [lambda _: anyio.sleep(100)]
        await cast["root"].ask(lambda reply: StopChild("a", reply), timeout=999)
        await settle()
        assert (anyio.current_time(), cast.log[-1]) == (took, ExitReason(reason))


@pytest.mark.trio
async def test_on_stop_still_runs_after_a_handler_was_killed(autojump_clock, cast):
    async with cast.tree(cast.workers("a")):
        await cast.after("a", hang)
    assert cast.log == ["-a"]


@pytest.mark.trio
@pytest.mark.parametrize(("shutdown", "took"), [(None, 100), (7, 7)])
async def test_a_supervisor_has_no_timeout_unless_given_one(autojump_clock, cast, shutdown, took):
    cast.at_stop["a"] = [lambda _: anyio.sleep(100)]
    inner = Child(cast["inner"], lambda: Supervisor([cast.worker("a", shutdown=math.inf)]), shutdown=shutdown)
    async with cast.tree([inner]):
        pass
    assert anyio.current_time() == took


@pytest.mark.trio
async def test_dynamic_children_stop_concurrently(autojump_clock, cast):
    async with cast.dynamic_tree():
        for child in cast.workers("abcd"):
            cast.at_stop[child.name] = [hang]
            await cast.start(child)
    assert anyio.current_time() == 5


@pytest.mark.trio
@pytest.mark.parametrize(("gap", "state"), [(5, "stopped"), (5.5, "running")])
async def test_multiple_restarts_in_a_sliding_inclusive_window(autojump_clock, cast, gap, state):
    async with cast.tree(cast.workers("abc"), within=5) as root:
        for name in "abcabc":
            await cast.after(name, crash)
            await anyio.sleep(gap)
        assert describe(root.ref).state == state


@pytest.mark.trio
@pytest.mark.parametrize("strategy", ["one_for_one", "one_for_all", "rest_for_one"])
async def test_backoff_grows_keeps_mail_and_resets(autojump_clock, cast, strategy):
    options = {"backoff": Backoff(1, 5), "random": lambda: 0.5, "max_restarts": 99}
    async with cast.tree(cast.workers("ab"), strategy=strategy, **options):
        assert [await time_to_recover(cast, "a") for _ in range(5)] == [1, 2, 4, 5, 5]
        await anyio.sleep(60)
        assert await time_to_recover(cast, "a") == 1


@pytest.mark.trio
async def test_count_restarting_children(autojump_clock, cast):
    async with cast.tree(cast.workers("abc"), strategy="rest_for_one", backoff=Backoff(10, 10)):
        await cast.after("b", crash)
        assert cast.states() == {"a": "running", "b": "restarting", "c": "restarting"}
        assert not await cast.start(cast.worker("b"))
        assert await cast.stop("b")
        await anyio.sleep(11)
        assert cast.states() == {"a": "running", "b": "stopped", "c": "running"}


@pytest.mark.trio
async def test_stopping_does_not_wait_for_a_backoff(autojump_clock, cast):
    async with cast.dynamic_tree(backoff=Backoff(10, 10)):
        for child in cast.workers("ab"):
            await cast.start(child)
        await cast.after("a", crash)
    assert (anyio.current_time(), cast["a"].closed) == (0, True)


@pytest.mark.parametrize("seed", range(30))
def test_random_crashes_replay_from_a_seed_and_lose_no_mail(monkeypatch, seed):
    async def storm():
        cast, dice = Cast(), random.Random(seed)
        strategies = ["one_for_one", "one_for_all", "rest_for_one"]
        inner = cast.static("inner", cast.workers("bc"), strategy=dice.choice(strategies), max_restarts=2)
        children = [cast.worker("a"), inner, cast.worker("d")]
        async with cast.tree(
            children, strategy=dice.choice(strategies), max_restarts=999, backoff=Backoff(1, 4)
        ):
            for n in range(80):
                name = dice.choice("abcd")
                await cast[name].tell(n)
                if dice.random() < 0.3:
                    await cast[name].tell(crash)
                if dice.random() < 0.1:
                    dice.choice([cast.at_start, cast.at_stop])[name].append(crash)
                await anyio.sleep(dice.choice([0, 0, 1]))
            await anyio.sleep(1000)
            assert {*cast.states().values(), *cast.states("inner").values()} == {"running"}
        return cast.log

    def trace():
        monkeypatch.setattr(trio_scheduler, "_r", random.Random(seed))
        return trio.run(storm, clock=trio.testing.MockClock(autojump_threshold=0))

    monkeypatch.setattr(trio_scheduler, "_ALLOW_DETERMINISTIC_SCHEDULING", True)
    log = trace()
    assert log == trace()
    assert sorted(entry for entry in log if isinstance(entry, int)) == list(range(80))
