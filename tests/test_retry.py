import pytest
import trio
import trio.testing

from bernstein.retry import Retry
from bernstein_supervisors import Backoff

DOUBLING = Backoff(1, 4)


def failing(times, error=ConnectionError):
    calls = []

    async def action():
        calls.append(trio.current_time())
        if len(calls) <= times:
            raise error
        return "done"

    return action, calls


def run(retry, action):
    return trio.run(retry.call, action, clock=trio.testing.MockClock(autojump_threshold=0))


def test_the_pauses_grow_up_to_the_longest():
    action, calls = failing(4)
    assert run(Retry(ConnectionError, DOUBLING), action) == "done"
    assert calls == [0, 1, 3, 7, 11]


@pytest.mark.parametrize(
    ("limits", "error", "times"),
    [
        ({"tries": 2}, ConnectionError, [0, 1]),
        ({"seconds": 6}, ConnectionError, [0, 1, 3]),
        ({"adjust": lambda _, usual: 30 if usual == 1 else None}, ConnectionError, [0, 30]),
        ({}, KeyError, [0]),
    ],
)
def test_giving_up_raises_the_last_error_without_a_further_pause(limits, error, times):
    action, calls = failing(9, error)
    with pytest.raises(error):
        run(Retry(ConnectionError, DOUBLING, **limits), action)
    assert calls == times
