from tests.e2e.landing.support import NO_BAD_FILE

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


def test_a_budget_neither_strands_finished_entries_nor_has_their_work_paid_for_again(scratch):
    scratch.init(model="sonnet", max_agents=1, review={"reviewers": [{"model": "opus"}]})
    scratch.task("a", "COST=0.6; echo $START >a.txt", attempts=3)
    scratch.script("a", r"""finish '{\"verdict\": \"pass\"}'""", role="reviewer")
    scratch.run("--budget", "1", expect=3)
    assert scratch.reached("a", "done")

    scratch.run("--budget", "9")

    assert [start.role for start in scratch.starts("a")] == ["backend", "backend", "reviewer"]
    assert scratch.sh("cat a.txt") == "1"
