import pytest

from bernstein_actors import Actor, Exit, ExitReason
from bernstein_supervisors import Child, TooManyRestarts
from tests.actors.puppet import crash
from tests.supervisors.cast import shut_down

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("restart", ["temporary", "transient"])
@pytest.mark.parametrize("mode", ["any_significant", "all_significant"])
async def test_nonsignificant(cast, restart, mode):
    children = [cast.worker("a", restart), cast.worker("b", restart, significant=True)]
    async with cast.tree(children, auto_shutdown=mode):
        assert await cast.after("a", Actor.stop) == "-a"


@pytest.mark.parametrize(
    ("restart", "ending"),
    [("temporary", Actor.stop), ("temporary", crash), ("transient", Actor.stop), ("transient", shut_down)],
)
@pytest.mark.parametrize("mode", ["any_significant", "all_significant"])
async def test_significant(cast, restart, ending, mode):
    children = [cast.worker("a"), *(cast.worker(name, restart, significant=True) for name in "bc")]
    async with cast.tree(children, auto_shutdown=mode) as root:
        if mode == "any_significant":
            assert await cast.after("b", ending) == "-b -c -a"
        else:
            assert await cast.after("b", ending) == "-b"
            assert await cast.after("c", ending) == "-c -a"
        assert await root.wait() == Exit(ExitReason.SHUTDOWN)


@pytest.mark.parametrize(("restart", "expected"), [("temporary", "-a -b +a"), ("transient", "-a -b +a +b")])
async def test_significant_bystander(cast, restart, expected):
    children = [cast.worker("a"), cast.worker("b", restart, significant=True)]
    async with cast.tree(children, strategy="one_for_all", auto_shutdown="any_significant"):
        assert await cast.after("a", crash) == expected


async def test_a_significant_child_stopped_by_request_ends_nothing(cast):
    children = [cast.worker("a"), cast.worker("b", "transient", significant=True)]
    async with cast.tree(children, auto_shutdown="any_significant"):
        assert await cast.stop("b")
        assert await cast.after("a", "alive") == "alive"


async def test_a_significant_transient_child_is_restarted_after_a_crash(cast):
    async with cast.tree(
        [cast.worker("a", "transient", significant=True)], auto_shutdown="any_significant"
    ) as root:
        assert await cast.after("a", crash) == "-a +a"
        await cast["a"].tell(crash)
        assert isinstance((await root.wait()).error, TooManyRestarts)


async def test_significant_escalation(cast):
    inner = cast.static(
        "inner", [cast.worker("a", "transient", significant=True)], auto_shutdown="any_significant"
    )
    inner = Child(inner.ref, inner.factory, "transient", significant=True)
    async with cast.tree([cast.worker("b"), inner], auto_shutdown="any_significant") as root:
        assert await cast.after("a", Actor.stop) == "-a -b"
        assert await root.wait() == Exit(ExitReason.SHUTDOWN)
