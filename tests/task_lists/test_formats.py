"""Other tools' lists, in made-up files of their shapes."""

import json
from pathlib import Path

import pytest

from bernstein import InputError, load_plan

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = json.loads((SAMPLES / "EXPECTED.json").read_text())


def open_tasks(plan):
    return {task.id: task.depends_on for task in plan.tasks if not task.done}


def told(plan):
    return "\n".join(
        f"{it.title} {it.description} {plan.background_of(it)}" for it in plan.tasks if not it.done
    )


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sample_is_read_rightly_however_it_was_saved(load, name, encoding):
    text = (SAMPLES / name).read_text()
    plan = load((text if encoding == "utf-8" else text.replace("\n", "\r\n")).encode(encoding), name)
    assert len(open_tasks(plan)) == EXPECTED[name]["open_tasks"]
    assert len(plan.warnings) == (name == "story-done.md")
    assert [word for word in EXPECTED[name]["must_reach_an_agent"] if word not in told(plan)] == []


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("dotted-id.md", {"T001": (), "T001.5": ("T001",), "T002": ("T001.5",)}),
        ("ralph-prd.json", {"US-002": (), "US-003": ("US-002",)}),
        ("beads-issues.jsonl", {"k-2": ("k-1",), "k-3": ("k-2",)}),
        ("taskmaster-tagged.json", {"2": ("1",)}),
        (
            "optional-and-started-boxes.md",
            {
                "1-add-the-oven": (),
                "1-1-add-property-tests-for-it": ("1-add-the-oven",),
                "2-checkpoint-the-suite-is-green": ("1-add-the-oven",),
                "3-add-the-timer": ("2-checkpoint-the-suite-is-green",),
            },
        ),
    ],
)
def test_the_order_is_the_files(name, order):
    assert open_tasks(load_plan(SAMPLES / name)) == order


KIRO = """\
# Implementation Plan
- [ ] 1. Oven
  - Use FIREBRICK
  - [ ] 1.1 Door
    - _Requirements: 2.1_
  - [ ] 1.2 Flue
- [ ] 2. Checkpoint - Ensure all tests pass
- [ ] 3. Timer
- [ ] 3.1 Bell
"""
WAVES = (
    '\n## Task Dependency Graph\n```json\n{"waves": [{"tasks": ["1.1", "3.1"]}, {"tasks": ["1.2"]}]}\n```\n'
)


def test_a_kiro_parent_is_no_task_and_its_text_reaches_its_subtasks(load):
    plan = load(KIRO, "tasks.md")
    assert [it.title[:3] for it in plan.tasks] == ["1.1", "1.2", "2. ", "3.1"]
    assert ["FIREBRICK" in plan.background_of(it) for it in plan.tasks] == [True, True, False, False]
    assert [it.only_checks for it in plan.tasks] == [False, False, True, False]


def test_kiros_waves_run_side_by_side(needs):
    assert needs(KIRO + WAVES, "tasks.md") == {
        "1-1-door": (),
        "1-2-flue": ("1-1-door", "3-1-bell"),
        "2-checkpoint-ensure-all-tests-pass": ("1-1-door", "1-2-flue"),
        "3-1-bell": (),
    }


def test_an_openspec_task_holds_its_steps_and_names_the_files_beside_it(load, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "design.md").touch()
    plan = load(
        "## 1. Core\nMind the DAMPER.\n- [ ] 1.1 Door\n  - [ ] 1.1.1 Hinge\n- [x] 1.2 Flue\n", "tasks.md"
    )
    assert plan.format == "openspec" and list(open_tasks(plan)) == ["1-1-door"]
    assert all(word in told(plan) for word in ("Hinge", "DAMPER", "from tasks.md", "design.md"))


def test_spec_kits_own_checklist_is_no_work(load):
    text = "- [ ] T001 Add it\n\n## Validation Checklist\n- [ ] All contracts have tests\n"
    plan = load(text, "tasks.md")
    assert (
        list(open_tasks(plan)) == ["T001"] and "'Validation Checklist' are taken as notes" in plan.warnings[0]
    )


def test_a_heading_may_say_what_it_waits_for(needs):
    text = "## Task 1: A\n## Task 2: B\n**Depends on:** none\n## Task 3: C\n**Depends on:** Task 1, Task 2\n"
    assert needs(text, "p.md") == {"task-1-a": (), "task-2-b": (), "task-3-c": ("task-1-a", "task-2-b")}
    assert needs(text.replace("none", "the design"), "p.md")["task-2-b"] == ("task-1-a",)


def test_a_phase_without_tasks_is_one_beside_those_that_have_some(needs):
    text = "# Plan\n## Phase 1: A\n### Task 1: B\n#### Step 1: C\n## Phase 2: D\nDo it.\n## Risks\n"
    assert list(needs(text, "p.md")) == ["task-1-b", "phase-2-d"]


def test_numbered_steps_within_a_section_hold_their_boxes(needs):
    text = "# Plan\n## Steps\n### 1. Door\n- [x] cut\n### 2. Flue\n- [ ] cut\n- [ ] fit\n"
    assert list(needs(text, "p.md")) == ["1-door", "2-flue"]


@pytest.mark.parametrize(
    ("title", "is_open"),
    [
        ("✅ Task 1: Door", False),
        ("Task 1: Door (done)", False),
        ("Task 1: Door — CANCELLED", False),
        ("~~Task 1: Door~~", False),
        ("Task 1: Door\n**Status**: Complete", False),
        ("Task 1: Mark orders as done", True),
        ("Task 1: Add the status CANCELLED", True),
        ("Task 1: Door\n**Status**: Not done", True),
        ("Task 1: Door\n**Status**: Done, except for the hinge", True),
        ("Task 1: Door\n```yaml\nstatus: done\n```", True),
        ("Task 1: Door ✅ Partly", True),
        ("Task 1: Show ✅ on success", True),
        ("Task 1: Add states (cancelled, paid)", True),
    ],
)
def test_a_heading_can_say_that_it_is_over(load, title, is_open):
    assert load(f"## {title}\n## Task 2: Flue\n", "p.md").tasks[0].done is not is_open


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("Run the full test suite", "only_checks"),
        ("Verify that all tests pass", "only_checks"),
        ("Manually test it on a phone", "needs_a_person"),
        ("Get sign-off from legal", "needs_a_person"),
        ("Buy the domain (manual)", "needs_a_person"),
        ("Run the quickstart validation", "only_checks"),
        ("Verify the door is shut after baking", "only_checks"),
        ("Checkpoint 2: ensure that it builds", "only_checks"),
        ("Try it on a tablet *(manual testing required)*", "needs_a_person"),
        ("User testing with three bakers", "needs_a_person"),
        ("Checkpoint 2: the door and its hinges", None),
        ("Verify webhook signatures", None),
        ("Run the wizard to build a door", None),
        ("Checkpoint - Generate the guide", None),
        ("Full verification", "only_checks"),
        ("Run the tests and update the README", None),
        ("Ensure that retries pass the token on", None),
        ("Add a checkpoint to the training loop", None),
        ("Checkpoint the model every epoch", None),
        ("Write the manual", None),
        ("Add manual refresh", None),
    ],
)
def test_steps_that_only_check_or_need_a_person(load, title, kind):
    [task] = load(f"- [ ] 4.2 {title}\n", "t.md").tasks
    assert [it for it in ("only_checks", "needs_a_person") if getattr(task, it)] == [kind] * bool(kind)


def test_a_todo_list_needs_no_boxes(load):
    plan = load("# TODO\n- Fix it\n  - soon\n- ~~Paint it~~\n## Done\n- Buy it\n", "TODO.md")
    assert open_tasks(plan) == {"fix-it": ()} and "soon" in told(plan)


def test_twins_get_ids_of_their_own(needs):
    assert len(needs("- [ ] Commit\n- [ ] Commit\n- [ ] Commit\n", "t.md")) == 3


def records(*tasks):
    return [{"id": number, "title": "Do", "status": "pending"} | it for number, it in enumerate(tasks, 1)]


def test_deferred_work_is_left_out_with_what_needs_it_and_that_is_said(load):
    plan = load(json.dumps({"tasks": records({"status": "deferred"}, {"dependencies": [1]}, {})}), "t.json")
    assert list(open_tasks(plan)) == ["3"] and "1, 2" in plan.warnings[0]


def test_task_masters_current_tag_is_run(load, tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "state.json").write_text('{"currentTag": "next"}')
    text = json.dumps({"master": {"tasks": records({})}, "next": {"tasks": records({}, {})}})
    assert len(load(text, "tasks/tasks.json").tasks) == 2


@pytest.mark.parametrize(
    ("name", "text", "cause", "format", "count"),
    [
        ("t.json", json.dumps({tag: {"tasks": records({})} for tag in "ab"}), "tags a, b", "taskmaster:b", 1),
        (
            "t.json",
            json.dumps({"tasks": records({"status": "done", "role": "qa"})}),
            "`role`",
            "taskmaster",
            0,
        ),
        ("t.md", "## Task 1: A\n## Also\n- [ ] B\n- [ ] C\n", "outside the tasks", "todo", 2),
        ("t.md", "- [ ] T1 A\n## Also\n- [ ] B\n", "no id", "spec-kit", 1),
        ("t.md", "# Idea\n## Overview\n## Login\n## Logout\n", "unclear", "headings", 2),
    ],
)
def test_a_file_that_could_mean_two_things_asks(load, tmp_path, name, text, cause, format, count):
    with pytest.raises(InputError, match=f"{cause}.*--format"):
        load(text, name)
    assert len(open_tasks(load_plan(tmp_path / name, format=format))) == count


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("prd.json", '{"userStories": [\n{"passes": false,,}]}', r"prd.json:2: This is not valid JSON"),
        ("prd.json", '```json\n{"userStories": []}\n```\n', r"prd.json:1: This is not valid JSON"),
        ("issues.jsonl", "", "no tasks.*its own tool"),
        ("issues.jsonl", '{"id": "a", "title": "A"}\n<<<<<<< HEAD\n', r"issues.jsonl:2: .*beads"),
        ("t.md", "### Task 1: A\n```md\n```sh\n```\n```\n### Task 2: B\n```\n", r"t.md:6: .*code block"),
    ],
)
def test_a_damaged_file_is_blamed_for_what_it_is(load, name, text, said):
    with pytest.raises(InputError, match=said) as caught:
        load(text, name)
    assert "YAML" not in str(caught.value)


def test_what_blocks_a_beads_epic_blocks_its_tasks_and_an_epic_stands_for_them(needs):
    def issue(name, kind="task", **links):
        needed = [{"depends_on_id": it, "type": link.replace("_", "-")} for link, it in links.items()]
        return json.dumps(
            {"id": name, "title": name, "status": "open", "issue_type": kind, "dependencies": needed}
        )

    issues = [
        issue("a"),
        issue("e", "epic", blocks="a"),
        issue("b", parent_child="e"),
        issue("c", blocks="e", related="a"),
    ]
    assert needs("\n".join(issues), "issues.jsonl") == {"a": (), "b": ("a",), "c": ("b",)}


def test_a_backlog_folder(tmp_path):
    (folder := tmp_path / "backlog/tasks").mkdir(parents=True)
    more = {
        "1": "",
        "1.1": "parent_task_id: task-1",
        "2": "dependencies: [TASK-001, task-9]\nassignee: [@ann]",
    }
    for number, keys in more.items():
        (folder / f"task-{number} - A.md").write_text(
            f"---\nid: task-{number}\ntitle: A\nstatus: To Do\n{keys}\n---\n"
        )
    (folder / "readme.md").write_text("# About\n")

    assert open_tasks(load_plan(folder.parent)) == {
        "task-1": ("task-1.1",),
        "task-1.1": (),
        "task-2": ("task-1",),
    }
    with pytest.raises(InputError, match="task-2 waits for task-1"):
        load_plan(folder / "task-2 - A.md")


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("Verification", "only_checks"), ("Manual testing", "needs_a_person"), ("Oven", None)],
)
def test_a_heading_says_what_kind_its_steps_are(load, heading, kind):
    check, change = load(
        f"## 4. {heading}\n- [ ] 4.1 Check the door\n- [ ] 4.2 Write a guide\n", "t.md"
    ).tasks
    assert [it for it in ("only_checks", "needs_a_person") if getattr(check, it)] == [kind] * bool(kind)
    assert not (change.only_checks or change.needs_a_person)


def test_a_ticked_task_with_only_manual_steps_left_is_for_a_person(load):
    assert load("- [x] Door\n  - [x] Hang it\n  - [ ] Manual: slam it\n", "t.md").tasks[0].needs_a_person


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] 1. Oven\n  - Lay FIREBRICK\n  - Fit the flue\n- [ ] 1.1 Door\n",
        "- [ ] 1. Oven\n  - Lay FIREBRICK\n  - [ ] 1.1 Write a smoke test\n",
    ],
)
def test_a_kiro_parent_with_work_of_its_own_runs_before_its_subtasks(load, text):
    plan = load(text, "tasks.md")
    parent, child = plan.tasks
    assert child.depends_on == (parent.id,) and "(1.1) are separate" in parent.description
    assert "FIREBRICK" in parent.description and "FIREBRICK" in plan.background_of(child)


def test_an_optional_section_keeps_its_own_order_and_blocks_nothing(needs):
    text = "## Oven\n- [ ] A\n## Paint (optional)\n- [ ] B\n- [ ] C\n## Bread\n- [ ] D\n"
    assert needs(text, "t.md") == {"a": (), "b": ("a",), "c": ("b",), "d": ("a",)}


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Door\n## Deferred\n- [ ] Flue\n",
        "- [ ] Door\n## Phase 2: Deferred safety improvements\n- [ ] Flue\n",
        "- [ ] Door\n# DEPRECATED: The clay oven\n- [ ] Flue\n",
        "- [ ] Door\n- [ ] Flue (deferred; there is no\n  pipe yet)\n",
        "# Plan\n## Phases\n### Phase 1: Door\n## Future ideas\n### Phase 2: Flue\n",
    ],
)
def test_work_that_is_set_aside_is_left_out_and_that_is_said(load, text):
    plan = load(text, "t.md")
    assert [it.title[-4:] for it in plan.tasks] == ["Door"] and "flue" in plan.warnings[0]


def test_an_item_is_told_what_it_is_listed_under(load):
    door, flue = load("# TODO\n\nOven:\n\n- **Door**\n\nShed:\n\n- Flue\n", "TODO.md").tasks
    assert door.title == "Door" and "Oven" in door.description and "Shed" in flue.description
    assert "Oven" in load("- Oven\n  - [ ] Door\n", "t.md").tasks[0].description


def test_items_that_may_be_the_details_of_their_sections_are_asked_about(load, tmp_path):
    text = "# TODO\n## Door\nThe door lets the heat out, and there are several ways to mend that:\n- Rope\n- Clay\n"
    with pytest.raises(InputError, match="--format headings"):
        load(text, "TODO.md")
    assert list(open_tasks(load_plan(tmp_path / "TODO.md", format="headings"))) == ["door"]


def test_a_story_without_tasks_is_one_whatever_checklists_are_ticked(load):
    text = "# Story 1: Door\n## Definition of Done\n- [ ] It shuts\n## Risk check\n- [x] No fire\n"
    assert list(open_tasks(load(text, "s.md"))) == ["story-1-door"]
    assert not open_tasks(load(text.replace("Door\n", "Door\nStatus: Done\n"), "s.md"))


def test_odd_files_in_a_backlog_folder_are_named(tmp_path):
    task = "---\nid: task-1\ntitle: Door\nstatus: To Do\n---## Description\nHang it.\n"
    (tmp_path / "task-1 - Door.md").write_text(task)
    (tmp_path / "task-2 - Flue.md").write_text("# Flue\n")
    plan = load_plan(tmp_path)
    assert "Hang it." in plan.tasks[0].description and "task-2 - Flue.md" in plan.warnings[0]
    (tmp_path / "task-1 - Lid.md").write_text(task)
    with pytest.raises(InputError, match=r"Door\.md.*Lid\.md"):
        load_plan(tmp_path)


def test_records_that_share_an_id_are_not_given_a_line(load):
    with pytest.raises(InputError, match="Several tasks have the id '1'"):
        load(json.dumps({"tasks": records({}, {"id": 1})}), "t.json")


def test_nothing_waits_for_a_task_whose_title_begins_with_optional(needs):
    assert needs("- [ ] A\n- [ ] **(Optional) B**\n- [ ] C\n", "t.md")["c"] == ("a",)


def test_an_optional_kiro_parent_groups_its_subtasks_and_they_keep_their_order(needs):
    text = "- [ ] 1. Oven\n- [ ]* 2. Paint\n- [ ]* 2.1 Prime\n- [ ]* 2.2 Coat\n- [ ] 3. Bread\n"
    assert needs(text, "t.md") == {
        "1-oven": (),
        "2-1-prime": ("1-oven",),
        "2-2-coat": ("2-1-prime",),
        "3-bread": ("1-oven",),
    }


def test_boxes_need_no_bullets(load):
    assert list(open_tasks(load("[ ] Door\n[x] Flue\n[ ] Lid\n", "TODO.md"))) == ["door", "lid"]


def test_a_tick_in_a_heading_does_not_close_boxes_that_are_all_open(load):
    plan = load("## Task 1: ✅ Door\n- [ ] Hang it\n## Task 2: Flue ✅ Done\n- [ ] Fit it\n", "t.md")
    assert list(open_tasks(plan)) == ["task-1-door"] and "will run" in plan.warnings[0]


@pytest.mark.parametrize("heading", ["## ~~Shed~~", "<s>Shed</s>\n---"])
def test_the_items_under_a_struck_heading_do_not_run(load, heading):
    assert list(open_tasks(load(f"- [ ] Door\n\n{heading}\n- [ ] Roof\n", "t.md"))) == ["door"]


def test_a_todo_lists_sections_without_items_are_named_or_asked_about(load):
    text = "# Oven\n- Door\n# Shed\nMend the roof.\n"
    assert "TODO.md:3" in load(text, "TODO.md").warnings[0]
    with pytest.raises(InputError, match="--format headings"):
        load(text + "# Yard\n\nSweep it.\n", "TODO.md")


def test_the_steps_of_a_rollback_are_not_taken_for_the_plan(load, tmp_path):
    with pytest.raises(InputError, match=r"Rollback plan.*--format"):
        load("# Oven\n## Design\n## Rollback plan\n### Step 1: Cool it\n### Step 2: Raze it\n", "t.md")
    assert len(load_plan(tmp_path / "t.md", format="headings").tasks) == 2


@pytest.mark.parametrize(("column", "left"), [("Phase", 1), ("Risk", 2)])
def test_a_table_can_say_which_headings_are_done(load, column, left):
    table = f"| {column} | Status |\n|--|--|\n| 1. Door | ✅ Done |\n| 2 | Not done |\n"
    assert len(open_tasks(load(f"# Oven\n{table}## Phase 1: Door\n## Phase 2: Flue\n", "t.md"))) == left


def test_a_command_under_verification_only_checks(load):
    plan = load("## Verification\n- [ ] `make oven` is clean\n- [ ] `Oven` gets a door\n", "t.md")
    assert [it.only_checks for it in plan.tasks] == [True, False]


def test_struck_and_deferred_items_may_have_a_remark(load):
    text = "# TODO\n- <del>Door</del> _(ann, May)_\n- Flue — deferred: no pipe\n- Add deferred: loading\n"
    assert list(open_tasks(load(text, "TODO.md"))) == ["add-deferred-loading"]


def test_versions_in_a_todo_list_are_not_taken_for_its_tasks(load):
    with pytest.raises(InputError, match="--format todo"):
        load("# TODO\n## Next\n- Door\n- Flue\n## Old\n### 0.2.0\n- Lid\n### 0.1.0\n", "TODO.md")


def test_a_task_heading_in_another_script_holds_its_boxes(load):
    plan = load("## Задача 1.1: Дверь\n- [x] a\n## Задача 1.2: Труба\n- [ ] b\n- [ ] c\n", "t.md")
    assert [it.done for it in plan.tasks] == [True, False]


def test_kiro_parents_have_work_of_their_own_if_most_in_the_file_do(needs):
    text = "".join(f"- [ ] {n}. Oven\n  - Lay\n  - Fire\n- [ ] {n}.1 Door\n" for n in (1, 2))
    assert "3-shed" in needs(f"{text}- [ ] 3. Shed\n  - Raise\n- [ ] 3.1 Roof\n", "t.md")


@pytest.mark.parametrize(("heading", "left"), [("Status", 1), ("What you will have", 2)])
def test_a_status_section_can_say_which_headings_are_done(load, heading, left):
    text = f"## Task 1: Door\n## Task 2: Flue\n## {heading}\n- ✅ **Task 1**: hung\n- Task 2: begun\n"
    assert len(open_tasks(load(text, "t.md"))) == left


@pytest.mark.parametrize("heading", ["Cleanup tasks", "Phase 2: Yard"])
def test_work_that_is_not_headed_as_the_tasks_are_is_named(load, heading):
    assert "t.md:3" in load(f"# Oven\n## Task 1: Door\n## {heading}\nSweep.\n", "t.md").warnings[0]


def test_a_beads_issue_may_list_its_blockers_by_id(needs):
    issues = records({"id": "a", "status": "open"}, {"id": "b", "status": "open", "blockedBy": ["a"]})
    assert needs("\n".join(map(json.dumps, issues)), "issues.jsonl") == {"a": (), "b": ("a",)}


def test_a_backlog_subtask_waits_for_what_its_parent_waits_for(tmp_path):
    more = {"1": "", "2": "dependencies: [task-1, task-2.1]", "2.1": "parent_task_id: task-2"}
    for number, keys in more.items():
        (tmp_path / f"task-{number}.md").write_text(
            f"---\nid: task-{number}\ntitle: A\nstatus: To Do\n{keys}\n---\n"
        )
    assert open_tasks(load_plan(tmp_path))["task-2.1"] == ("task-1",)


def test_an_open_box_that_words_close_is_pointed_out(load):
    assert "t.md:2" in load("- [ ] Door\n- [ ] Flue (cancelled)\n", "t.md").warnings[0]


@pytest.mark.parametrize("heading", ["## Recently completed", "## Shed ✅", "\n**Done:**"])
def test_plain_items_under_a_heading_that_says_done_are_done(load, heading):
    assert list(open_tasks(load(f"# TODO\n- Door\n{heading}\n- Roof\n", "TODO.md"))) == ["door"]


def test_a_phase_or_an_item_that_lacks_its_box_runs_in_its_place(load):
    text = "# TODO\n## Phase 1: Oven\n- [ ] Door\n- Lid\n## Phase 2: Shed\n- SLATE\n## Phase 3: Yard\n- [ ] Gate\n"
    plan = load(text, "t.md")
    assert open_tasks(plan) == {
        "door": (),
        "lid": ("door",),
        "phase-2-shed": ("lid",),
        "gate": ("phase-2-shed",),
    }
    assert "SLATE" in plan.tasks[2].description


def test_the_boxes_of_a_final_verification_are_a_check_after_the_tasks(load):
    door, check = load("# Oven\n### Task 1: Door\n## Final verification\n- [ ] It shuts\n", "t.md").tasks
    assert check.only_checks and check.depends_on == (door.id,)


def test_a_heading_that_waits_for_a_later_one_moves_below_it(needs):
    text = "## Task 1: A\nDepends on: Task 2\n## Task 2: B\n## Task 3: C\n"
    assert needs(text, "t.md") == {"task-1-a": ("task-2-b",), "task-2-b": (), "task-3-c": ("task-1-a",)}


def test_records_wait_for_what_their_subtasks_need_and_stories_that_do_not_say_keep_their_order(needs):
    tasks = records({}, {"subtasks": [{"id": 1, "dependencies": ["1.2"]}]})
    assert needs(json.dumps({"tasks": tasks}), "t.json")["2"] == ("1",)
    stories = [it | {"passes": False} for it in records({}, {"dependsOn": [1]}, {})]
    assert needs(json.dumps({"userStories": stories}), "prd.json")["3"] == ("2",)
