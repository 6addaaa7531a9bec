"""Starting, stopping and listing children, under both kinds of supervisor."""

import gc
import weakref

import anyio
import pytest

from bernstein_actors import Actor, Ref
from bernstein_supervisors import (
    Child,
    DynamicSupervisor,
    Node,
    StartChild,
    StartFailed,
    StopChild,
    Supervisor,
    TooManyRestarts,
    describe,
    find,
)
from tests.actors.puppet import crash, hang
from tests.supervisors.cast import Worker, settle

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["static", "dynamic"])
def empty_tree(request, cast):
    return cast.tree([]) if request.param == "static" else cast.dynamic_tree()


@pytest.mark.parametrize(
    "make",
    [
        lambda cast: cast.worker("a", "sometimes"),
        lambda cast: cast.worker("a", shutdown=-1),
        lambda cast: cast.worker("a", significant=True),
        lambda cast: Child(Ref("a"), Worker(cast)),
        lambda cast: Supervisor([cast.worker("a", "transient", significant=True)]),
        lambda cast: Supervisor(cast.workers("aa")),
        lambda cast: Supervisor([], strategy="all_for_one"),
        lambda cast: Supervisor([], auto_shutdown="maybe"),
        lambda cast: Supervisor([], max_restarts=-1),
        lambda cast: DynamicSupervisor(within=0),
    ],
)
def test_faulty_specs_and_flags(cast, make):
    with pytest.raises((ValueError, TypeError)):
        make(cast)


async def test_child_adm(cast, empty_tree):
    duplicate = Ref("a")
    duplicate.try_tell("untouched")
    async with empty_tree as root:
        assert await cast.start(cast.worker("a"))
        assert cast.log == ["+a"]
        assert not await cast.start(Child(duplicate, Actor))
        assert find(root.ref, "a") is cast["a"]
        assert await cast.stop("a")
        assert cast.log == ["+a", "-a"]
        assert not await cast.stop("a")
        assert (find(root.ref, "a"), cast.states(), cast["a"].closed) == (None, {}, True)
        assert await cast.start(cast.worker("a"))
        assert await cast.after("a", "again") == "again"
        with pytest.raises(ValueError, match="significant"):
            await cast.start(cast.worker("b", "temporary", significant=True))
    assert (duplicate.closed, duplicate.depth) == (False, 1)


async def test_a_declared_child_stays_stopped_and_restarts_in_its_place(cast):
    async with cast.tree(cast.workers("abc"), strategy="one_for_all", max_restarts=2):
        await cast.stop("b")
        assert await cast.after("a", crash) == "-a -c +a +c"
        assert cast.states() == {"a": "running", "b": "stopped", "c": "running"}
        await cast.start(cast.worker("b"))
        assert await cast.after("a", crash) == "-a -c -b +a +b +c"


async def test_a_failed_first_start_is_reported_and_not_retried(cast, empty_tree):
    cast.at_start["a"] = [crash]
    async with empty_tree:
        with pytest.raises(StartFailed, match="a could not start: ValueError: boom"):
            await cast.start(cast.worker("a"))
        assert (cast.states(), cast["a"].closed) == ({}, True)


async def test_a_start_waits_for_a_namesake_that_is_ending(cast, empty_tree):
    release = anyio.Event()
    cast.at_stop["a"] = [lambda _: release.wait()]
    async with empty_tree as root:
        await cast.start(cast.worker("a", "transient"))
        await cast.after("a", Actor.stop)
        assert await cast.after("root", StartChild(cast.worker("a", "transient"))) == ""
        await cast["a"].tell("kept")
        release.set()
        await settle()
        assert cast.log == ["-a", "+a", "kept"]
        for request in (StopChild("a"), StartChild(cast.worker("a")), StopChild("a")):
            root.ref.try_tell(request)
        await settle()
        assert (cast.states(), cast["a"].closed) == ({}, True)


async def test_count_children(cast):
    async with cast.tree([cast.static("inner", cast.workers("a")), cast.worker("b")]) as root:
        await cast.after("b", crash)
        cast["a"].try_tell("queued")
        inner = Node("inner", "running", 0, 0, (Node("a", "running", 1, 0),))
        assert describe(root.ref) == Node("root", "running", 0, 0, (inner, Node("b", "running", 0, 1)))
    assert cast.states() == {"inner": "stopped", "b": "stopped"}


async def test_dynamic_restart_and_escalation(cast):
    async with cast.dynamic_tree() as root:
        for child in cast.workers("ab"):
            await cast.start(child)
        assert await cast.after("a", crash) == "-a +a"
        assert await cast.after("a", crash) == "-a -b"
        assert isinstance((await root.wait()).error, TooManyRestarts)


async def test_a_restarted_dynamic_supervisor_starts_empty(cast):
    async with cast.tree([cast.worker("a"), Child(cast["pool"], DynamicSupervisor)], strategy="rest_for_one"):
        await cast.start(cast.worker("b"), under="pool")
        assert await cast.after("a", crash) == "-a -b +a"
        assert (cast.states("pool"), cast["b"].closed) == ({}, True)
        assert await cast.start(cast.worker("b"), under="pool")


async def test_a_slow_start_or_stop_holds_up_nobody(cast):
    cast.at_start["a"] = cast.at_stop["b"] = [hang, hang]
    async with cast.dynamic_tree() as root:
        await root.ref.tell(StartChild(cast.worker("a", shutdown=600)))
        await cast.start(cast.worker("b", shutdown=600))
        await root.ref.tell(StopChild("b"))
        assert await cast.start(cast.worker("c"))
        assert await cast.after("c", crash) == "-c +c"
        root.kill()


@pytest.mark.parametrize("restart", ["temporary", "transient"])
async def test_thousands_of_short_lived_children_leave_nothing_behind(cast, restart):
    class Brief(Actor):
        async def on_start(self):
            self.monitor(cast["root"], lambda exit: exit)
            self.stop()

    alive, exits = weakref.WeakSet(), []
    async with cast.dynamic_tree() as root:
        await cast.start(cast.worker("watcher"))
        for n in range(2000):
            ref = Ref(str(n))
            alive.add(ref)
            await cast["watcher"].tell(lambda actor, ref=ref: actor.monitor(ref, exits.append))
            await root.ref.tell(StartChild(Child(ref, Brief, restart)))
        await settle()
        assert cast.states() == {"watcher": "running"}
        gc.collect()
        assert len(alive) <= 3  # the last one handled lingers in a few local variables
