"""Detected commands against the real tools: they pass good code, fail bad code and change no tracked file."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass

import anyio
import pytest

from bernstein.config.model import QualityGates
from bernstein.core.verdicts import GateStatus
from bernstein.gates.command import judge
from bernstein.gates.contract import ShellResult
from bernstein.gates.detect import choose_gates
from tests.gates.support import Files, search_path, write
from tests.real.lab import TOOLS


@dataclass(frozen=True)
class Case:
    tools: tuple[str, ...]
    files: dict[str, str]
    breaks: dict[str, tuple[dict[str, str], str]]
    """For each gate: edits that it must fail, and a part of its summary."""


CHECK = "import sys\nif open('code').read() != 'good':\n    sys.exit('the code is bad')\n"
SCRIPTED = {"code": "good", "verify.py": CHECK}
BAD_CODE = ({"code": "bad"}, "the code is bad")
C_TEST = {"sum.c": "int main(void) { return 2 + 2 != 4; }\n"}
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(app C)
option(APP_BUILD_TESTS "" OFF)
if(APP_BUILD_TESTS)
  enable_testing()
  add_executable(sum sum.c)
  add_test(NAME sum COMMAND sum)
endif()
"""
NOXFILE = """import nox
@nox.session(python=["3.8", "3.9"])
def tests(session):
    session.run("python", "verify.py")
"""
HOOKS = """repos:
  - repo: local
    hooks:
      - {id: no-commit-to-branch, name: branch, entry: "false", language: system}
      - {id: no-todo, name: no todo, entry: TODO, language: pygrep, files: code}
"""
CI = ".github/workflows/ci.yml"
RUST = "pub fn two() -> u8 {\n    2\n}\n\n#[test]\nfn is_two() {\n    assert_eq!(two(), 2);\n}\n"
GO_TEST = (
    'package app\n\nimport "testing"\n\nfunc TestTwo(t *testing.T) {\n\tif Two != 2 {\n\t\tt.Fail()\n\t}\n}\n'
)
MINITEST = """require "minitest/autorun"
require "app"
class AppTest < Minitest::Test
  def test_two = assert_equal(2, TWO)
end
"""
CASES = {
    "make": Case(
        (), SCRIPTED | {"Makefile": "test:\n\t@python3 verify.py\n", "test/data": ""}, {"tests": BAD_CODE}
    ),
    "just": Case(
        ("just",), SCRIPTED | {"justfile": "test *args:\n  python3 verify.py\n"}, {"tests": BAD_CODE}
    ),
    "tox": Case(
        ("tox",),
        SCRIPTED | {"tox.ini": "[tox]\nenvlist = py38,py39\n[testenv]\ncommands = python verify.py\n"},
        {"tests": BAD_CODE},
    ),
    "nox": Case(("nox",), SCRIPTED | {"noxfile.py": NOXFILE}, {"tests": BAD_CODE}),
    "pre-commit": Case(
        ("pre-commit",),
        {".pre-commit-config.yaml": HOOKS, "code": ""},
        {"lint:pre-commit": ({"code": "TODO"}, "no todo")},
    ),
    "cmake": Case(
        ("cmake",),
        C_TEST | {"CMakeLists.txt": CMAKE},
        {"tests": ({"sum.c": "int main(void) { return 1; }"}, "sum (Failed)")},
    ),
    "meson": Case(
        ("meson",),
        C_TEST | {"meson.build": "project('app', 'c')\ntest('sum', executable('sum', 'sum.c'))\n"},
        {"tests": ({"sum.c": "int main(void) { return 1; }"}, "sum FAIL")},
    ),
    "ruff": Case(
        (),
        {"ruff.toml": "fix = true\n[format]\n[lint]\nselect = ['F']\n", "a.py": "x = 1\n"},
        {
            "lint": ({"a.py": "import os\n"}, "Found 1 error"),
            "lint:format": ({"a.py": "x=1\n"}, "would be reformatted"),
        },
    ),
    "deno": Case(
        ("deno",),
        {
            "deno.json": '{ "lint": {}, "fmt": {} }\n',
            "app.ts": "export const two: number = 2;\n",
            "app_test.ts": 'import { two } from "./app.ts";\nDeno.test("two", () => {\n  if (two !== 2) throw two;\n});\n',
        },
        {
            "lint": ({"b.ts": "debugger;\n"}, "Found 1 problem"),
            "lint:format": ({"b.ts": "export const b=1"}, "not formatted"),
            "tests": ({"app.ts": "export const two: number = 3;\n"}, "1 failed"),
        },
    ),
    "cargo": Case(
        ("cargo",),
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
            "Cargo.lock": 'version = 4\n\n[[package]]\nname = "app"\nversion = "0.1.0"\n',
            "rustfmt.toml": "",
            ".gitignore": "target\n",
            "src/lib.rs": RUST,
        },
        {
            "lint:format": ({"src/lib.rs": "pub fn a( ){}"}, "Diff in"),
            "tests": ({"Cargo.toml": '[package]\nname = "app"\nversion = "0.2.0"\n'}, "--locked"),
        },
    ),
    "go": Case(
        ("go",),
        {
            "go.mod": "module app\n\ngo 1.20\n",
            "app.go": "package app\n\nconst Two = 2\n",
            "app_test.go": GO_TEST,
            "testdata/odd.go": "not Go",
            CI: "steps:\n  - run: gofmt -l .\n",
        },
        {
            "lint": ({"b.go": "package app\nvar b int = nil\n"}, "b.go"),
            "lint:format": ({"b.go": "package app\nconst  B=1"}, "b.go is not formatted"),
            "tests": ({"app.go": "package app\n\nconst Two = 3\n"}, "TestTwo"),
        },
    ),
    "ruby": Case(
        ("ruby",),
        {
            "Rakefile": 'require "rake/testtask"\nRake::TestTask.new\n',
            "lib/app.rb": "TWO = 2\n",
            "test/test_app.rb": MINITEST,
        },
        {"tests": ({"lib/app.rb": "TWO = 3\n"}, "1 failures")},
    ),
    "node": Case(
        ("node",),
        {
            "package.json": json.dumps(
                {"scripts": {"build": "mkdir dist && cp app.js dist", "test": "node --test"}}
            ),
            ".gitignore": "dist\n",
            "app.js": "module.exports = 2\n",
            "app.test.js": "require('node:test')('two', () => require('assert').equal(require('./dist/app'), 2))",
        },
        {"tests": ({"app.js": "module.exports = 3\n"}, "exit 1")},
    ),
}


@pytest.fixture(autouse=True)
def pinned_tools(request, monkeypatch):
    if not os.environ.get("SEALED"):
        pytest.skip("real tools run only through tests/real/run.sh, which keeps them off the network")
    names = [name for mark in request.node.iter_markers("real") for name in mark.args]
    folders = [
        str((link.parent / link.readlink()).parent) for name in names for link in TOOLS.glob(f"{name}/bin/*")
    ]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    monkeypatch.setenv("PATH", search_path())


def gates_of(files):
    specs, warnings = anyio.run(choose_gates, QualityGates(), Files(files), shutil.which)
    assert warnings == []
    return {spec.name: spec for spec in specs}


def run(spec, files, folder):
    write(folder, files)
    subprocess.run("git init -qb main && git add -A", shell=True, cwd=folder, check=True)
    done = subprocess.run(
        spec.command, shell=True, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert subprocess.check_output(["git", "diff", "--name-only"], cwd=folder) == b""
    return judge(spec, QualityGates(), ShellResult(done.returncode, done.stdout))


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.real(*case.tools), id=name) for name, case in CASES.items()]
)
def test_good_code_passes_and_bad_code_fails(case, tmp_path):
    gates = gates_of(case.files)
    assert gates.keys() == case.breaks.keys()
    for number, (name, (edits, summary)) in enumerate(case.breaks.items()):
        good = run(gates[name], case.files, tmp_path / f"good {number}")
        assert good.status is GateStatus.PASSED, good.output
        bad = run(gates[name], case.files | edits, tmp_path / f"bad {number}")
        assert bad.status is GateStatus.FAILED and summary in " ".join(bad.summary.split()), bad.output


@pytest.mark.real("cmake")
def test_ctest_fails_once_it_finds_no_tests(tmp_path):
    gate = gates_of(CASES["cmake"].files)["tests"]
    result = run(gate, C_TEST | {"CMakeLists.txt": CMAKE.replace("enable_testing()", "")}, tmp_path)
    assert result.status is GateStatus.FAILED and "No tests were found" in result.summary
    assert subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path) == b""


@pytest.mark.parametrize(
    ("name", "path", "old"),
    [
        pytest.param(name, path, old, marks=pytest.mark.real(*CASES[name].tools), id=name)
        for name, path, old in [
            ("make", "Makefile", "python3"),
            ("just", "justfile", "python3"),
            ("tox", "tox.ini", "python"),
            ("nox", "noxfile.py", '"python"'),
            ("pre-commit", ".pre-commit-config.yaml", "TODO, language: pygrep"),
        ]
    ],
)
def test_a_program_that_the_runner_cannot_find_is_no_failure(name, path, old, tmp_path):
    files = CASES[name].files
    [gate] = gates_of(files).values()
    new = {"nox": '"absent"', "pre-commit": "absent, language: system"}.get(name, "absent")
    result = run(gate, files | {path: files[path].replace(old, new)}, tmp_path)
    assert result.status is GateStatus.COULD_NOT_RUN and "absent" in result.summary, result.output
