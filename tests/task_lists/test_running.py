"""Running a list with the real command, and what is written back to it."""

import json
from pathlib import Path

import pytest

from bernstein import load_plan
from tests.scratch import QUIET

SAMPLES = Path(__file__).with_name("samples")
PARALLEL = "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 [P] Three\n"


def prepare(scratch, name, text, **settings):
    scratch.init(**settings)
    (scratch.repo / name).parent.mkdir(parents=True, exist_ok=True)
    (scratch.repo / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    scratch.sh("git add -A && git commit -qm list")
    ids = [task.id for task in load_plan(scratch.repo / name).tasks if not task.done]
    for task in ids:
        scratch.script(task, f"touch 'work {task}'")
    return ids


def stored(scratch, name):
    return (scratch.repo / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "encoding", "changes"),
    [
        ("boxes-under-task-headings.md", "utf-16", {"[ ] add": "[x] add", "[ ] run": "[x] run"}),
        ("story-with-notes.md", "utf-8-sig", {"[ ]": "[x]"}),
        ("backlog-task.md", "utf-8", {"To Do": "Done"}),
        ("taskmaster-tagged.json", "utf-8-sig", {'"pending"': '"done"'}),
        ("ralph-prd.json", "utf-8", {"false": "true"}),
    ],
)
def test_only_the_marks_change(scratch, name, encoding, changes):
    text = (SAMPLES / name).read_text().replace("\n", "\r\n")
    ids = prepare(scratch, name, text.encode(encoding))

    done = scratch.cli("run", name, *QUIET)

    for old, new in changes.items():
        text = text.replace(old, new)
    assert stored(scratch, name) == text.encode(encoding)
    assert scratch.landed() == ids and not scratch.sh("git status --porcelain")
    assert not [it for it in done.report["warnings"] if name in it]


def test_parallel_tasks_never_conflict_and_an_agents_own_ticks_count_for_nothing(scratch):
    prepare(scratch, "tasks.md", PARALLEL + "- [ ] T4 Four\n", max_retries=0)
    scratch.script("T1", r"touch one; sed -i 's/\[ \]/[x]/' tasks.md")
    scratch.script(
        "T2", r"touch two; sed -i '2s/\[ \]/[x]/' tasks.md; echo >>tasks.md; echo Learnt. >>tasks.md"
    )
    scratch.script("T4", "true")

    scratch.cli("run", "tasks.md", *QUIET, expect=3)

    assert (
        stored(scratch, "tasks.md").decode() == PARALLEL.replace("[ ]", "[x]") + "- [ ] T4 Four\n\nLearnt.\n"
    )
    assert [len(scratch.starts(it)) for it in ("T1", "T2", "T3")] == [1, 1, 1]


def test_an_undo_takes_its_mark_back(scratch):
    prepare(scratch, "tasks.md", PARALLEL.replace("[P] ", ""))
    scratch.cli("run", "tasks.md", *QUIET)

    scratch.cli("undo", "T2", *QUIET)

    assert stored(scratch, "tasks.md") == b"- [x] T1 One\n- [ ] T2 Two\n- [x] T3 Three\n"
    assert len(scratch.starts("T2")) == 1 and "work T2" not in scratch.files()


@pytest.mark.parametrize("how", ["setting", "untracked", "edited", "ticked"])
def test_a_list_that_is_not_ours_to_change_is_left_alone(scratch, how):
    prepare(scratch, "tasks.md", PARALLEL, task_lists={"mark_done": how != "setting"})
    if how == "untracked":
        scratch.sh("git rm -q --cached tasks.md && git commit -qm untrack")
    text = {"edited": PARALLEL + "\nA note.\n", "ticked": PARALLEL.replace("[ ] T3", "[x] T3")}.get(
        how, PARALLEL
    )
    scratch.write({"tasks.md": text})

    done = scratch.cli("run", "tasks.md", *QUIET)

    assert stored(scratch, "tasks.md").decode() == text and {"T1", "T2"} <= set(scratch.landed())
    assert any("tasks.md" in it for it in done.report["warnings"]) is (how != "setting")
    scratch.cli("run", "tasks.md", *QUIET)
    assert len(scratch.starts("T1")) == 1


def test_a_protected_list_is_marked_all_the_same(scratch):
    prepare(scratch, "tasks.md", "- [ ] T1 One\n", quality_gates={"protected_paths": ["tasks.md"]})
    scratch.cli("run", "tasks.md", *QUIET)
    assert stored(scratch, "tasks.md") == b"- [x] T1 One\n"


def test_a_backlog_folders_files_are_marked_and_beads_is_left_to_its_tool(scratch):
    task = "backlog/tasks/kiln/task-7 - Label.md"
    scratch.write({"backlog/tasks/archive/task-7 - Label.md": (SAMPLES / "backlog-task.md").read_text()})
    prepare(scratch, task, (SAMPLES / "backlog-task.md").read_text())
    scratch.write({".beads/issues.jsonl": (SAMPLES / "beads-issues.jsonl").read_text()})
    scratch.sh("git add -A && git commit -qm beads")
    for name in ("k-2", "k-3"):
        scratch.script(name, f"touch {name}")

    scratch.cli("run", "backlog", *QUIET)
    done = scratch.cli("run", ".beads/issues.jsonl", *QUIET)

    assert b"status: Done\n" in stored(scratch, task)
    assert "bd close k-2 k-3" in done.report["warnings"][-1] and not scratch.sh("git diff HEAD~2 -- .beads")


def test_the_same_command_resumes_although_the_list_has_been_marked(scratch):
    prepare(scratch, "tasks.md", "- [ ] T1 One\n- [ ] T2 Two\n")
    scratch.script("T2", "touch $HERE/begun; wait_for go; touch two")
    running = scratch.launch("run", "tasks.md", *QUIET)
    scratch.until_exists("begun")
    running.kill()
    scratch.go()

    scratch.cli("run", "tasks.md", *QUIET)

    assert len(scratch.records("run.started")) == 1 and len(scratch.starts("T2")) == 1
    assert b"[ ]" not in stored(scratch, "tasks.md")


def test_a_check_closes_with_no_change_and_a_step_for_a_person_is_a_card(scratch):
    text = "- [ ] 1. Oven\n  - [ ] 1.1 Door\n- [ ] 2. Checkpoint: all is green\n- [ ] 3. Buy wood (manual)\n- [ ] 4. Bake\n"
    _, check, by_hand, _ = prepare(
        scratch, "tasks.md", text, review={"mode": "off"}, timeouts={"approval": 0.2}
    )
    scratch.script(check, "finish 'All green.'")

    waiting = scratch.cli("run", "tasks.md", *QUIET, expect=3)

    assert [it["status"] for it in waiting.report["tasks"]] == [
        "closed",
        "closed",
        "pending_approval",
        "planned",
    ]
    assert "is for a person" in scratch.cli("pending").out
    scratch.cli("approve", by_hand)

    done = scratch.cli("run", "tasks.md", *QUIET)

    assert [bool(it["commit"]) for it in done.report["tasks"]] == [True, False, False, True]
    assert not scratch.starts(by_hand) and stored(scratch, "tasks.md").decode() == text.replace("[ ]", "[x]")


def test_the_agent_and_its_reviewer_get_the_whole_story(scratch):
    first, _ = prepare(scratch, "docs/story.md", (SAMPLES / "story-with-notes.md").read_text())
    scratch.cli("run", "docs/story.md", *QUIET)
    for prompt in (scratch.prompt(first), scratch.prompt(f"{first}.review")):
        assert all(it in prompt for it in ("FOURTEEN_DAYS", "SHED_CLOCK", "Add the table", "docs/story.md"))


def test_validate_says_what_it_saw_and_lists_are_suggested(scratch):
    prepare(scratch, ".kiro/specs/oven/tasks.md", "- [x] 1. Door\n- [ ] 2. Flue\n  Make it tall.\n")
    scratch.write({"TODO.md": "- [x] All done\n"})

    said = scratch.cli("plan", "validate", ".kiro/specs/oven/tasks.md").out
    document = json.loads(scratch.cli("plan", "validate", ".kiro/specs/oven/tasks.md", "--json").out)

    assert "read as kiro" in said and "not run: 1-door" in said
    assert [(it["done"], it["description"]) for it in document["tasks"]] == [
        (True, ""),
        (False, "Make it tall."),
    ]
    refusal = scratch.cli("run", expect=2).err
    scratch.sh("rm bernstein.yaml")
    for advice in (refusal, scratch.cli("init").out):
        assert "bernstein run .kiro/specs/oven/tasks.md" in advice and "TODO" not in advice
    assert "taskmaster" in scratch.cli("run", "TODO.md", "--format", "taskmastr", expect=2).err
