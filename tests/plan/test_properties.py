import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.config.fields import CONTROL_CHARACTER
from bernstein.config.reader.schema import json_schema
from bernstein.errors import InputError
from bernstein.plan.compat import UPGRADED_STEP_KEYS
from bernstein.plan.graph import check_graph
from bernstein.plan.ids import normal_name
from bernstein.plan.load import load_plan, load_task, parse_plan
from bernstein.plan.model import SET_BY_THE_RUN, Plan, Signal, Task
from bernstein.plan.steps import PLAN, STAGE, STEP
from bernstein.plan.write import dump_plan, dump_task

AWKWARD = st.sampled_from(["no", "null", "~", "010", "1.10", "a: b", "a, b", "#1", "*x", "é", "---", "```"])
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
TEXT = (ANY | AWKWARD | st.lists(AWKWARD | st.just(" ")).map("\n".join)).filter(str.strip)
NAME = TEXT.map(lambda text: normal_name(CONTROL_CHARACTER.sub("", text)[:40])).filter(bool)
PATHS = st.sampled_from(["src/", "**/*.py", "a b/é.txt", "[id].tsx", "a,b", "2024"])
SIGNALS = (
    st.builds(Signal, type=st.sampled_from(["test_passes", "llm_review"]), value=TEXT)
    | st.builds(Signal, type=st.sampled_from(["path_exists", "glob_exists"]), value=PATHS)
    | st.builds(Signal, type=st.just("file_contains"), value=PATHS, contains=TEXT)
)


def tasks(**fields):
    return st.builds(
        Task,
        title=NAME,
        description=st.just("") | TEXT,
        story=st.none() | NAME,
        priority=st.integers(1, 5),
        estimated_minutes=st.none() | st.floats(0.001, 1e6),
        files=st.lists(PATHS, max_size=2),
        signals=st.lists(SIGNALS, max_size=2),
        alone=st.booleans(),
        done=st.booleans(),
        **fields,
    )


@st.composite
def plans(draw):
    ids = draw(st.lists(NAME, min_size=1, max_size=5, unique=True))
    stages = st.sampled_from(draw(st.sampled_from([[""], ["no", "b, c"], ["", "no"]])))
    made = []
    for at, name in enumerate(ids):
        needs = st.lists(st.sampled_from(ids[:at]), unique=True) | st.just(ids[:at]) if at else st.just(())
        made.append(draw(tasks(id=st.just(name), stage=stages, depends_on=needs)))
    budget = draw(st.none() | st.floats(0.001, 1e6) | st.just(1.125))
    return Plan(name=draw(NAME), tasks=made, source="p", budget=budget, constraints=draw(st.lists(TEXT)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@given(plans())
def test_a_written_plan_loads_back_equal(plan):
    assert parse_plan(dump_plan(plan), source="p") == plan


@given(tasks(id=NAME, depends_on=st.lists(NAME, unique=True, max_size=3)))
def test_a_written_task_loads_back_equal(folder, task):
    (folder / "task.yaml").write_text(dump_task(task), encoding="utf-8")
    assert load_task(folder / "task.yaml")[0] == task


def test_stage_dependencies_are_written_once():
    plan = parse_plan("- {name: A, steps: [a, b]}\n- {name: B, needs: A, steps: [c, d]}", source="p")
    assert re.findall("depends_on.*", dump_plan(plan)) == ["depends_on: [A]"]


KNOWN = [*PLAN.readers, *STAGE.readers, *STEP.readers, *UPGRADED_STEP_KEYS]
KEYS = st.sampled_from([*KNOWN, "type", "value", "path", "kind", "<<"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | AWKWARD | st.sampled_from(["", "file_contains"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=15,
)


@given(JUNK, st.dictionaries(KEYS, JUNK, max_size=3))
def test_any_document_gives_a_sound_plan_or_an_input_error(junk, keys):
    steps = [{"title": "a"} | keys, {"title": "b", "signals": junk}]
    for document in (junk, keys, steps[:1], steps[1:], {"stages": [{"steps": ["a"]} | keys]}):
        with contextlib.suppress(InputError):
            check_graph(parse_plan(json.dumps(document), source="p").tasks)


PIECES = [*"\n\n\t []:&*#'\"é", "- ", "- [ ] ", "[P]", "T1", "T2", " -> ", "---", "```", "steps", "title: "]


@given(
    st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map(lambda parts: "".join(parts).encode())
)
def test_any_bytes_load_or_give_an_input_error(folder, data):
    for name in ("junk.yaml", "junk.md"):
        (folder / name).write_bytes(data)
        for loader in (load_plan, load_task):
            with contextlib.suppress(InputError):
                loader(folder / name)


def test_the_schema_has_every_field_of_a_task():
    steps = json.loads(json.dumps(json_schema("Plan", PLAN)))["definitions"]["Task"]
    assert steps["properties"].keys() >= {*Task.model_fields, "completion_signals", "instruction"} - {
        *SET_BY_THE_RUN
    }
