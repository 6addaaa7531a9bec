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
