"""A task file that a run does not carry out keeps it from succeeding."""

import pytest

OPEN = ".sdd/backlog/open"
WAITS = "title: Later\ndepends_on: nothing\n"


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [("later.yaml", WAITS, "waits for 'nothing'"), ("a.yaml", "title: Not the plan's\n", "has another 'a'")],
)
def test_a_file_that_cannot_join_the_plan_fails_the_run(scratch, file, text, why):
    scratch.init()
    scratch.task("a", "touch a")
    scratch.write({f"{OPEN}/{file}": text})
    plan = scratch.plan()
    assert why in (done := scratch.cli("run", plan, "--dry-run")).out + done.err

    for _ in range(2):  # The second run ends with its first record, since its task has landed.
        report = scratch.cli("run", plan, "--json-status", expect=3).report
        assert file in report["reason"] and why in str(report["warnings"])
    assert scratch.landed() == ["a"]

    scratch.sh(f"rm {OPEN}/{file}")
    scratch.cli("resume")


def test_of_two_files_with_one_id_the_second_is_not_passed_over(scratch):
    scratch.init()
    scratch.script("a", "touch a$START")
    scratch.write({f"{OPEN}/{name}.yaml": f"id: a\ntitle: {name}\n" for name in ("one", "two")})
    assert "two.yaml" in scratch.cli("run", "--json-status", expect=3).report["reason"]
    scratch.cli("run")
    assert scratch.landed() == ["a", "a"]


@pytest.mark.parametrize("text", ["[]", WAITS, "title: Later\ncli: no-such-agent\n"])
@pytest.mark.parametrize("mended", [False, True])
def test_a_file_dropped_into_a_live_run_fails_it_unless_it_is_mended(scratch, text, mended):
    scratch.init()
    scratch.task("a", "touch $HERE/began; wait_for go; touch a")
    scratch.script("later", "touch later")
    running = scratch.start()
    scratch.until_exists("began")
    scratch.write({f"{OPEN}/later.yaml": text})
    scratch.until(lambda: scratch.records("run.files_left_out"))
    if mended:
        scratch.write({f"{OPEN}/later.yaml": "title: Later\n"})
        scratch.until(lambda: scratch.landed() == ["later"])
    scratch.go()
    report = running.finish(expect=0 if mended else 3).report
    assert mended or "later.yaml" in report["reason"]


def test_a_file_dropped_as_the_last_task_lands_is_run(scratch):
    scratch.init(gate=f'[[ -e late ]] || echo "title: Late" >"$HERE/repo/{OPEN}/late.yaml"')
    scratch.task("a", "touch a", signals=[{"type": "test_passes", "value": "test -e a"}])
    scratch.script("late", "touch late")
    assert not scratch.run().report["warnings"]
    assert scratch.landed() == ["a", "late"] and not scratch.sh(f"ls {OPEN}")
