import json

import anyio
import pytest

from bernstein.config.model import GateSpec, QualityGates
from bernstein.errors import BernsteinError, InputError
from bernstein.gates.detect import NO_GATE, CannotRunGates, find_gates, may_bring_gates
from tests.gates.support import Files, change, choose, run_gate, which_without, write

PYTHON = {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n[tool.pytest.ini_options]\n", "src/a.py": ""}
NODE_PATH = 'export PATH="$PWD/node_modules/.bin:$PATH"'


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PYTHON, {"lint": "ruff check --no-fix .", "type_check": "mypy src", "tests": "python -m pytest"}),
        ({"a.py": "", "test_a.py": ""}, {"tests": "python -m pytest"}),
        ({"setup.py": "", "app/cart/tests/unit/test_a.py": ""}, {"tests": "python -m pytest"}),
        (
            {
                "package.json": '{"devDependencies": {"typescript": "5"}}',
                "tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}',
            },
            {"type_check": "tsc --build"},
        ),
        (
            {"setup.cfg": "[flake8]\n[mypy]\nfiles = a\n"},
            {"lint": "flake8 --extend-exclude=.venv,node_modules", "type_check": "mypy"},
        ),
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
                "tests:node:web app": f"cd 'web app' && {NODE_PATH} && CI=true npm run test",
            },
        ),
        (
            {
                "web/package.json": package(test="x"),
                "web/src/old/a/package.json": package(test="x"),
                "services/shop/billing/Cargo.toml": "",
            },
            {
                "tests:node:web": f"cd web && {NODE_PATH} && CI=true npm run test",
                "tests:rust:services/shop/billing": (
                    "cd services/shop/billing && cargo test --workspace --no-fail-fast"
                ),
            },
        ),
        (
            {"package.json": "{}", "yarn.lock": "", "packages/a/package.json": package(test="x")},
            {"tests": f"cd packages/a && {NODE_PATH} && CI=true yarn run test"},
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


def test_every_gate_that_cannot_run_is_named_with_its_remedy():
    with pytest.raises(CannotRunGates) as refusal:
        choose(PYTHON, missing=["ruff", "pytest"])
    lint, tests = str(refusal.value).splitlines()
    assert refusal.value.exit_code == 1
    assert "ruff is not installed" in lint and "dev dependency" in lint and "lint_command" in lint
    assert "pytest is not installed" in tests and "quality_gates.tests: false" in tests
    assert choose(PYTHON, missing=["ruff", "pytest"], lint=False, test_command="x")[0].keys() == {
        "type_check",
        "tests",
    }


def test_a_kind_that_is_asked_for_needs_a_command():
    with pytest.raises(CannotRunGates, match="ruff is not installed"):
        choose({"a.py": ""}, missing=["ruff", "flake8"], lint=True)
    with pytest.raises(InputError, match="test_command"):
        choose({}, tests=True)


@pytest.mark.parametrize("path", ["Tests/AppTests/AppTests.swift", "test/app_test.dart", "src/a.test.js"])
def test_tests_with_no_known_runner_stop_the_run(path):
    with pytest.raises(CannotRunGates, match=f"{path}.*test_command"):
        choose({path: ""})
    assert choose({path: ""}, tests=False)[0] == {}
    assert choose({f"{folder}/{path}": "" for folder in ("vendor", "examples/a", "docs")}) == ({}, [NO_GATE])
    gates, [warning] = choose({path: ""}, pipeline=(GateSpec(name="suite", command="x"),))
    assert gates == {"suite": "x"} and path in warning


def test_a_stray_script_in_a_second_language_only_warns():
    gates, [warning] = choose({"Cargo.toml": "", "test_server.py": ""}, missing=["pytest"])
    assert list(gates) == ["tests"] and "pytest" in warning


def test_the_pipeline_adjusts_one_detected_gate():
    files = {"ruff.toml": "[format]", "a.py": ""}
    own = GateSpec(name="lint:format", command="x")
    assert choose(files, pipeline=(own,))[0] == {"lint": "ruff check --no-fix .", "lint:format": "x"}
    files = {"pyproject.toml": "[tool.ruff]\n[tool.black]"}
    gates, [warning] = choose(files, ["black"], pipeline=(GateSpec(name="lint:format", required=False),))
    assert list(gates) == ["lint"] and "black" in warning
    assert "lint:format" in choose(PYTHON, pipeline=(GateSpec(name="lint:format"),))[1][0]


def test_finding_gates_refuses_nothing():
    def found(files, **settings):
        specs = anyio.run(find_gates, QualityGates(**settings), Files(files), which_without(["ruff", "mypy"]))
        return [spec.name for spec in specs]

    assert found(PYTHON) == ["lint", "type_check", "tests"]
    assert found(PYTHON, lint=False, test_command="x", pipeline=(GateSpec(name="tets"),)) == ["type_check"]
    assert found(PYTHON, enabled=False) == found({"a.test.js": ""}, tests=True) == []


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"web/package.json": "{}"}, True),
        ({"Makefile": "test:"}, True),
        ({".github/workflows/ci.yml": ""}, True),
        ({"test/a_test.rb": ""}, True),
        ({"a.py": "changed", "README.md": "", "src/b.js": ""}, False),
    ],
)
def test_only_some_changes_may_bring_gates(edits, expected):
    assert may_bring_gates(change({"a.py": "", "Makefile": ""}, edits).diff) is expected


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
    assert choose({"a.py": ""}, lint=True)[0] == {"lint": "ruff check --no-fix ."}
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
from bernstein.gates.contract import Judges
class Gate:
    judges = Judges.TREE
    def __init__(self, spec, config): self.spec = spec
    async def run(self, candidate): return GateResult(self.spec.name, GateStatus.PASSED, "from the plugin")
"""
    entries = (
        "[bernstein.gates]\nlicences = licence_gate:Gate\nbroken = no_such_module:Gate\nodd = os:getcwd\n"
    )
    info = {"a-1.dist-info/METADATA": "Name: a\n", "a-1.dist-info/entry_points.txt": entries}
    monkeypatch.syspath_prepend(write(tmp_path, {"licence_gate.py": source, **info}))
    spec = GateSpec(name="licences")
    assert choose({}, pipeline=(spec,)) == ({"licences": None}, [])
    assert run_gate("licences", change({}, {}), specs=[spec]).summary == "from the plugin"
    with pytest.raises(BernsteinError, match=r"'odd'.*TypeError"):
        run_gate("odd", change({}, {}), specs=[GateSpec(name="odd")])
    with pytest.raises(BernsteinError, match="could not be loaded"):
        choose({}, pipeline=(GateSpec(name="broken"),))
