"""The speculative queue under every order of results, against the plain rule: one change at a time, on the real tip.

A commit here is named by its content, such as `base/0/2`, so whether it is green can be read off. One that
was made again with its final message ends in `'`, which says nothing of its content.
"""

from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from bernstein.core.landing import PendingChange
from bernstein.core.speculative_queue import CandidateCommit, SpeculativeQueue
from bernstein.core.values import Evidence
from tests.core.driver import task

# `red` breaks the tests, two `rival`s break them together, the second `clash` cannot be built, and
# `finding` fails a check on its own diff.
KINDS = st.lists(st.sampled_from(["good"] * 5 + ["red", "rival", "rival", "clash", "finding"]), max_size=14)
SHAPES = st.fixed_dictionaries(
    {"window": st.integers(1, 6), "batch": st.sampled_from([1, 1, 2, 3, 8]), "past": st.lists(st.booleans())}
)
RANDOMS = st.randoms(use_true_random=True)
NUMBERS = st.sets(st.integers(0, 13))
WIDEST = 6


def tree_of(commit):
    return commit.replace("'", "")


class Harness:
    """Plays the merge queue's part. Results come back in any order, also for entries that have gone."""

    def __init__(self, kinds, *, window, batch=1, past=(), in_order=False, apart=(), remade=(), touched=None):
        self.kinds, self.batch, self.remade, self.touched = kinds, batch, remade, touched or {}
        self.queue = SpeculativeQueue("base", window=window, batch=batch, in_order=in_order, verdicts=past)
        self.in_order, self.failed_once = in_order, set()
        self.changes = [
            PendingChange(it, task(f"t{it}"), None, will_wait=it in apart) for it in range(len(kinds))
        ]
        self.building, self.gating = [], []
        self.landed, self.rejected, self.tested = [], [], []
        self.passed = set()

    def count(self, commit):
        return Counter(self.kinds[int(part)] for part in tree_of(commit).split("/") if part.isdigit())

    def is_green(self, commit):
        return not self.count(commit)["red"] and self.count(commit)["rival"] < 2

    def deserves_to_land(self, number, onto):
        commit = f"{onto}/{number}"
        return self.is_green(commit) and self.count(commit)["clash"] < 2 and self.kinds[number] != "finding"

    def move_on(self):
        queue = self.queue
        queue.set_changes(self.changes, self.touched)
        self.building += queue.arrange()
        starting = queue.to_gate()
        # An entry that is gated anew has its earlier runner stopped.
        self.gating = [(entry, full) for entry, full in self.gating if entry.gating and entry not in starting]
        self.gating += [(entry, entry.full) for entry in starting]
        self.tested += [entry.built.commit for entry in starting if entry.full]
        assert len(self.being_gated()) <= queue.window
        assert not any(entry.change.will_wait for entry in queue.entries)

    def being_gated(self):
        return [
            it.built.commit
            for it, full in self.gating
            if full and it in (*self.queue.entries, *self.queue.apart)
        ]

    def judge_commit(self, commit):
        self.judge(*next(job for job in self.gating if job[0].built.commit == commit))
        self.build_all()

    def build(self, entry):
        self.building.remove(entry)
        commit = f"{entry.onto}/{entry.change.queue_number}"
        if self.count(commit)["clash"] > 1:
            self.queue.judged(entry, False, "conflict")
        else:
            entry.built = CandidateCommit(commit, tree_of(commit))

    def build_all(self):
        self.move_on()
        while self.building:
            self.build(self.building[0])
            self.move_on()

    def judge(self, entry, full):
        if full and not self.is_green(entry.built.commit) and entry not in self.failed_once:
            self.failed_once.add(entry)
            return self.queue.suspected(entry)
        self.gating.remove((entry, full))
        if self.kinds[entry.change.queue_number] == "finding":
            self.queue.judged(entry, False, "finding")
        elif full and not self.is_green(entry.built.commit):
            self.queue.judged(entry, False, "red", own_fault=False)
        else:
            self.passed |= {entry.built.tree} if full else set()
            self.queue.judged(entry, True, "green")
        return None

    def conclude(self):
        queue = self.queue
        if entries := queue.to_land():
            assert entries[-1].built.tree in self.passed
            for entry in entries:
                assert entry.onto == queue.tip
                assert self.batch > 1 or entry.built.tree in self.passed
                commit = f"{queue.tip}/{entry.change.queue_number}" + "'" * (
                    entry.change.queue_number in self.remade
                )
                assert tree_of(commit) == entry.built.tree
                queue.landed(entry, commit)
                self.leave(entry.change, self.landed)
        else:
            self.hand_back(queue.to_hand_back())

    def hand_back(self, entry):
        """One that has passed comes back at once, with a new number. Here that is the old one, at the end."""
        assert entry.passed == self.deserves_to_land(entry.change.queue_number, entry.onto)
        assert {int(it) for it in tree_of(entry.onto).split("/") if it.isdigit()} <= set(self.landed)
        self.queue.leave(entry)
        self.leave(entry.change, [] if entry.passed else self.rejected)
        self.changes += [replace(entry.change, will_wait=False)] if entry.passed else []

    def leave(self, change, to):
        self.changes = [other for other in self.changes if other is not change]
        to.append(change.queue_number)

    def run(self, choose, meddle=lambda: None):
        for _ in range(5000):
            meddle()
            self.move_on()
            steps = [lambda entry=entry: self.build(entry) for entry in self.building]
            steps += [lambda job=job: self.judge(*job) for job in self.gating]
            queue = self.queue
            steps += [self.conclude] if queue.to_land() or queue.to_hand_back() else []
            if not self.changes:
                return self
            assert steps, "changes are waiting, and nothing is under way"
            choose(steps)()
        raise AssertionError("the queue never emptied")


def promptly(steps):
    return steps[0]


@given(KINDS, SHAPES, NUMBERS, RANDOMS)
def test_in_order_it_lands_what_one_at_a_time_would(kinds, shape, remade, random):
    harness = Harness(kinds, remade=remade, in_order=True, **shape).run(random.choice)
    tip, expected = "base", []
    for number in range(len(kinds)):
        if harness.deserves_to_land(number, tip):
            tip, expected = f"{tip}/{number}", [*expected, number]
    assert (harness.landed, tree_of(harness.queue.tip)) == (expected, tip)
    assert sorted(harness.landed + harness.rejected) == list(range(len(kinds)))


@given(KINDS, SHAPES, NUMBERS, NUMBERS, st.booleans(), RANDOMS)
def test_it_stays_green_while_changes_come_and_go_and_the_user_commits(
    kinds, shape, apart, remade, by_gates, random
):
    touched = {it: frozenset(random.sample("abc", random.randint(0, 2))) for it in range(len(kinds))}
    is_free = by_gates and shape["batch"] == 1
    harness = Harness(kinds, apart=apart, remade=remade, touched=touched if is_free else None, **shape)
    harness.changes = [
        replace(it, evidence=Evidence(examined=random.random() < 0.3)) for it in harness.changes
    ]
    later, harness.changes, withdrawn = harness.changes[2:], harness.changes[:2], []

    def meddle():
        if later and (not harness.changes or random.random() < 0.3):
            harness.changes = [*harness.changes, later.pop(0)]
        elif len(harness.changes) > 1 and random.random() < 0.04:
            harness.leave(random.choice(harness.changes), withdrawn)
        elif harness.queue.tip.count("user") < 3 and random.random() < 0.04:
            harness.queue.tip += "/user"

    harness.run(random.choice, meddle)
    assert harness.is_green(harness.queue.tip)
    assert all(kinds[it] != "good" for it in harness.rejected)
    assert sorted(harness.landed + harness.rejected + withdrawn) == list(range(len(kinds)))


@given(st.integers(1, 20), st.integers(1, WIDEST), NUMBERS, NUMBERS, RANDOMS)
def test_good_changes_fill_the_window_and_none_restarts_anothers_gates(
    changes, window, apart, remade, random
):
    harness = Harness(["good"] * changes, window=window, apart=apart, remade=remade)
    harness.build_all()
    assert len(harness.gating) == min(changes, window)
    assert len(harness.run(random.choice).tested) == changes + sum(it < changes for it in apart)
    assert sorted(harness.landed) == list(range(changes))


def test_those_behind_a_suspect_are_rebuilt_at_once_and_land_before_its_verdict():
    harness = Harness(["red", "good", "good"], window=3)
    harness.build_all()
    harness.judge_commit("base/0")
    assert sorted(harness.being_gated()) == ["base/0", "base/1", "base/1/2"]
    harness.judge_commit("base/1")
    harness.conclude()
    assert (harness.landed, harness.rejected) == ([1], [])


def test_a_quick_failure_is_final_before_those_ahead_have_passed():
    harness = Harness(["good", "red"], window=2)
    harness.build_all()
    for commit in ["base/0/1"] * 2 + ["base/1"] * 2:
        harness.judge_commit(commit)
    harness.conclude()
    assert (harness.rejected, harness.being_gated()) == ([1], ["base/0"])


def test_a_suspect_that_was_only_flaky_unseats_no_one():
    harness = Harness(["good"] * 2, window=2)
    harness.build_all()
    harness.queue.suspected(harness.queue.entries[0])
    harness.build_all()
    harness.judge_commit("base/0")
    assert harness.being_gated() == ["base/1", "base/1/0"]


def test_what_was_found_of_a_change_is_looked_for_again_if_one_that_it_stood_on_fails():
    for first, earlier in (("good", "green"), ("finding", None)):
        harness = Harness([first, "good"], window=2)
        harness.build_all()
        harness.judge_commit("base/0/1")
        harness.judge_commit("base/0")
        harness.queue.tip += "/user" * (first == "good")
        harness.build_all()
        assert harness.queue.still_shown(harness.queue.entries[-1]) == earlier


def test_a_change_is_never_built_on_one_that_holds_it():
    harness = Harness(["good"] * 2, window=3, touched=dict.fromkeys((0, 1), frozenset("a")))
    harness.build_all()
    del harness.queue.apart[0]  # As when what it said of the target is outdated.
    harness.build_all()
    assert sorted(harness.being_gated()) == ["base/0", "base/0/1"]


def test_when_many_fail_the_line_is_short_and_the_rest_are_checked_alone():
    harness = Harness(["good"] * 8, window=5, past=[True, False] * 10)
    harness.build_all()
    assert sorted(harness.being_gated()) == ["base/0", "base/0/1", "base/2", "base/3", "base/4"]
    assert sorted(harness.run(promptly).landed) == list(range(8))


def test_a_change_neither_waits_for_one_that_shares_no_gate_nor_is_restarted_by_it():
    touched = dict(enumerate(map(frozenset, "abac")))
    harness = Harness(["red", "good", "good", "good"], window=4, touched=touched)
    harness.build_all()
    assert sorted(harness.being_gated()) == ["base/0", "base/0/2", "base/1", "base/3"]
    harness.judge_commit("base/1")
    harness.conclude()
    harness.judge_commit("base/0")
    assert harness.landed == [1] and harness.tested.count("base/3") == 1
    assert sorted(harness.being_gated()) == ["base/0", "base/1/2", "base/3"]


def test_batches_shrink_as_more_changes_fail():
    def first_batch(past):
        harness = Harness(["good"] * 16, window=1, batch=16, past=past)
        harness.build_all()
        return harness.tested[0].count("/")

    assert [first_batch([False] * bad + [True] * (18 - bad)) for bad in (0, 1, 2, 8)] == [16, 10, 5, 1]


@given(st.integers(0, 15))
def test_a_batch_is_halved_to_find_its_culprit(culprit):
    kinds = ["red" if number == culprit else "good" for number in range(16)]
    harness = Harness(kinds, window=1, batch=16).run(promptly)
    assert harness.rejected == [culprit]
    assert len(harness.tested) <= 1 + 2 * 4 + 1  # the batch, both halves at each level, and what is left


def test_the_rest_of_a_split_batch_is_rebuilt_although_a_safer_change_waits():
    harness = Harness(["good", "red", "good"], window=1, batch=2)
    harness.changes[2] = replace(harness.changes[2], evidence=Evidence(examined=True))
    later, harness.changes = harness.changes[2:], harness.changes[:2]
    harness.build_all()
    harness.judge_commit("base/0/1")
    harness.changes = [*harness.changes[1:], *later]
    assert harness.run(promptly).rejected == [1]


def test_a_green_batch_is_gated_once():
    assert len(Harness(["good"] * 16, window=1, batch=16).run(promptly).tested) == 1


def test_changes_that_arrive_while_the_window_is_full_form_a_batch():
    harness = Harness(["good"] * 5, window=1, batch=4)
    later, harness.changes = harness.changes, []
    for change in later:
        harness.changes = [*harness.changes, change]
        harness.build_all()
    assert harness.run(promptly).tested == ["base/0", "base/0/1/2/3/4"]


def test_a_batch_is_compared_with_the_commit_before_it():
    harness = Harness(["good"] * 4, window=2, batch=2)
    harness.build_all()
    assert [harness.queue.baseline(entry) for entry in harness.queue.entries if entry.full] == [
        "base",
        "base/0/1",
    ]


def test_an_entry_that_is_gated_again_has_what_was_recorded_of_it_meanwhile():
    queue, change = (
        SpeculativeQueue("base", window=1),
        PendingChange(1, task("a"), None),
    )
    queue.set_changes([change])
    (entry,) = queue.arrange()
    queue.set_changes([replace(change, evidence=Evidence(("signal",), examined=True))])
    assert not queue.arrange() and queue.entries == [entry] and entry.change.evidence.proof == ("signal",)
