from tests.e2e.landing.support import NO_BAD_FILE, WATCHFUL, adds, gated, hold, release, statuses, verdicts


def unreviewed(scratch, *args, **settings):
    """A change takes its place in the queue only once it needs no review."""
    scratch.init(*args, **{"review": "off"} | settings)


def test_candidates_are_gated_at_once_on_those_ahead_up_to_the_window(scratch):
    unreviewed(scratch, gate=WATCHFUL + "wait_for pass-$tree", merge_queue={"window": 3})
    for name in "abcd":
        hold(scratch, name)
    run = scratch.start()
    release(scratch, *"abcd")
    scratch.until_exists("gating-a", "gating-ab", "gating-abc")
    scratch.go("pass-abc")
    scratch.go("pass-ab")
    assert sorted(gated(scratch)) == ["a", "ab", "abc"]
    assert scratch.landed() == []

    scratch.go("pass-a")
    scratch.go("pass-abcd")
    run.finish()
    assert scratch.landed() == list("abcd")
    assert sorted(gated(scratch)) == ["a", "ab", "abc", "abcd"]
    verified = [record["data"]["commit"] for record in scratch.records("change.verified")]
    assert scratch.sh("git rev-list --reverse HEAD~4..").split() == verified
    assert scratch.sh("git status --porcelain; git for-each-ref refs/bernstein") == ""


def test_those_behind_a_failure_are_rebuilt_without_it_and_charged_nothing(scratch):
    unreviewed(
        scratch, gate=WATCHFUL + "wait_for go\n" + NO_BAD_FILE, merge_queue={"window": 4}, max_retries=0
    )
    for name in "abcd":
        hold(scratch, name, adds(name, "bad" if name == "b" else "good"))
    run = scratch.start()
    release(scratch, *"abcd")
    scratch.until_exists("gating-abc", "gating-abcd")
    scratch.go()
    done = run.finish(3)

    assert scratch.landed() == list("acd")
    assert {"ac", "acd"} <= set(gated(scratch))
    assert [record["data"]["task"] for record in scratch.records("change.rejected")] == ["b"]
    for name in "cd":
        assert (done.task(name)["attempts"], len(scratch.starts(name))) == (1, 1)
    assert gated(scratch).count("a") == 1, "as the baseline of b, its pass came from the cache"


def test_of_two_changes_that_are_green_only_apart_the_second_goes_back(scratch):
    unreviewed(scratch, gate='[[ $(cat *.txt | grep -c 0020) -le 1 ]] || { echo "number taken"; exit 1; }')
    hold(scratch, "a", adds("a", "0020"))
    hold(scratch, "b", adds("b", "00$((19 + START))"))
    run = scratch.start()
    release(scratch, "a", "b")
    done = run.finish()
    assert scratch.sh("cat a.txt b.txt").split() == ["0020", "0021"]
    assert done.task("b")["attempts"] == 2
    assert "number taken" in scratch.prompt("b", 2)


def test_a_tree_that_passed_is_not_gated_again(scratch):
    unreviewed(scratch, gate=WATCHFUL)
    scratch.task("a", adds("a"))
    scratch.task("b", adds("b"), after="a")
    scratch.task("c", "rm b.txt", after="b")
    scratch.run()
    assert gated(scratch) == ["a", "ab"]
    assert verdicts(scratch, "c")["tests"]["cached"]


def start_a_batch(scratch, bad=""):
    """`a` holds the only place in the window while four more queue up behind it."""
    gate = WATCHFUL + "wait_for go\n" + NO_BAD_FILE
    unreviewed(scratch, gate=gate, merge_queue={"window": 1, "batch": 4}, max_retries=0)
    for name in "abcde":
        hold(scratch, name, adds(name, "bad" if name in bad else "good"))
    run = scratch.start()
    release(scratch, "a")
    scratch.until_exists("gating-a")
    release(scratch, *"bcde")
    scratch.go()
    return run


def test_changes_that_queue_up_behind_a_slow_gate_are_gated_as_one_batch(scratch):
    start_a_batch(scratch).finish()
    assert scratch.landed() == list("abcde")
    assert gated(scratch) == ["a", "abcde"]


def test_a_red_batch_is_bisected_and_only_the_culprit_is_charged(scratch):
    done = start_a_batch(scratch, bad="d").finish(3)
    assert scratch.landed() == list("abce")
    assert [record["data"]["task"] for record in scratch.records("change.rejected")] == ["d"]
    assert [task["attempts"] for task in done.report["tasks"]] == [1] * 5
    assert "abce" in gated(scratch)


def test_deterministic_lands_in_plan_order_through_retries_and_failures(scratch):
    unreviewed(scratch, gate=NO_BAD_FILE)
    hold(scratch, "a", f"{adds('a')}; ((START > 1)) || {adds('a', 'bad')}")
    hold(scratch, "b", adds("b", "bad"))
    hold(scratch, "c")
    hold(scratch, "d")
    run = scratch.start("--deterministic")
    release(scratch, *"dcb")
    assert scratch.landed() == []
    release(scratch, "a")
    assert statuses(run.finish(3))["b"] == "failed"
    assert scratch.landed() == list("acd")
