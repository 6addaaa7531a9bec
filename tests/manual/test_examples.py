"""The manual's examples load without a warning, or run. `test_commands.py` has its `bernstein` commands."""

import ast
import json
import os
import subprocess
import tomllib
from functools import cache
from unittest import mock

import anyio
import jsonschema
import pytest
import yaml

from bernstein import Orchestrator, load_plan
from bernstein.config.load import read_config
from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateStatus
from bernstein.extras.knowledge.skills import PROJECT, load_skills
from bernstein.extras.measure.evaluation.suites import load_suite
from bernstein.gates.catalog import PLUGIN_GROUP
from bernstein.sandboxes import registry
from tests.gates.support import change
from tests.manual.pages import LIBRARIES, PAGES, ROOT, examples
from tests.sandboxes import faraway


def each(language):
    return [
        pytest.param(text, id=f"{page}-{number}")
        for page in PAGES
        for number, text in enumerate(examples(page, language), 1)
    ]


async def execute(source, **names):
    """Run code that may await outside a function, and return its variables."""
    code = compile(source, "the manual", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if coroutine := eval(code, names):
        await coroutine
    return names


@pytest.fixture
def project(scratch, monkeypatch):
    """A repository at `path/to/repository`, with a scripted agent and a `plan.yaml`."""
    scratch.init()
    scratch.task("a", "mkdir -p src; touch src/app.py")
    scratch.plan()
    (scratch.here / "path/to").mkdir(parents=True)
    (scratch.here / "path/to/repository").symlink_to(scratch.repo)
    monkeypatch.chdir(scratch.here)
    with mock.patch.dict(os.environ, scratch.env, clear=True):
        yield scratch


@cache
def editors(name):
    return jsonschema.Draft7Validator(json.loads((ROOT / f"docs/schemas/{name}.json").read_bytes()))


class AsEditorsRead(yaml.SafeLoader):
    """In YAML 1.2, `on` and `off` are text."""


AsEditorsRead.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value, node.value)
)


@pytest.mark.parametrize("text", each("yaml"))
def test_yaml_is_a_plan_a_suite_or_settings(text, tmp_path):
    path = tmp_path / "example.yaml"
    path.write_text(text, encoding="utf-8")
    keys = yaml.safe_load(text).keys()

    if keys & {"steps", "stages"}:
        loaded = load_plan(path)
    elif "cases" in keys:
        loaded = load_suite(str(path))
    else:
        loaded = read_config(path, "bernstein.yaml")

    assert loaded.warnings == ()
    if "cases" not in keys:
        editors("plan" if keys & {"steps", "stages"} else "settings").validate(yaml.load(text, AsEditorsRead))


@pytest.mark.parametrize("text", each("sh"))
def test_shell_parses(text):
    assert subprocess.run(["sh", "-n", "-c", text], capture_output=True, text=True).stderr == ""


def test_the_task_list_loads(tmp_path):
    [text] = examples("docs/reference/task-lists.md", "markdown")
    (tmp_path / "tasks.md").write_text(text, encoding="utf-8")

    plan = load_plan(tmp_path / "tasks.md")

    assert plan.warnings == () and plan.tasks[-1].depends_on == ("T002", "T003")


def test_the_skill_pack_loads(tmp_path):
    [text] = examples("docs/concepts/knowledge.md", "markdown")
    (tmp_path / PROJECT / "migrations").mkdir(parents=True)
    (tmp_path / PROJECT / "migrations/SKILL.md").write_text(text, encoding="utf-8")

    assert load_skills(tmp_path)["migrations"].description == "Write database migrations our way."


def test_every_page_with_python_has_a_test():
    """Those of `agents.md` are run by `tests/adapters/test_manual.py`, and the others below."""
    found = {page: len(code) for page in PAGES if (code := examples(page, "python"))}
    once = (
        "docs/internals/architecture.md",
        "docs/reference/audit.md",
        "docs/reference/gates.md",
        "docs/reference/sandboxes.md",
        *LIBRARIES,
    )
    once += ("docs/reference/extending.md",)
    assert found == {"docs/reference/agents.md": 2, "docs/reference/embedding.md": 2} | dict.fromkeys(once, 1)


def test_the_extension_is_the_sample_that_is_installed_and_run():
    [source] = examples("docs/reference/extending.md", "python")
    assert source.strip() in (ROOT / "examples/landing-log/landing_log/__init__.py").read_text()


@pytest.mark.parametrize("page", [*LIBRARIES, "docs/internals/architecture.md"])
def test_an_example_that_checks_itself(page, tmp_path, monkeypatch):
    [source] = examples(page, "python")
    monkeypatch.chdir(tmp_path)

    assert "assert " in source
    exec(source, {})


def test_running_a_plan_and_auditing_it(project, capsys):
    running, _ = examples("docs/reference/embedding.md", "python")
    [auditing] = examples("docs/reference/audit.md", "python")

    report = anyio.run(execute, running)["report"]

    assert report.state == "succeeded"
    assert capsys.readouterr().out == f"a {project.sh('git rev-parse HEAD')}\n"

    project.cli("audit", "receipt", "--output", project.here / "receipt.json")
    (project.here / "signer.pub").write_text(project.cli("audit", "key").out)

    names = anyio.run(execute, auditing)

    assert names["taint"].trust == "operator" and names["report"].state == "succeeded"


def test_adding_work_to_an_open_run(project):
    _, adding = examples("docs/reference/embedding.md", "python")
    project.script("plan", "finish 'steps: [{id: flag, title: Document the flags}]'")
    project.script("flag", "touch flag")
    project.script("flag-2", "touch documented")

    async def main():
        async with Orchestrator(project.repo) as orchestrator:
            names = await execute(adding, orchestrator=orchestrator)
            async for _ in names["run"].events():
                if all(task.status == "closed" for task in (await orchestrator.status()).tasks):
                    break
        return names["ids"]

    assert list(anyio.run(main)) == ["flag-2"]
    assert sorted(project.landed()) == ["flag", "flag-2"]


def test_the_gate_plugin():
    [source], [metadata] = (
        examples("docs/reference/gates.md", "python"),
        examples("docs/reference/gates.md", "toml"),
    )
    name = tomllib.loads(metadata)["project"]["entry-points"][PLUGIN_GROUP]["licence"].partition(":")[2]

    gate = anyio.run(execute, source)[name](GateSpec(name="licence"), QualityGates())

    assert anyio.run(gate.run, change({}, {"LICENSE": "Ours."})).status is GateStatus.PASSED
    assert anyio.run(gate.run, change({}, {"a.py": "a = 1"})).status is GateStatus.FAILED


def test_the_sandbox_backends_test(tmp_path, monkeypatch):
    [source], [metadata] = (
        examples("docs/reference/sandboxes.md", "python"),
        examples("docs/reference/sandboxes.md", "toml"),
    )
    monkeypatch.setenv("FARAWAY", str(tmp_path))

    assert list(tomllib.loads(metadata)["project"]["entry-points"]) == [registry.GROUP]
    names = {"BACKEND": faraway.BACKEND}
    exec(source, names)
    names["test_my_backend"]()
