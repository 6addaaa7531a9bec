"""Selecting a change's tests, and running the target's, with each real test runner."""

import json
from dataclasses import dataclass

import pytest

from tests.gates.support import change
from tests.gates.test_proof import run
from tests.real.test_gate_tools import pinned_tools  # noqa: F401


@dataclass(frozen=True)
class Project:
    """`code` takes the operator of `add`, and `test` a name and a check. `check` takes the expected sum."""

    command: str
    files: dict[str, str]
    code: tuple[str, str]
    tests: str
    head: str
    test: str
    check: str

    def source(self, operator):
        return {self.code[0]: self.code[1] % operator}

    def file(self, name, body):
        return {self.tests % name: self.head + self.test % (name, body)}


def script(runner, command, head):
    package = {"package.json": json.dumps({"scripts": {"test": command}})}
    imports = "import assert from 'node:assert';\nimport { add } from '../calc.mjs';\n"
    code, tests = ("calc.mjs", "export const add = (a, b) => a %s b;\n"), "test/%s.test.mjs"
    if runner == "jest":
        imports = "const assert = require('assert');\nconst { add } = require('../calc');\n"
        code, tests = ("calc.js", "exports.add = (a, b) => a %s b;\n"), "test/%s.test.js"
    test, check = "it('%s (really)', () => {\n  %s\n});\n", "assert.equal(add(1, 2), %d);"
    project = Project("CI=true npm run test", package, code, tests, imports + head, test, check)
    return pytest.param(project, marks=pytest.mark.real(runner), id=runner)


CARGO = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'}
CARGO_TEST = "cargo test --workspace --no-fail-fast"
RUST = "pub fn add(a: i32, b: i32) -> i32 {\n    a %s b\n}\n"
GO_PROJECT = Project(
    "go test ./...",
    {"go.mod": "module calc\ngo 1.20\n"},
    ("calc.go", "package calc\n\nfunc Add(a, b int) int { return a %s b }\n"),
    "%s_test.go",
    'package calc\n\nimport "testing"\n\n',
    "func Test_%s(t *testing.T) {\n\t%s\n}\n",
    "if Add(1, 2) != %d { t.Fatal() }",
)
RUST_PROJECT = Project(
    CARGO_TEST,
    CARGO,
    ("src/lib.rs", RUST),
    "tests/%s.rs",
    "",
    "#[test]\nfn %s() {\n    %s\n}\n",
    "assert_eq!(calc::add(1, 2), %d);",
)
PROJECTS = [
    script("jest", "jest --ci", ""),
    script("vitest", "vitest run", "import { it } from 'vitest';\n"),
    script("mocha", "mocha test", ""),
    script("node", "node --test", "import { it } from 'node:test';\n"),
    pytest.param(GO_PROJECT, marks=pytest.mark.real("go"), id="go"),
    pytest.param(RUST_PROJECT, marks=pytest.mark.real("cargo"), id="cargo"),
]


@pytest.mark.parametrize("project", PROJECTS)
def test_just_the_new_test_is_run_and_proves_the_change(project):
    before = project.files | project.source("-") | project.file("bystander", "")
    candidate = change(before, project.source("+") | project.file("sums", project.check % 3))
    result = run("own_tests", candidate, project.command)
    assert result.proves == "tests", result
    assert "sums" in candidate.base.commands[0] and "bystander ..." not in result.output
    assert "bystander" not in result.output or project is RUST_PROJECT
    hollow = change(before, project.source("+") | project.file("sums", ""))
    assert "pass without it" in run("own_tests", hollow, project.command).summary


@pytest.mark.parametrize("project", PROJECTS)
def test_a_changed_expectation_is_told_from_a_removed_check(project):
    before = project.files | project.source("+") | project.file("sums", project.check % 3)
    for body, needs in ((project.check % -1, "mention"), ("", "judgement")):
        candidate = change(before, project.source("-") | project.file("sums", body))
        [finding] = run("target_tests", candidate, project.command).findings
        assert finding.needs == needs and "sums" in finding.message


@pytest.mark.real("cargo")
def test_tests_inside_a_rust_source_file():
    def library(operator, check):
        tests = f"#[cfg(test)]\nmod tests {{\n    #[test]\n    fn sums() {{\n        {check}\n    }}\n}}\n"
        return {"src/lib.rs": RUST % operator + tests}

    three = "assert_eq!(super::add(1, 2), 3);"
    assert run("own_tests", change(CARGO | library("-", ""), library("+", three)), CARGO_TEST).proves
    assert not run("own_tests", change(CARGO | library("+", ""), library("+ 0 +", three)), CARGO_TEST).proves
    [finding] = run(
        "target_tests", change(CARGO | library("+", three), library("-", "")), CARGO_TEST
    ).findings
    assert finding.needs == "judgement"
