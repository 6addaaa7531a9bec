"""Restart types, strategies and escalation, after the cases of OTP's supervisor_SUITE."""

import pytest

from bernstein_actors import Actor, ExitReason
from bernstein_supervisors import Child, Strategy, Supervisor, TooManyRestarts, describe, supervise
from tests.actors.puppet import answer, crash
from tests.supervisors.cast import settle, shut_down

pytestmark = pytest.mark.anyio

ENDINGS = {"normal": Actor.stop, "shutdown": shut_down, "abnormal": crash}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("restart", ["permanent", "transient", "temporary"])
async def test_restart_types(cast, restart, ending):
    async with cast.tree([cast.worker("a", restart)]):
        log = await cast.after("a", ENDINGS[ending])
        if restart == "permanent" or (restart, ending) == ("transient", "abnormal"):
            assert (log, cast.states(), cast["a"].closed) == ("-a +a", {"a": "running"}, False)
        else:
            listed = {"a": "stopped"} if restart == "transient" else {}
            assert (log, cast.states(), cast["a"].closed) == ("-a", listed, True)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("one_for_one", "-b +b"),
        ("one_for_all", "-b -d -c -a +a +b +c +d"),
        ("rest_for_one", "-b -d -c +b +c +d"),
    ],
)
async def test_strategies_and_their_escalation(cast, strategy, expected):
    async with cast.tree(cast.workers("abcd"), strategy=strategy) as root:
        assert await cast.after("b", crash) == expected  # a group restart counts once
        assert await cast.after("b", crash) == "-b -d -c -a"
        exit = await root.wait()
    assert exit.reason is ExitReason.SHUTDOWN
    assert isinstance(exit.error, TooManyRestarts)
    assert (exit.error.name, str(exit.error.__cause__)) == ("b", "boom")


async def test_temporary_bystander(cast):
    async with cast.tree([cast.worker("a"), cast.worker("b", "temporary")], strategy="one_for_all"):
        assert await cast.after("a", crash) == "-a -b +a"
        assert cast.states() == {"a": "running"}
        assert cast["b"].closed


async def test_an_exit_that_needs_no_restart_leaves_siblings_alone(cast):
    children = [cast.worker("a"), cast.worker("b", "transient"), cast.worker("c", "temporary")]
    async with cast.tree(children, strategy="one_for_all"):
        assert await cast.after("b", Actor.stop) == "-b"
        assert await cast.after("c", crash) == "-c"
        assert await cast.after("a", crash) == "-a +a +b"


async def test_siblings_that_crash_together_are_restarted_once(cast):
    async with cast.tree(cast.workers("ab"), strategy="one_for_all"):
        cast["a"].try_tell(crash)
        await cast.after("b", crash)
        assert cast.log[2:] == ["+a", "+b"]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("one_for_all", "-a -c -b +a -b -a +a +b +c"), ("rest_for_one", "-a -c -b +a -b +b +c")],
)
async def test_other_child_fails_restart(cast, strategy, expected):
    async with cast.tree(cast.workers("abc"), strategy=strategy, max_restarts=2):
        cast.at_start["b"] = [crash]
        assert await cast.after("a", crash) == expected


@pytest.mark.parametrize("strategy", [*Strategy, "dynamic"])
async def test_hanging_restart_loop(cast, strategy):
    options = {"max_restarts": 10**9}
    tree = (
        cast.dynamic_tree(**options) if strategy == "dynamic" else cast.tree([], strategy=strategy, **options)
    )
    async with tree:
        await cast.start(cast.worker("a"))
        cast.at_start["a"] = [crash] * 10_000
        await cast["a"].tell(crash)
        while describe(cast["a"]).restarts < 5:
            assert not await cast.stop("nobody")
        assert await cast.stop("a")
        assert cast.states() == {}
        assert cast.at_start["a"]


async def test_tree_escalates_and_keeps_refs_and_mail(cast):
    crashes = []
    inner = cast.static("inner", cast.workers("ab"), max_restarts=0)
    async with cast.tree([inner, cast.worker("c")], on_crash=lambda *crash: crashes.append(crash)) as root:
        await cast["a"].tell(crash)
        await cast["a"].tell("queued")
        assert await cast["a"].ask(answer(7), timeout=60) == 7
        await settle()
        assert "queued" in cast.log
        assert [(node.name, node.restarts) for node in describe(root.ref).children] == [
            ("inner", 1),
            ("c", 0),
        ]
        assert await cast.after("b", crash) == "-b -a -c"
        error = (await root.wait()).error
    assert str(error) == "inner needed too many restarts: b needed too many restarts: ValueError: boom"
    assert [(name, type(error)) for name, error in crashes] == [("inner", TooManyRestarts)] * 2
    assert all(ref.closed for ref in cast.refs.values())


async def test_a_transient_supervisor_that_gives_up_is_not_restarted(cast):
    inner = Child(cast["inner"], lambda: Supervisor(cast.workers("a"), max_restarts=0), "transient")
    async with cast.tree([inner]):
        assert await cast.after("a", crash) == "-a"
        assert cast.states() == {"inner": "stopped"}
        assert cast["a"].closed


async def test_refs_that_a_restarted_supervisor_no_longer_names_are_closed(cast):
    names = iter("ab")
    inner = Child(cast["inner"], lambda: Supervisor(cast.workers(next(names)), max_restarts=0))
    async with cast.tree([inner]):
        assert await cast.after("a", crash) == "-a +b"
        assert cast["a"].closed


async def test_a_faulty_on_crash_ends_the_supervisor_in_order(cast):
    def on_crash(name, error):
        raise KeyError(name)

    async with supervise(cast.static("root", cast.workers("abc"), on_crash=on_crash)) as root:
        assert await cast.after("b", crash) == "-b -c -a"
        assert isinstance((await root.wait()).error, KeyError)
