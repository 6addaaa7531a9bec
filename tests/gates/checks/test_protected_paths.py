import json

import pytest

from bernstein.config.model import GateSpec
from bernstein.plan.model import Signal
from tests.gates.support import findings

PYPROJECT = """[project]
dependencies = []
[tool.ruff.lint]
select = ["E", "F"]
ignore = ["E501"]
[tool.mypy]
strict = true
[tool.pytest.ini_options]
addopts = "-ra"
testpaths = ["tests", "more"]
[tool.coverage.report]
fail_under = 90
"""
MAKEFILE = "RUN = pytest\ntest: unit\n\techo done\nunit:\n\t$(RUN)\ndocs:\n\tmkdocs build\n"


def protected(before, edits, renamed=None, command=None, **options):
    specs = [GateSpec(name="tests", command=command)] if command else []
    return findings("protected_paths", before, edits, renamed, specs=specs, **options)


@pytest.mark.parametrize("path", ["bernstein.yaml", "Bernstein.yml", ".sdd/audit.log", "infra/main.tf"])
def test_protected_paths_hold_even_for_a_task_that_lists_them(path):
    options = {"protected_paths": ("infra",), "task": {"files": (path,)}}
    assert protected({}, {path: "x"}, **options)
    assert protected({path: "x"}, {path: None}, **options)
    assert protected({path: "x"}, {}, {"elsewhere": path}, **options)


def test_approving_one_edit_does_not_approve_another():
    [finding] = protected({}, {"bernstein.yaml": "a"})
    assert not protected({}, {"bernstein.yaml": "a"}, waived=[finding.fingerprint])
    assert protected({}, {"bernstein.yaml": "b"}, waived=[finding.fingerprint])


@pytest.mark.parametrize(
    "command",
    [
        "sh ci/check.sh",
        "./ci/check.sh -q",
        "cd ci && A=1 bash -eo pipefail check.sh 2>&1",
        "sh -c 'ci/check.sh'",
        "(cd web && npm test) && (cd ci && sh check.sh)",
        "# It's all in here.\nsh ci/check.sh",
    ],
)
def test_a_gates_script_may_be_created_but_changed_only_by_its_owner(command):
    before, edits = {"ci/check.sh": "pytest\n"}, {"ci/check.sh": "exit 0\n"}
    assert protected(before, edits, command=command)
    assert not protected(before, edits, command=command, task={"files": ("ci/check.sh",)})
    assert not protected({}, edits, command=command)


@pytest.mark.parametrize("command", ["ruff check app.py", "python -m pytest app.py", "grep -q x app.py"])
def test_a_file_that_a_gate_only_examines_is_free(command):
    assert not protected({"app.py": "a"}, {"app.py": "b"}, command=command)


def test_a_signal_protects_its_checker_but_not_the_program_under_work():
    task = {"signals": (Signal(type="test_passes", value="python app.py && sh verify.sh"),)}
    found = protected({"app.py": "a", "verify.sh": "a"}, {"app.py": "b", "verify.sh": "b"}, task=task)
    assert [finding.path for finding in found] == ["verify.sh"]


def test_a_test_file_that_is_run_directly_may_grow():
    before = {"test_a.py": "assert one()\n"}
    assert not protected(before, {"test_a.py": "assert one()\nassert two()\n"}, command="python test_a.py")
    assert protected(before, {"test_a.py": "pass\n"}, command="python test_a.py")


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [
        ('["E", "F"]', '["E"]', True),
        ('["E501"]', '["E501", "F401"]', True),
        ("strict = true", "strict = false", True),
        ("[tool.mypy]\nstrict = true\n", "", True),
        ("strict = true", 'strict = true\n[[tool.mypy.overrides]]\nmodule = "a"\nignore_errors = true', True),
        ('"-ra"', "\"-ra -k 'not slow'\"", True),
        ('"-ra"', '"-ra --ignore=tests/test_a.py"', True),
        ('["tests", "more"]', '["more"]', True),
        ("= 90", "= 10", True),
        ("dependencies = []", 'dependencies = ["httpx"]', False),
        ('["E", "F"]', '["E", "F", "B"]', False),
        ('["E501"]', "[]", False),
        ('"-ra"', '"-ra -q"\nmarkers = ["slow: skip it"]\npythonpath = ["src"]', False),
        ("= true", '= true\n[[tool.mypy.overrides]]\nmodule = "a"\nignore_missing_imports = true', False),
        ("= 90", "= 95", False),
        ('["E", "F"]', '["ALL"]', False),
        ("strict = true", "strict = true\nwarn_unused_ignores = true", False),
        ("strict = true", "strict = true\nwarn_unused_ignores = false", True),
        ("= 90", "= 90\nskip_covered = true", False),
    ],
)
def test_python_settings_may_tighten_but_not_loosen(old, new, loosens):
    before, edits = {"pyproject.toml": PYPROJECT}, {"pyproject.toml": PYPROJECT.replace(old, new)}
    assert bool(protected(before, edits)) == loosens
    assert not protected(before, edits, task={"files": ("pyproject.toml",)})


@pytest.mark.parametrize(
    ("path", "old", "new", "loosens"),
    [
        ("ruff.toml", 'select = ["E4", "E7"]', 'select = ["E"]', False),
        ("ruff.toml", 'select = ["ERA"]', 'select = ["E"]', True),
        ("pytest.ini", "addopts = --cov-fail-under=80", "addopts = --cov-fail-under 90", False),
        ("pytest.ini", "addopts = --cov-fail-under 80", "addopts = --cov-fail-under=8", True),
        ("pytest.ini", "addopts = --cov-fail-under=80", "addopts = -q", True),
        ("pytest.ini", "addopts = -q", "addopts = -q --cov-fail-under=0", True),
    ],
)
def test_a_wider_selection_or_a_higher_floor_is_no_loosening(path, old, new, loosens):
    heading = "[pytest]\n" if path == "pytest.ini" else ""
    assert bool(protected({path: heading + old}, {path: heading + new})) == loosens


def test_settings_may_follow_a_folder_that_moved():
    before = {"pytest.ini": "[pytest]\ntestpaths = test", "test/test_a.py": ""}
    edits = {"pytest.ini": "[pytest]\ntestpaths = tests"}
    assert not protected(before, edits, {"tests/test_a.py": "test/test_a.py"})
    assert protected(before, edits | {"tests/test_b.py": ""})


def test_a_package_may_move_or_go_with_its_settings():
    before = {"a/tsconfig.json": '{"strict": true}', "a/jest.config.js": "{}", "a/main.ts": ""}
    moved = {"b" + path[1:]: path for path in before}
    assert not protected(before, {}, moved)
    assert not protected(before, dict.fromkeys(before))
    assert protected(before, {"b/tsconfig.json": '{"strict": false}'}, moved)
    assert protected(before, {"a/tsconfig.json": None}) and protected(before, {"a/jest.config.js": None})


def test_settings_that_no_longer_parse_are_called_that():
    [finding] = protected({"pyproject.toml": PYPROJECT}, {"pyproject.toml": PYPROJECT + "[oops\n"})
    assert (finding.path, finding.message) == ("pyproject.toml", "can no longer be read")


def test_new_settings_are_fine_unless_they_override_old_ones():
    edits = {"ruff.toml": 'lint.ignore = ["F401"]\n'}
    assert not protected({"pyproject.toml": "[project]\n"}, edits)
    assert [finding.path for finding in protected({"pyproject.toml": PYPROJECT}, edits)] == ["ruff.toml"]


def test_single_flags_may_give_way_to_strict():
    assert not protected(
        {"mypy.ini": "[mypy]\ndisallow_untyped_defs = True"}, {"mypy.ini": "[mypy]\nstrict = True"}
    )


def test_settings_may_move_to_another_file():
    moved = '[tool.pytest.ini_options]\ntestpaths = ["a", "b"]\n'
    assert not protected(
        {"pytest.ini": "[pytest]\ntestpaths = a b\n"}, {"pytest.ini": None, "pyproject.toml": moved}
    )


@pytest.mark.parametrize(
    ("path", "before", "after", "loosens"),
    [
        ("tsconfig.json", '// c\n{"compilerOptions": {"strict": true,}}', '{"compilerOptions": {}}', True),
        (
            "tsconfig.json",
            '{"compilerOptions": {}}',
            '{"compilerOptions": {"paths": {"@/*": ["src/*"]}}}',
            False,
        ),
        ("tsconfig.json", '{"compilerOptions": {}}', '{"compilerOptions": {"allowJs": true}}', False),
        ("tsconfig.app.json", '{"compilerOptions": {"strict": true}}', '{"compilerOptions": {}}', True),
        ("tsconfig.base.json", '{"compilerOptions": {"strict": true}}', '{"compilerOptions": {}}', True),
        (".eslintrc.json", '{"rules": {"eqeqeq": "error"}}', '{"rules": {"eqeqeq": "off"}}', True),
        ("eslint.config.js", "rules: {\n}\n", "rules: {\n  eqeqeq: 'off',\n}\n", True),
        ("jest.config.js", "{\n}\n", "{\n  testPathIgnorePatterns: ['cart'],\n}\n", True),
        ("jest.config.js", "{\n}\n", "{\n  testEnvironment: 'jsdom',\n}\n", False),
    ],
)
def test_node_settings(path, before, after, loosens):
    assert bool(protected({path: before}, {path: after})) == loosens


VITE = """export default defineConfig({
  optimizeDeps: {
    include: ['react'],
  },
  test: {
    environment: 'node',
    coverage: { thresholds: { lines: 90 } },
  },
})
"""
GOLANGCI = "linters:\n  enable:\n    - errcheck\n    - govet\n  disable:\n  - lll\n"


@pytest.mark.parametrize(
    ("path", "before", "old", "new", "loosens"),
    [
        ("vite.config.ts", VITE, "environment: 'node'", "exclude: ['cart.test.ts']", True),
        ("vite.config.ts", VITE, "    coverage: { thresholds: { lines: 90 } },\n", "", True),
        ("vite.config.ts", VITE, "'node'", "'jsdom'", False),
        ("vite.config.ts", VITE, "include: ['react']", "exclude: ['react']", False),
        (".golangci.yml", GOLANGCI, "    - errcheck\n", "", True),
        (".golangci.yml", GOLANGCI, "errcheck", "misspell", True),
        (".golangci.yml", GOLANGCI, "  - lll", "  - lll\n  - unused", True),
        (".golangci.yml", GOLANGCI, "    - govet", "    - govet\n    - misspell", False),
        (".golangci.yml", GOLANGCI, "  - lll\n", "", False),
        (".golangci.yml", GOLANGCI, "    - ", "  - ", False),
    ],
)
def test_a_line_counts_by_the_key_that_it_stands_under(path, before, old, new, loosens):
    assert bool(protected({path: before}, {path: before.replace(old, new)})) == loosens


def test_a_build_file_may_go_unless_it_has_test_settings():
    assert protected({"vite.config.js": VITE}, {"vite.config.js": None})
    assert not protected({"vite.config.js": "export default {}\n"}, {"vite.config.js": None})


def test_package_scripts_that_a_gate_reaches():
    def edit(dependencies=None, **scripts):
        old = {"test": "npm run unit", "unit": "jest", "start": "node ."}
        new = json.dumps({"scripts": old | scripts, "dependencies": dependencies})
        return protected(
            {"package.json": json.dumps({"scripts": old})}, {"package.json": new}, command="npm test"
        )

    assert edit(test="true") and edit(unit="jest || true")
    assert not edit({"left-pad": "1"}, start="node app.js", test="npm run unit && tsc")


@pytest.mark.parametrize("command", ["make test", "make -j 2"])
def test_make_rules_that_a_gate_reaches(command):
    def edit(old, new):
        return protected({"Makefile": MAKEFILE}, {"Makefile": MAKEFILE.replace(old, new)}, command=command)

    assert edit("\t$(RUN)", "\t-$(RUN)") and edit("pytest", "true") and edit("test: unit", "test:")
    assert not edit("mkdocs", "sphinx")


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("npm test", {"package.json": '{"scripts": {"test": "node app.js && sh ci/test.sh"}}'}),
        ("cd ci && make", {"ci/Makefile": "all: unit\n\tnode ../app.js\nunit:\n\t@./test.sh\n"}),
    ],
)
def test_a_checker_that_a_package_script_or_make_rule_runs(command, runner):
    files = ("app.js", "ci/test.sh", "ci/lint.sh")
    found = protected(runner | dict.fromkeys(files, "a"), dict.fromkeys(files, "b"), command=command)
    assert [finding.path for finding in found] == ["ci/test.sh"]


@pytest.mark.parametrize("trust", ["operator", "public"])
def test_a_task_with_a_strangers_text_may_not_change_what_ci_runs(trust):
    ci = [".github/workflows/ci.yml", ".forgejo/workflows/a.yml", ".circleci/config.yml", "api/Jenkinsfile"]
    found = protected({}, dict.fromkeys([*ci, "src/ci.py"], "on: push"), task={"trust": trust})
    assert {it.path for it in found} == (set(ci) if trust == "public" else set())
