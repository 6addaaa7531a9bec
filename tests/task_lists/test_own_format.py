import pytest

from bernstein.errors import InputError

LIST = """\
---
budget: $5
---
# Shop

## Setup
- [X] [T001] Start
* [ ] [us1] **T002** [p] Rename a -> b <!-- soon -->
  Keep the old name.
  - [ ] In the docs too

## Finish
1. [ ] T003: [WIP] Wire it in → t001, T002

```
- [ ] T004 An example
```
<!--
- [ ] T005 Dropped
-->
See [the notes](notes.md): T001 comes first.
"""


@pytest.mark.parametrize("name", ["tasks.md", "TODO.MD"])
def test_a_task_list(load, name):
    plan = load(LIST.replace("\n", "\r\n").encode("utf-16"), name)
    assert (plan.name, plan.budget, plan.warnings) == ("Shop", 5, ())
    assert [task.model_dump(exclude_defaults=True) for task in plan.tasks] == [
        {"id": "T001", "title": "Start", "stage": "Setup", "alone": True, "done": True},
        {
            "id": "T002",
            "title": "Rename a -> b",
            "description": "Keep the old name.\n- [ ] In the docs too",
            "stage": "Setup",
            "story": "US1",
        },
        {
            "id": "T003",
            "title": "[WIP] Wire it in",
            "stage": "Finish",
            "alone": True,
            "depends_on": ("T001", "T002"),
        },
    ]


def test_without_arrows_the_list_runs_in_order(needs):
    lines = ["[ ] T1 a", "[x] T2 b", "[ ] T3 [P] c", "[ ] T4 [P] d (depends on T3)", "[ ] T5 e", "[ ] T6 f"]
    assert needs("- " + "\n- ".join(lines), "tasks.txt") == {
        "T1": (),
        "T2": (),
        "T3": ("T1",),
        "T4": ("T3",),
        "T5": ("T4",),
        "T6": ("T5",),
    }


@pytest.mark.parametrize(
    ("between", "note"),
    [("## Core", ""), ("\n**Core:**", ""), ("", "T1-T2 block T3"), ("", "T3, T4: after T2"), ("", "T2 → T3")],
)
def test_parallel_tasks_run_together_only_in_one_list_and_if_no_note_orders_them(needs, between, note):
    text = f"- [ ] T1 [P] a\n- [ ] T2 [P] b\n{between}\n- [ ] T3 [P] c\n- [ ] T4 [P] d\n## Notes\n{note}\n"
    assert needs(text, "t.md") == {"T1": (), "T2": (), "T3": ("T1", "T2"), "T4": ("T1", "T2")}


def test_a_parallel_task_waits_for_a_neighbour_that_it_names(needs):
    assert needs("- [ ] T1 [P] a\n- [ ] T2 [P] Test the door of T1\n", "t.md")["T2"] == ("T1",)


def test_a_note_against_the_written_order_is_pointed_out(load):
    assert "(depends on T2)" in load("- [ ] T1 a\n- [ ] T2 b\n\nT2 blocks T1.\n", "t.md").warnings[0]


def test_arrows_replace_the_order_and_words_only_move_their_task(needs):
    text = "- [ ] T1 a {}\n- [ ] T2 b\n- [ ] T3 c\n- [ ] T4 d"
    assert needs(text.format("-> T3"), "t.md") == {"T1": ("T3",), "T2": (), "T3": (), "T4": ()}
    assert needs(text.format("(depends on T3)"), "t.md") == {
        "T1": ("T3",),
        "T2": (),
        "T3": ("T2",),
        "T4": ("T1",),
    }
    with pytest.raises(InputError, match="cycle"):
        needs("- [ ] T1 a (depends on T2)\n- [ ] T2 b (depends on T1)", "t.md")


def test_a_list_needs_no_ids(needs):
    assert needs("- [ ] Add it\n  - [ ] neatly\n- [ ] Test it", "t.md") == {
        "add-it": (),
        "test-it": ("add-it",),
    }


@pytest.mark.parametrize(
    "line",
    [
        "- [ ] No id",
        "- T2 No box",
        "> - [ ] T2 Quoted",
        "### [ ] T2 Heading",
        "> - [ ] Quoted",
        "- [/] Half done",
    ],
)
def test_nothing_like_a_task_is_skipped(load, line):
    with pytest.raises(InputError, match=r"t\.md:2"):
        load(f"- [ ] T1 a\n{line}", "t.md")


def test_what_is_ticked_needs_no_id_but_hides_no_open_item(load):
    assert len(load("- [ ] T1 a\n- [x] No id\n> - [x] T2 Quoted", "t.md").tasks) == 1
    plan = load("- [x] T1 a\n  - [ ] The rest", "t.md")
    assert not plan.tasks[0].done and "t.md:2" in plan.warnings[0]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (("a" * 99 + "\n") * 50_000, "4,000,000"),
        ("\n" * 300_000, "200,000"),
        ("- [ ] a\n" * 60_000, "50,000"),
        ("- [ ] T1 " + "[P]" * 50_000, "100,000"),
        (
            "".join(f"# {k}\n" + "".join(f"- [ ] T{k}{n} [P] a\n" for n in range(4000)) for k in (1, 2, 9)),
            "10,000,000",
        ),
    ],
    ids=["size", "lines", "items", "line", "dependencies"],
)
def test_an_oversized_list_is_refused(load, text, limit):
    with pytest.raises(InputError, match=limit):
        load(text, "t.md")


def test_colours_and_odd_spaces_do_not_hide_a_task(load):
    assert load("\x1b[32m- [\xa0] T1 a\xa0b\x1b[0m\n\ufeff- [] T2 c", "t.md").tasks == (
        load("- [ ] T1 a b\n- [ ] T2 c", "t.md").tasks
    )


def test_all_problems_come_at_once(load):
    with pytest.raises(InputError) as caught:
        load("- [ ] T1 a -> T9\n- [ ] T1 b\n- [?] T2 c\n- [ ] T3 d -> T1 maybe\n- [ ] T4\n```\n", "t.md")
    assert [problem.line for problem in caught.value.problems] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("arrow", ["-->", "=>", "⟶", "⇒", "-\\>", "-&gt;", "\n  ->", "->\n ", "-> T1,\n"])
def test_an_arrow_counts_however_it_was_typed_escaped_or_wrapped(load, arrow):
    plan = load(f"- [ ] T1 a\n- [ ] T2 b -> T1\n- [ ] T3 c {arrow} T1, T2\n", "t.md")
    assert (plan.tasks[2].title, plan.tasks[2].description) == ("c", "")
    assert plan.tasks[2].depends_on == ("T1", "T2")


def test_a_formatters_backslashes_change_nothing(load):
    plain = "- [x] [T1] a\n- [ ] T2 [P] [US1] b -> [T1]\n"
    assert load(plain.replace("[", "\\[").replace("]", "\\]"), "t.md").tasks == load(plain, "t.md").tasks


def test_a_wrapped_line_reaches_the_agent_and_a_reference_is_no_box(load):
    plan = load("- [ ] Add the loader,\nand cache it\n\nProse.\n- [1] A source\n", "t.md")
    assert [(task.title, task.description) for task in plan.tasks] == [("Add the loader,", "and cache it")]
