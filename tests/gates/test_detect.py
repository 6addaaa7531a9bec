import json

import anyio
import pytest

from bernstein.config.model import GateSpec, QualityGates
from bernstein.errors import InputError
from bernstein.gates.detect import NO_GATE, choose_gates
from tests.gates.support import Files, change, run_gate, write

PYTHON = {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n[tool.pytest.ini_options]\n", "src/a.py": ""}


def package(**scripts):
    return json.dumps({"scripts": scripts})


def choose(files, missing=(), **settings):
    def which(name):
        return None if name in missing else f"/bin/{name}"

    specs, warnings = anyio.run(choose_gates, QualityGates(**settings), Files(files), which)
    return {spec.name: spec.command for spec in specs}, warnings


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PYTHON, {"lint": "ruff check .", "type_check": "mypy src", "tests": "python -m pytest"}),
        ({"a.py": "", "test_a.py": ""}, {"tests": "python -m pytest"}),
        ({"setup.py": "", "app/cart/tests/unit/test_a.py": ""}, {"tests": "python -m pytest"}),
        (
            {
                "package.json": '{"devDependencies": {"typescript": "5"}}',
                "tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}',
            },
            {"type_check": "tsc --build"},
        ),
        ({"setup.cfg": "[flake8]\n[mypy]\nfiles = a\n"}, {"lint": "flake8", "type_check": "mypy"}),
        (
            {"package.json": package(test="jest", lint="eslint .", build="tsc"), "pnpm-lock.yaml": ""},
            {"lint": "pnpm run lint", "tests": "CI=true pnpm run test"},
        ),
        ({"go.mod": "", "a.go": ""}, {"lint": "go vet ./...", "tests": "go test ./..."}),
        ({"Cargo.toml": "", "a/Cargo.toml": ""}, {"tests": "cargo test --workspace --no-fail-fast"}),
        (
            {
                "test_a.py": "",
                "web app/package.json": package(test="x"),
                "examples/a/package.json": package(test="x"),
            },
            {
                "tests:python": "python -m pytest",
                "tests:node:web app": "cd 'web app' && CI=true npm run test",
            },
        ),
        (
            {"package.json": "{}", "yarn.lock": "", "packages/a/package.json": package(test="x")},
            {"tests": "cd packages/a && CI=true yarn run test"},
        ),
    ],
)
def test_configured_tools_are_chosen(files, expected):
    assert choose(files) == (expected, [])


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"a.py": ""},
        {"package.json": package(test="echo 'Error: no test specified'")},
        {"package.json": "["},
    ],
)
def test_having_no_gate_is_said_loudly(files):
    assert choose(files) == ({}, [NO_GATE])


def test_a_detected_tool_that_is_missing_warns_and_one_asked_for_is_an_error():
    gates, [warning] = choose(PYTHON, missing=["ruff"])
    assert "lint" not in gates and "ruff" in warning and "lint_command" in warning
    with pytest.raises(InputError, match="ruff is not installed"):
        choose(PYTHON, missing=["ruff"], lint=True)
    with pytest.raises(InputError, match="test_command"):
        choose({}, tests=True)


def test_options_on_a_built_in_check_are_said_to_have_no_effect():
    assert choose(PYTHON, pipeline=(GateSpec(name="secrets"),))[1] == []
    [warning] = choose(PYTHON, pipeline=(GateSpec(name="pii_scan", required=False),))[1]
    assert "pii_scan" in warning and "quality_gates.allow" in warning


def test_unittest_serves_where_pytest_is_neither_used_nor_installed():
    files = {"tests/test_a.py": "class A(unittest.TestCase): ..."}
    assert choose(files, missing=["pytest"]) == ({"tests": "python -m unittest discover -s tests"}, [])


def test_switches_commands_and_the_pipeline():
    off = {"lint": False, "lint_command": "x", "type_check": False, "tests": False}
    assert choose(PYTHON, **off, build_command="make")[0] == {"build": "make"}
    assert choose({"a.py": ""}, lint=True)[0] == {"lint": "ruff check ."}
    assert choose(PYTHON, enabled=False)[0] == {}
    pipeline = [GateSpec(name=name) for name in ("security", "pii_scan", "merge_conflict", "dep_audit")]
    gates, _ = choose(PYTHON, **off, pipeline=(*pipeline, GateSpec(name="docs", command="mkdocs build")))
    assert {name: command.split()[0] for name, command in gates.items()} == {
        "security_scan": "bandit",
        "dep_audit": "pip-audit",
        "docs": "mkdocs",
    }


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ([{"name": "tets"}], "Did you mean 'tests'"),
        ([{"name": "dead_code"}], "Give it a command"),
        ([{"name": "a", "command": "x"}] * 2, "2 gates named 'a'"),
        ([{"name": "secrets", "command": "x"}], "built-in check"),
        ([{"name": "mutation_testing"}], "no tests to run"),
    ],
)
def test_mistakes_in_the_pipeline_are_named(pipeline, message):
    with pytest.raises(InputError, match=message):
        choose({}, pipeline=pipeline)


def test_a_plugin_is_found_by_its_entry_point(tmp_path, monkeypatch):
    source = """
from bernstein.core.verdicts import GateResult, GateStatus
class Gate:
    def __init__(self, spec, config): self.spec = spec
    async def run(self, candidate): return GateResult(self.spec.name, GateStatus.PASSED, "from the plugin")
"""
    entries = "[bernstein.gates]\nlicences = licence_gate:Gate\nbroken = no_such_module:Gate\n"
    info = {"a-1.dist-info/METADATA": "Name: a\n", "a-1.dist-info/entry_points.txt": entries}
    monkeypatch.syspath_prepend(write(tmp_path, {"licence_gate.py": source, **info}))
    spec = GateSpec(name="licences")
    assert choose({}, pipeline=(spec,)) == ({"licences": None}, [])
    assert run_gate("licences", change({}, {}), specs=[spec]).summary == "from the plugin"
    with pytest.raises(InputError, match="failed to load"):
        choose({}, pipeline=(GateSpec(name="broken"),))
