"""A split task's own commit is empty, so a later run has to look for its subtasks."""

from tests.scratch import QUIET

SPLIT = r"finish 'BERNSTEIN:SUBTASKS\ntasks:\n- {id: x, title: X}\n- {id: y, title: Y, depends_on: [x]}'"
ALL = ["first", "big.x", "big.y.x", "big.y.y", "big.y", "big"]


def split_twice(scratch, last="touch yy"):
    scratch.task("first", "touch first")
    scratch.task("big", SPLIT, after=["first"])
    scratch.script("big.x", "touch x")
    scratch.script("big.y", SPLIT)
    scratch.script("big.y.x", "touch yx")
    scratch.script("big.y.y", last)


def test_subtasks_that_landed_elsewhere_are_brought_along_and_a_squash_of_them_counts(scratch):
    scratch.init()
    split_twice(scratch)
    scratch.run("--target", "elsewhere")

    scratch.run()
    assert scratch.landed() == ALL
    assert {"x", "yx", "yy"} <= scratch.files()

    scratch.sh(f"git reset -q --soft HEAD~{len(ALL)}; git commit -qm squashed")
    scratch.run()
    assert scratch.landed() == []
    assert [len(scratch.starts(name)) for name in ALL] == [1] * len(ALL)


def test_a_task_is_not_split_again_because_another_run_came_between(scratch):
    scratch.init(max_retries=0)
    split_twice(scratch, last="((START > 1)) && touch yy")
    scratch.run(expect=3)
    scratch.script("other", "touch other")
    (scratch.here / "other.yaml").write_text("name: other\nsteps: [{id: other, title: Other}]\n")
    scratch.cli("run", "../other.yaml", *QUIET)

    scratch.run()

    assert scratch.landed() == [*ALL[:3], "other", *ALL[3:]]
    assert [len(scratch.starts(name)) for name in ALL] == [1, 1, 1, 2, 1, 1]


def test_a_split_task_counts_as_landed_once_its_reverts_are_dropped(scratch):
    scratch.init()
    split_twice(scratch)
    scratch.run()
    scratch.sh("git tag landed")
    scratch.cli("undo", "big", *QUIET)
    scratch.sh("git reset -q --hard landed")

    assert scratch.run().task("big")["skipped"]
