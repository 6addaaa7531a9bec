import gc
import json

import pytest

from bernstein.errors import InputError
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Signal
from bernstein.plan.write import dump_plan

PLAN = """\
name: Café
budget: "$15"
stages:
  - name: Web
    depends_on: Base
    steps:
      - title: Créer l'API
        description: |
          One.
          Two.
        depends_on: no
  - name: Base
    steps:
      - {id: no, title: 2024}
      - {name: cache, instruction: Add a cache}
"""


def step(text):
    return parse_plan(f"steps:\n- {{{text}}}", source="p").tasks[0]


def test_stages_are_flattened(load):
    plan = load(PLAN)
    assert (plan.name, plan.budget, plan.warnings) == ("Café", 15, ())
    assert [(task.id, task.title, task.stage, task.depends_on) for task in plan.tasks] == [
        ("creer-l-api", "Créer l'API", "Web", ("no", "cache")),
        ("no", "2024", "Base", ()),
        ("cache", "Add a cache", "Base", ()),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_any_encoding_and_line_end(load, encoding, newline):
    assert load(PLAN.replace("\n", newline).encode(encoding)).tasks == load(PLAN).tasks


def test_another_encoding_is_named_with_its_line(load):
    with pytest.raises(InputError, match=r"plan.yaml:1: This line is not valid UTF-8. Save it as UTF-8."):
        load(PLAN.encode("cp1252"))


@pytest.mark.parametrize(
    "saved", [PLAN.replace("  ", "\xa0\xa0"), f"```yaml\n{PLAN}```\n", f"---\n{PLAN}---\n", PLAN + "\x1a"]
)
def test_pasted_text(load, saved):
    assert load(saved) == load(PLAN)


def test_an_answer_may_have_prose_around_its_code_block():
    answer = "Here it is:\n```json\n" + json.dumps({"tasks": [{"title": "🎉 Go"}]}) + "\n```\nDone."
    assert parse_plan(answer, source="answer").tasks[0].title == "🎉 Go"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("goal: Do it", ("do-it", "Do it", "")),
        ("name: Set up DB", ("Set up DB", "Set up DB", "")),
        ("id: a, name: Nice, instruction: Long", ("a", "Nice", "Long")),
        ("title: T, goal: G, description: D", ("t", "T", "G\n\nD")),
        ('name: a, instruction: "One\\nTwo"', ("a", "One", "One\nTwo")),
        ("title: Добавить кэш", ("добавить-кэш", "Добавить кэш", "")),
    ],
)
def test_no_text_is_lost(keys, expected):
    task = step(keys)
    assert (task.id, task.title, task.description) == expected


@pytest.mark.parametrize(("written", "rank"), [("5", 5), ("P0", 1), ("p4", 5), ("Critical", 1), ("low", 4)])
def test_priorities(written, rank):
    assert step(f"title: a, priority: {written}").priority == rank


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("type: command, run: true", ("test_passes", "true", None)),
        ("type: Path-Exists, value: a", ("path_exists", "a", None)),
        ("type: test_passes, path: tests, command: pytest", ("test_passes", "pytest", None)),
        ("type: file_contains, path: a, contains: ' 1.10'", ("file_contains", "a", " 1.10")),
        ("type: file_contains, value: 'a.rs :: std::io'", ("file_contains", "a.rs", "std::io")),
        ("type: file_contains, path: a, value: 'x::y'", ("file_contains", "a", "x::y")),
        ("glob_exists: '*.md'", ("glob_exists", "*.md", None)),
        ("file_contains: {path: a, contains: b}", ("file_contains", "a", "b")),
        ("type: llm_review, value: Is it /safe?", ("llm_review", "Is it /safe?", None)),
    ],
)
def test_signals(written, expected):
    signal = Signal(**dict(zip(("type", "value", "contains"), expected, strict=True)))
    assert step(f"title: a, completion_signals: {{{written}}}").signals == (signal,)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("repo: api", "another repository"),
        ("depends_on_repo: api", "another repository"),
        ("artifact_spec: {kind: report}", "cannot be honoured"),
        ("signals: {type: hash_stable, value: a}", "checks an artifact"),
        ("signals: {type: file_contains, path: a}", "no text to look for"),
        ("signals: {type: path_exists, path: a, contains: b}", "file_contains"),
        ("signals: {type: path_exists}", "nothing to check"),
        ("signals: {path_exists: ../a}", "leaves the repository"),
        ("context_files: /etc/hosts", "leaves the repository"),
        ('id: "a\\nb"', "one line"),
        ("id: " + "x" * 201, "200"),
        ("needs: a, after: b", "same thing"),
        ("alone: yes, parallel_safe: yes", "contradict"),
    ],
)
def test_what_cannot_be_done_is_refused(keys, expected):
    with pytest.raises(InputError, match=expected):
        step(f"title: a, {keys}")


def test_a_plan_may_name_its_own_repository(load):
    assert load("repos: [{path: ., name: me}]\nsteps: [{title: a, repo: me}]").warnings == ()


def test_only_the_users_own_file_may_name_other_repositories(load):
    text = """
    repos: [../api, {path: ., name: web}]
    stages:
    - {name: one, repo: ../api, steps: [a, b, {title: c, repo: .}]}
    - {name: two, steps: [{title: d, depends_on_repo: api}, {title: e, depends_on: a, depends_on_repo: api}]}
    """
    plan = load(text)
    assert [it.repo for it in plan.tasks] == ["api", "api", "web", None, None]
    assert [it.depends_on for it in plan.tasks[3:]] == [("a", "b"), ("a",)]
    assert load(dump_plan(plan)).model_dump() == plan.model_dump()
    with pytest.raises(InputError, match="another repository"):
        parse_plan(text, source="an agent's answer")


def test_a_plan_keeps_the_one_branch_that_it_names(load):
    plan = load("repos: [{path: ., branch: release}]\nsteps: [a]")
    assert (plan.branch, plan.warnings) == ("release", ()) and load(dump_plan(plan)).branch == "release"
    with pytest.raises(InputError, match="two branches"):
        load("repos: [{path: ., branch: a}, {path: ., branch: b}]\nsteps: [a]")


def test_a_key_without_effect_warns_once(load):
    plan = load("x-base: &b {role: QA}\nsteps:\n- {title: a, mode: batch, <<: *b}\n- {title: b, mode: batch}")
    (warning,) = plan.warnings
    assert "plan.yaml:3: 'mode' has no effect" in warning and plan.tasks[0].role == "qa"


def test_all_problems_come_at_once(load):
    with pytest.raises(InputError) as caught:
        load(
            "steps:\n"
            "- {id: database, title: a, scope: hug}\n"
            "- {id: api, title: b, depends_on: databse}\n"
            "- {id: api, title: c}\n"
            "- {id: x, title: d, depends_on: y}\n"
            "- {id: y, title: e, depends_on: x}\n"
            "- {titel: f}\n"
        )
    assert [problem.line for problem in caught.value.problems] == [2, 3, 4, 5, 7, 7]
    assert all(problem.fix for problem in caught.value.problems)
    for said in ("Did you mean 'database'?", "already used on line 3", "x -> y -> x", "'title'?"):
        assert said in str(caught.value)
    assert gc.isenabled()


def test_a_cycle_of_stages_is_reported_once(load):
    with pytest.raises(InputError, match="a -> b -> a") as caught:
        load("stages:\n- {name: a, needs: b, steps: [p, q]}\n- {name: b, needs: a, steps: [r, s]}")
    assert len(caught.value.problems) == 1


def test_an_empty_stage_keeps_the_order(needs):
    stages = "- {name: c, needs: b, steps: z}\n- {name: b, needs: a}\n- {name: a, steps: x}"
    assert needs(stages) == {"z": ("x",), "x": ()}


def test_steps_under_a_mistyped_key_are_not_dropped(load):
    with pytest.raises(InputError, match="Did you mean 'steps'"):
        load("stages:\n- {name: a, stpes: [x]}\n- {name: b, steps: [y]}")


def test_dependencies_by_title_comma_and_either_accent(needs):
    found = needs("- Add it\n- {id: é, title: b}\n- id: c\n  title: c\n  depends_on: Add it, e\u0301")
    assert found["c"] == ("add-it", "é")


def test_made_ids_survive_moves_and_additions(load):
    steps = ["{title: Add it}", "{title: Test, role: qa}", "{title: Test}", "{title: " + "long " * 30 + "}"]
    before = load("- " + "\n- ".join(steps)).tasks
    after = load("- New\n- " + "\n- ".join(reversed(steps))).tasks
    assert set(before) < set(after) and len({task.id for task in after}) == 5


def test_the_twin_of_a_task_list(load):
    first, second = load(
        "tasks:\n- {id: T1, description: One, parallel_safe: yes, story_id: US1}\n- {id: T2, description: B}"
    ).tasks
    assert (first.title, first.alone, first.story, second.alone) == ("One", False, "US1", True)
    assert not load("tasks: [{id: a, title: One}]").tasks[0].alone


def test_versions(load):
    assert load("version: 1\nsteps: a").warnings == ()
    assert "no effect" in load("version: 2.1.0\nsteps: a").warnings[0]
    with pytest.raises(InputError, match="Upgrade"):
        load("version: 2\nwaves: a")


def test_a_long_chain(load):
    steps = (f"- {{id: t{n}, title: a, depends_on: t{n + 1}}}\n" for n in range(10_000))
    assert len(load("".join(steps) + "- {id: t10000, title: a}").tasks) == 10_001


def wide(width):
    first, second = (", ".join(f"{stage}{n}" for n in range(width)) for stage in "ab")
    return f"- {{name: A, steps: [{first}]}}\n- {{name: B, needs: A, steps: [{second}]}}"


def test_wide_stages_share_their_dependencies(load):
    tasks = load(wide(300)).tasks
    assert tasks[-1].depends_on is tasks[-2].depends_on


def test_edges_are_limited(load):
    with pytest.raises(InputError, match="10,000,000"):
        load(wide(5000))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("steps: [a, {title: b, dependson: [a]}]", "Did you mean 'depends_on'?"),
        ("steps: [{title: b, blocked_by: [a]}]", "reads like a restriction"),
        (
            "steps: [{title: b, signals: [{type: file_contains, value: 'a :: b', contians: c}]}]",
            "'contains'?",
        ),
        ("steps: [{title: b, max_turns: 3}]", "cannot be honoured"),
        ("steps: [{title: b, subtasks: [c]}]", "holds no other steps"),
        ("steps: [a]\nstep: [b]", "Did you mean 'steps'?"),
        ("steps: [a]\nlater: [{title: b}]", "would not be run"),
        ("stages: [{name: a, steps: [a]}, {title: Do b}]", "If it is a step"),
        ("stages: [{name: a, steps: [a], approval_required: true}]", "each of the stage's steps"),
    ],
)
def test_a_key_that_holds_work_or_holds_it_back_is_never_ignored(load, text, fix):
    with pytest.raises(InputError) as raised:
        load(text)
    assert fix in str(raised.value)


def test_a_key_of_the_users_own_only_warns(load):
    plan = load(
        "owner: me\nsteps: [{title: a, notes: b, ticket: 7, labels: [x], x-budget: 3, budget_note: c}]"
    )
    assert len(plan.warnings) == 5


def test_a_comment_in_json_is_named(load):
    with pytest.raises(InputError, match=r"plan\.json:1: JSON and YAML have no such comments"):
        load('// Exported\n{"name": "a", "steps": ["b"]}', "plan.json")
