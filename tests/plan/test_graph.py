from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.errors import InputError
from bernstein.plan import graph
from bernstein.plan.model import Task


def task(name, *needs, **fields):
    return Task(id=name, title=name, depends_on=needs, **fields)


@st.composite
def graphs(draw):
    tasks = []
    for n in range(draw(st.integers(0, 12))):
        earlier = st.lists(st.sampled_from([t.id for t in tasks]), unique=True).map(tuple)
        # Some tasks share one tuple, as the steps of a stage do.
        needs = draw(earlier | st.just(tasks[-1].depends_on)) if tasks else ()
        made = task(f"t{n}", estimated_minutes=draw(st.integers(1, 9)))
        tasks.append(made.model_copy(update={"depends_on": needs}))
    return draw(st.permutations(tasks))


@given(graphs())
def test_the_order_always_takes_the_first_ready_task(tasks):
    graph.check_graph(tasks)
    done = set()
    for chosen in graph.in_dependency_order(tasks):
        assert chosen is next(t for t in tasks if t.id not in done and done.issuperset(t.depends_on))
        done.add(chosen.id)
    assert len(done) == len(tasks)


@given(graphs())
def test_longest_paths_match_their_definition(tasks):
    @cache
    def longest(start):
        return graph.minutes(start) + max((longest(t) for t in tasks if start.id in t.depends_on), default=0)

    assert graph.remaining_minutes(tasks) == {t.id: longest(t) for t in tasks}
    path = graph.critical_path(tasks)
    assert sum(map(graph.minutes, path)) == max(map(longest, tasks), default=0)
    assert all(first.id in second.depends_on for first, second in pairwise(path))


NAMES = st.sampled_from("abcdefg")


@given(st.dictionaries(NAMES, st.lists(NAMES, max_size=3).map(tuple)))
def test_cycles_are_real_and_none_is_missed(needs):
    cycles = graph.cycles(needs)
    assert all(after in needs[name] for cycle in cycles for name, after in pairwise([*cycle, cycle[0]]))
    rest = {name: names for name, names in needs.items() if not any(name in cycle for cycle in cycles)}
    assert len(graph.ordered(rest)) == len(rest)


def test_minutes_follow_scope():
    assert [graph.minutes(task("a", scope=scope)) for scope in ("small", "medium", "large")] == [10, 30, 60]


def test_every_fault_is_named():
    with pytest.raises(InputError) as caught:
        graph.check_graph([task("one", "two"), task("two", "one"), task("two"), task("x", "onee")])
    for said in ("Two tasks have the id 'two'", "Did you mean 'one'?", "one -> two -> one"):
        assert said in str(caught.value)


def test_tasks_in_a_cycle_are_not_dropped_from_the_order():
    with pytest.raises(InputError, match="cycle"):
        graph.in_dependency_order([task("a", "a")])


def test_a_long_chain_and_a_long_cycle():
    chain = [task(f"t{n}", f"t{n + 1}") for n in range(10_000)]
    assert graph.remaining_minutes(chain)["t9999"] == 300_000
    assert len(graph.critical_path(chain)) == 10_000
    with pytest.raises(InputError, match=r"9,976 more"):
        graph.check_graph([*chain, task("t10000", "t0")])
