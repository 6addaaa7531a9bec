def test_add_task_names_a_bad_value_and_what_the_task_will_wait_for(scratch, cli):
    scratch.init()

    assert cli("add-task", "A", "--priority", "9", expect=2).err.startswith("error: priority: '9' is not")
    assert "if its plan or the backlog has b." in cli("add-task", "A", "--depends-on", "b").out


def test_steering_a_dead_letter_says_what_starts_it_again(scratch, cli):
    scratch.init(max_retries=0)
    scratch.task("a", "exit 1")
    scratch.run(expect=3)

    assert "`bernstein dead-letter retry a`" in cli("steer", "a", "Try harder").out
