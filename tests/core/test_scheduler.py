from hypothesis import given
from hypothesis import strategies as st

from bernstein.core import events as ev
from bernstein.core.paths import matches, overlap
from bernstein.core.values import Failure, FailureKind, PriorWork, Work
from tests.core.driver import Driver, task


def test_order_is_priority_then_longest_remaining_path_then_plan_order():
    run = Driver(
        task("late", priority=3), task("x"), task("y"), task("head"), task("tail", "head"), task("urgent", priority=1),
        max_agents=1,
    )  # fmt: skip
    assert run.order() == ["urgent", "head", "x", "y", "tail", "late"]


def test_ready_means_landed_and_not_merely_finished():
    run = Driver(task("a"), task("b", "a"))
    run.end("a")
    assert run.status("a") == "done" and run.working == []
    run.land("a")
    assert run.working == ["b"]


def test_a_task_that_waits_long_enough_overtakes_a_stream_of_urgent_ones():
    run = Driver(task("humble", priority=3, estimated_minutes=60), task("u0", priority=1), max_agents=1)
    for number in range(1, 4):
        run.tell(ev.TaskAdded(task(f"u{number}", priority=1)))
        run.wait(250)
        run.land(run.working[0])
    assert run.working == ["humble"]


def test_ageing_does_not_undo_the_longest_path_among_equals():
    run = Driver(task("a"), task("b", "a"), task("c", "b"), task("x"), task("short"), max_agents=1)
    run.wait(3600)
    run.land("a")
    run.land("x")
    assert run.working == ["b"]


def test_files_stay_owned_until_their_task_has_landed():
    run = Driver(task("a", files=["src/"]), task("b", files=["src/**/*.py"]), task("c", files=["docs/*.md"]))
    assert run.working == ["a", "c"]
    run.end("a")
    assert run.working == ["c"]
    run.reject("a", FailureKind.GATE)
    assert run.working == ["c", "a"], "a retry starts at once"
    run.land("a")
    assert run.working == ["c", "b"]


def test_a_task_that_runs_alone_neither_shares_nor_starves():
    run = Driver(task("a"), task("solo", alone=True), task("b"))
    assert run.working == ["a"]
    run.land("a")
    assert run.working == ["solo"]


@st.composite
def plans(draw):
    tasks = []
    for number in range(draw(st.integers(1, 12))):
        after = draw(st.sets(st.sampled_from([it.id for it in tasks]), max_size=3)) if tasks else ()
        files = draw(st.lists(st.sampled_from(["a", "a/b", "c", "*.py", "x.py"]), max_size=1))
        tasks.append(task(f"t{number}", *sorted(after), files=files, priority=draw(st.integers(1, 5))))
    return draw(st.permutations(tasks))


@given(plans(), st.integers(1, 4), st.randoms(use_true_random=False))
def test_any_plan_ends_with_its_rules_kept(tasks, agents, random):
    run = Driver(*tasks, max_agents=agents)
    while run.working:
        specs = [run.run.tasks[name].spec for name in run.working]
        assert len(specs) <= agents
        assert all(run.status(name) == "closed" for spec in specs for name in spec.depends_on)
        owned = [file for spec in specs for file in spec.files]
        assert not any(overlap(one, other) for at, one in enumerate(owned) for other in owned[:at])
        run.now += random.choice([1, 400])
        run.land(random.choice(run.working))
    assert run.run.state == "succeeded"


patterns = st.lists(
    st.sampled_from(["a", "b", "ab", "*", "**", "a*", "*b", "?", "[ab]"]), min_size=1, max_size=3
)


@given(
    patterns.map("/".join),
    patterns.map("/".join),
    st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=4),
)
def test_patterns_that_share_a_path_overlap(first, second, parts):
    assert overlap(first, second) == overlap(second, first)
    if matches(first, "/".join(parts)) and matches(second, "/".join(parts)):
        assert overlap(first, second)


def test_patterns_that_cannot_meet_do_not_overlap():
    assert not any(
        overlap(*pair) for pair in [("src/a", "src/ab"), ("*.py", "*.md"), ("src/**", "docs/x"), ("a*", "b*")]
    )


def test_a_task_that_waits_to_run_alone_does_not_hold_up_the_review_that_it_waits_for():
    run = Driver(task("a"), task("solo", alone=True, priority=3), review={"reviewers": [{"model": "opus"}]})
    run.end("a")
    run.run.tasks["solo"].sessions = run.run.tasks["a"].sessions[
        :
    ]  # As a retry, it would rank with begun work.
    run.run.tasks["solo"].spec = task("solo", alone=True, priority=1)
    run.run.graph_changed()
    run.verify("a")
    assert run.working == ["a"]


def test_work_carried_from_an_earlier_run_is_reviewed_though_the_target_has_turned_red():
    carried = {"a": PriorWork(work=Work("earlier", "base"), finished=True)}
    run = Driver(task("a"), carried=carried, review={"reviewers": [{"model": "opus"}]})
    run.tell(ev.TargetFailed("base", Failure(FailureKind.TARGET_RED, "the tests fail")))
    run.verify("a", files=("a.py",))
    assert [run.run.sessions[it].request.purpose for it in run.run.live] == ["review"]
