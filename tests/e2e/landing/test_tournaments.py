import pytest

from tests.e2e.landing.support import NO_BAD_FILE, roles

# Entries start together, so each takes its number by making a folder.
DRAW = 'n=1; until mkdir "$HERE/$BERNSTEIN_TASK_ID-$n" 2>/dev/null; do ((n++)); done\n'


def test_the_smallest_entry_that_passes_wins_whichever_finishes_first(scratch):
    scratch.init(gate=NO_BAD_FILE, max_retries=0)
    entries = """case $n in
        1) wait_for a-5; seq 2 >a.txt ;;
        2) echo bad >a.txt ;;
        3) seq 9 >a.txt ;;
        4) exit 1 ;;
    esac"""
    scratch.task("a", DRAW + entries, attempts=5)
    done = scratch.run()
    assert scratch.sh("cat a.txt") == "1\n2"
    assert scratch.landed() == ["a"]
    assert len(scratch.starts("a")) == 5
    assert done.task("a")["attempts"] == 1


def test_entries_take_turns_on_one_agent_and_a_lost_tournament_is_retried_alone(scratch):
    scratch.init(gate=NO_BAD_FILE, max_agents=1)
    scratch.task("tie", "echo entry-$START >tie.txt", attempts=3)
    scratch.task("lost", "if ((START < 3)); then echo bad; else echo good; fi >lost.txt", attempts=2)
    done = scratch.run()
    assert scratch.sh("cat tie.txt lost.txt") == "entry-1\ngood"
    assert (len(scratch.starts("lost")), done.task("lost")["attempts"]) == (3, 2)


def test_a_budget_does_not_strand_finished_entries(scratch):
    scratch.init(model="sonnet", max_agents=1, review={"reviewers": [{"model": "opus"}]})
    scratch.task("a", "COST=0.6; echo $START >a.txt", attempts=3)
    scratch.script("a", r"""finish '{\"verdict\": \"pass\"}'""", role="reviewer")
    scratch.run("--budget", "1")

    assert [start.role for start in scratch.starts("a")] == ["backend", "backend", "reviewer"]
    assert scratch.sh("cat a.txt") == "1"


def test_reviewed_tournaments_go_on_after_the_budget_is_raised_and_nothing_is_paid_for_twice(scratch):
    scratch.init(gate=NO_BAD_FILE, model="sonnet", max_agents=1, review={"reviewers": [{"model": "opus"}]})
    # The smaller an entry, the sooner it is tried: one fails the gate, one the review, and the largest lands.
    entries = "COST=0.2; case $START in 1) echo bad ;; 2) echo ugly; echo ;; 3) seq 3 ;; esac >$BERNSTEIN_TASK_ID.txt"
    review = (
        r"""COST=0.1; grep -q ugly *.txt && said=fail || said=pass; finish '{\"verdict\": \"'$said'\"}'"""
    )
    for name, after in (("a", []), ("b", ["a"])):
        scratch.task(name, entries, after, attempts=3)
        scratch.script(name, review, role="reviewer")

    # The money lasts for all of a, and for b's entries, but not for their review.
    spent = scratch.run("--hard-budget", "1.35", expect=3)
    assert scratch.landed() == ["a"] and "bernstein resume --hard-budget" in spent.err
    assert scratch.resume(expect=3).report["cost_usd"] == spent.report["cost_usd"]
    done = scratch.resume("--hard-budget", "5")

    assert scratch.landed() == ["a", "b"]
    assert scratch.sh("cat a.txt b.txt").split() == ["1", "2", "3"] * 2
    assert scratch.sh("git log -p -- '*.txt' | grep -c -e bad -e ugly || true") == "0"
    for name in "ab":
        assert roles(scratch, name) == ["backend"] * 3 + ["reviewer"] * 2
        assert done.task(name)["attempts"] == 1
    assert done.report["cost_usd"] == pytest.approx(1.6)
    assert scratch.cli("recap").out.count("review: fail") == 2


def test_entries_that_a_budget_cut_off_get_their_turn_if_the_finished_ones_fail(scratch):
    scratch.init(gate=NO_BAD_FILE, max_agents=1, max_retries=0)
    scratch.task("a", "COST=1; if ((START < 3)); then echo bad; else echo good; fi >a.txt", attempts=3)
    assert scratch.run("--budget", "1", expect=3).task("a")["status"] == "open"

    done = scratch.resume("--budget", "9")

    assert (len(scratch.starts("a")), done.task("a")["attempts"]) == (3, 1)


def test_finished_entries_compete_in_the_run_of_an_edited_plan(scratch):
    scratch.init(gate=NO_BAD_FILE, max_agents=1)
    entries = (
        'case $START in 1) echo bad ;; 2) seq 2 ;; 3) touch "$HERE/third"; wait_for never ;; esac >a.txt'
    )
    scratch.task("a", entries, attempts=3)
    run = scratch.start()
    scratch.until_exists("third")
    run.kill()

    scratch.task("b", "touch b.txt")
    scratch.run()

    assert scratch.sh("cat a.txt") == "1\n2"
    assert len(scratch.starts("a")) == 3
