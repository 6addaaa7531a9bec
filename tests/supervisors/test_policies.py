import copy
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bernstein_supervisors import AdaptiveLimit, Backoff, CircuitBreaker

CALM = {"cpu_pressure": 0.5, "memory_free": 0.5}
draws = st.floats(0, 1, exclude_max=True)
gaps = st.floats(0, 100)
backoffs = st.builds(Backoff, st.floats(0, 10), st.floats(10, 1e6), st.floats(1, 10), st.floats(0, 1))


def through_json(policy):
    adapter = TypeAdapter(type(policy))
    return adapter.validate_json(adapter.dump_json(policy))


def test_backoff_doubles_to_its_cap_with_jitter_either_way():
    backoff = Backoff(1, 10)
    assert [backoff.delay(n) for n in (1, 2, 3, 4, 5, 10**400)] == [1, 2, 4, 8, 10, 10]
    assert (backoff.delay(1, 0), backoff.delay(1, 0.75)) == pytest.approx((0.8, 1.1))


@given(backoffs, st.integers(1, 10**6), draws)
def test_backoff_is_bounded_and_never_shrinks(backoff, failures, draw):
    assert 0 <= backoff.delay(failures, draw) <= backoff.delay(failures + 1, draw) <= backoff.maximum


@pytest.mark.parametrize(
    "make",
    [
        lambda: Backoff(2, 1),
        lambda: Backoff(math.nan, 1),
        lambda: Backoff(1, 2, factor=0.5),
        lambda: Backoff(1, 2, jitter=2),
        lambda: CircuitBreaker(0, Backoff(1, 2)),
        lambda: AdaptiveLimit(0),
    ],
)
def test_nonsense_is_rejected(make):
    with pytest.raises(ValueError, match="needs"):
        make()


def test_a_breaker_opens_probes_and_closes():
    breaker = CircuitBreaker(2, Backoff(10, 100))
    breaker.record_failure(0)
    breaker.record_success()
    breaker.record_failure(0)
    assert (breaker.state(0), breaker.retry_at) == ("closed", None)
    breaker.record_failure(0)
    assert (breaker.state(9), breaker.state(10), breaker.retry_at) == ("open", "half_open", 10)
    breaker.admit(10)
    assert (breaker.allows(39), breaker.allows(40)) == (False, True)
    breaker.record_failure(11)
    assert (breaker.state(11), breaker.retry_at) == ("open", 31)
    breaker.record_success()
    assert breaker == CircuitBreaker(2, Backoff(10, 100))


@given(
    st.integers(1, 3), backoffs, st.lists(st.tuples(gaps, st.sampled_from(["admit", "fail", "ok"]), draws))
)
def test_breaker_invariants(threshold, backoff, steps):
    breaker, now = CircuitBreaker(threshold, backoff), 0.0
    for gap, step, draw in steps:
        now += gap
        before = copy.copy(breaker)
        state, allowed = breaker.state(now), breaker.allows(now)
        assert breaker == before == through_json(breaker)
        assert (state == "closed") == (breaker.retry_at is None)
        assert state == "half_open" or allowed == (state == "closed")
        if step == "ok":
            breaker.record_success()
            assert breaker.allows(now)
            continue
        breaker.admit(now) if step == "admit" else breaker.record_failure(now, draw)
        if state == "open":
            assert breaker == before
        elif (state, step) == ("half_open", "admit"):
            assert not breaker.allows(now)


def test_failures_count_from_a_minimum_sample_and_only_once():
    limit = AdaptiveLimit(8)
    for now in range(4):
        limit.record(now, ok=False)
        assert limit.evaluate(now, **CALM) is None
    limit.record(4, ok=True)
    change = limit.evaluate(4, **CALM)
    assert (change.limit, change.reason) == (4, "4 of the last 5 outcomes were failures")
    limit.record(5, ok=False)
    assert limit.evaluate(5, **CALM) is None


def test_old_failures_leave_the_window():
    limit = AdaptiveLimit(8)
    for now in range(0, 5000, 200):
        limit.record(now, ok=False)
        assert limit.evaluate(now, **CALM) is None


def test_cpu_pressure_must_last_and_each_cut_gets_time_to_show():
    limit, seen = AdaptiveLimit(8), []
    for now, load in ((0, 9), (20, 1), (40, 9), (60, 9), (70, 9), (80, 9), (130, 9)):
        limit.evaluate(now, cpu_pressure=load, memory_free=0.5)
        seen.append(limit.limit)
    assert seen == [8, 8, 8, 8, 4, 4, 2]


def test_low_memory_cuts_at_once():
    assert (
        AdaptiveLimit(8).evaluate(0, cpu_pressure=0, memory_free=0.02).reason == "only 2% of memory is free"
    )


@given(
    st.integers(1, 32), st.lists(st.tuples(gaps, st.lists(st.booleans()), st.floats(0, 8), st.floats(0, 1)))
)
def test_the_limit_stays_in_range_reports_changes_and_recovers_unaided(ceiling, steps):
    limit, now = AdaptiveLimit(ceiling), 0.0
    for gap, outcomes, load, free in [*steps, *[(61, [], 0, 1)] * ceiling]:
        now += gap
        for ok in outcomes:
            limit.record(now, ok)
        before = limit.limit
        change = limit.evaluate(now, cpu_pressure=load, memory_free=free)
        assert 1 <= limit.limit <= min(ceiling, before + 1)
        assert (change and change.limit) == (None if limit.limit == before else limit.limit)
    assert through_json(limit) == limit
    for _ in range(ceiling):
        now += 601
        limit.evaluate(now, **CALM)
    assert limit.limit == ceiling
