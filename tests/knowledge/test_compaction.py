from hypothesis import given
from hypothesis import strategies as st

from bernstein.core.knowledge import FailedAttempt
from bernstein.core.values import Failure, FailureKind
from bernstein.runtime.session.earlier_attempts import EarlierAttempts, compact, tier_for

ROOM = 1000


def attempts(*outputs):
    return EarlierAttempts(
        tuple(
            FailedAttempt(n, "", "", Failure(FailureKind.GATE, "red", it)) for n, it in enumerate(outputs, 1)
        )
    )


def test_the_tier_follows_the_pressure():
    tiers = [tier_for(attempts("x" * size, "y"), ROOM, has_model=True) for size in (800, 1600, 2400, 3200)]
    assert tiers == [None, "trim", "drop", "summary"]
    assert tier_for(attempts("x" * 3200, "y"), ROOM, has_model=False) == "drop"


def test_trimming_takes_out_noise_and_no_words():
    (kept,) = compact(
        attempts("\x1b[31mFAILED\x1b[0m a\n\n" + "retry\n" * 300 + "1%\r99%\nend"), "trim", ROOM
    ).failed_attempts
    assert kept.failure.output == "FAILED a\nretry [300 times]\n99%\nend"


@given(st.lists(st.integers(0, 30_000), min_size=1, max_size=12))
def test_what_is_carried_always_fits_and_ends_with_the_latest(sizes):
    whole = attempts(*("x" * size + " last line" for size in sizes))
    carried = compact(whole, tier_for(whole, ROOM, has_model=False), ROOM)
    assert carried.tokens <= ROOM
    assert carried.failed_attempts[-1].attempt == len(sizes) and carried.failed_attempts[
        -1
    ].failure.output.endswith("last line")
