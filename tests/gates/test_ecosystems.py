"""Which commands are detected, and which offer wins."""

import json

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.config.model import QualityGates
from bernstein.gates.detect import NO_GATE, CannotRunGates, choose_gates, find_gates, may_bring_gates
from tests.gates.support import Files, change, choose, which_without

CI = ".github/workflows/ci.yml"
PYTEST = {"pytest.ini": "[pytest]"}
RUFF = {"pyproject.toml": "[tool.ruff]"}
RUFF_CHECK = "ruff check --no-fix ."
PRE_COMMIT = "pre-commit run --all-files --show-diff-on-failure"
VENV_PATH = 'export PATH="$PWD/.venv/bin:$PATH"'
NODE_PATH = 'export PATH="$PWD/node_modules/.bin:$PATH"'
JAVA_TEST = {"src/test/java/com/example/AppTest.java": ""}


def package(scripts=None, needs=(), **rest):
    return json.dumps({"scripts": scripts or {}, "devDependencies": dict.fromkeys(needs, "*"), **rest})


def hooks(*hooks, repo="elsewhere"):
    listed = [{"id": hook} if isinstance(hook, str) else hook for hook in hooks]
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": repo, "hooks": listed}]})}


ECOSYSTEMS = {
    "maven": ({"pom.xml": "", "a/pom.xml": ""} | JAVA_TEST, {"tests": "mvn -B test"}),
    "mvnw": ({"pom.xml": "", "mvnw": ""} | JAVA_TEST, {"tests": "./mvnw -B test"}),
    "gradlew": (
        {
            "build.gradle": "plugins { id 'com.diffplug.spotless' }",
            "gradlew": "",
            "gradle/wrapper/gradle-wrapper.jar": "",
        }
        | JAVA_TEST,
        {
            "lint:format": "./gradlew --no-daemon spotlessCheck",
            "tests": "./gradlew --no-daemon test --continue",
        },
    ),
    "dotnet": (
        {"App.sln": "", "tests/A/A.csproj": '<PackageReference Include="xunit" />'},
        {"tests": "dotnet test ./App.sln"},
    ),
    "ruby": (
        {"Gemfile": "gem 'rspec'", "Gemfile.lock": "", ".rubocop.yml": "", "spec/a_spec.rb": ""},
        {"lint": "rubocop", "tests": "BUNDLE_FROZEN=true bundle exec rspec"},
    ),
    "php": (
        {"composer.json": "{}", "phpunit.xml.dist": "", "phpstan.neon": ""},
        {"type_check": "vendor/bin/phpstan analyse --no-progress", "tests": "vendor/bin/phpunit"},
    ),
    "deno": (
        {"deno.json": "{}", "deno.lock": "", "a_test.ts": ""},
        {"tests": "deno test --allow-all --frozen"},
    ),
    "elixir": (
        {"mix.exs": "", "test/a_test.exs": "", CI: "- run: mix format --check-formatted"},
        {"lint:format": "mix format --check-formatted", "tests": "mix test"},
    ),
    "bun": ({"package.json": "{}", "bun.lock": "", "a.test.ts": ""}, {"tests": "CI=true bun test"}),
    "black on some folders": (
        {"setup.py": "", "src/a.py": "", CI: "- run: pip install ruff\n- run: black --check src"},
        {"lint:format": "black --check src"},
    ),
    "prettier as the project runs it": (
        {"package.json": package({"format": "prettier --write src"}, ["prettier"])},
        {"lint:format": "prettier src --check"},
    ),
    "a script that runs the other tools": (
        {
            "package.json": package({"lint": "run-s lint:*", "lint:a": "tsc"}, ["typescript"]),
            "tsconfig.json": "",
        },
        {"lint": "npm run lint"},
    ),
    "tests of built code": (
        {"package.json": package({"build": "tsc", "test": "mocha"}), "test/a.js": "require('../dist')"},
        {"tests": "npm run build && CI=true npm run test"},
    ),
    "tests of source code": (
        {"package.json": package({"build": "tsc", "test": "mocha"}), "test/a.js": "require('../src')"},
        {"tests": "CI=true npm run test"},
    ),
    "a pnpm workspace": (
        {
            "package.json": "{}",
            "pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n  - '!libs/old'\n",
            "libs/core/package.json": package({"build": "tsc"}, name="core", main="dist/index.js"),
            "libs/web/app/package.json": package({"test": "x"}, ["core"]),
            "libs/old/package.json": package({"test": "x"}),
        },
        {
            "tests": f"cd libs/web/app && {NODE_PATH} && (cd ../../core && pnpm run build) && CI=true pnpm run test"
        },
    ),
    "a nested project with its own lock file": (
        PYTEST | {"api/pyproject.toml": "[tool.pytest]", "api/uv.lock": ""},
        {
            "tests:python": "python -m pytest --ignore=api",
            "tests:python:api": f"cd api && {VENV_PATH} && python -m pytest",
        },
    ),
    "a Python workspace": (
        RUFF | {"api/pyproject.toml": "[tool.ruff]", "api/tests/test_a.py": ""},
        {"lint": RUFF_CHECK, "tests": f"cd api && {VENV_PATH} && python -m pytest"},
    ),
    "a folder's name stays text": (
        {"$(a); b/Cargo.toml": ""},
        {"tests": "cd '$(a); b' && cargo test --workspace --no-fail-fast"},
    ),
}
TARGETS = {
    "only make": (
        {"Makefile": "test:\n\tsh run.sh\nlint:\n\tshellcheck a"},
        {"lint": "make lint", "tests": "make test"},
    ),
    "make only calls pytest": (
        PYTEST | {"Makefile": "P = pytest\ntest:\n\t@$(P) -q $(ARGS)"},
        {"tests": "python -m pytest"},
    ),
    "make works out a value": (
        PYTEST | {"Makefile": "test:\n\t$(info a (b))\n\tpytest"},
        {"tests": "python -m pytest"},
    ),
    "make selects tests": (PYTEST | {"Makefile": "test:\n\tpytest -m unit"}, {"tests": "make test"}),
    "make does more": (PYTEST | {"Makefile": "test: a\n\tpytest\na:\n\tbats b"}, {"tests": "make test"}),
    "make does something else": (
        PYTEST | {"Makefile": "test:\n\tbats b"},
        {"tests:python": "python -m pytest", "tests:make": "make test"},
    ),
    "make starts a container": (
        PYTEST | {"Makefile": "test:\n\tdocker run a pytest"},
        {"tests": "python -m pytest"},
    ),
    "make enters each project": (
        {
            "a/Cargo.toml": "",
            "a/Makefile": "test:\n\tcargo test -F b",
            "Makefile": "test:\n\t$(MAKE) -C a test",
        },
        {"tests": "make test"},
    ),
    "a folder of the target's name": ({"Makefile": "test:\n\t./a", "test/a": ""}, {"tests": "make -B test"}),
    "a pattern rule": ({"Makefile": "test: run-a\nrun-%:\n\t./$*"}, {"tests": "make test"}),
    "an included file": ({"Makefile": "include a.mk", "a.mk": "check:\n\t./a"}, {"tests": "make check"}),
    "check only gathers": (
        {"Makefile": "check: lint test\nlint:\n\tshellcheck a\ntest:\n\t./a"},
        {"lint": "make lint", "tests": "make test"},
    ),
    "check does more": ({"Makefile": "check: test\n\t./b\ntest:\n\t./a"}, {"tests:check": "make check"}),
    "check lints": (
        PYTEST | {"Makefile": "check:\n\tflake8 a"},
        {"lint": "make check", "tests": "python -m pytest"},
    ),
    "just": ({"justfile": "test *args: a\n  ./a {{args}}\nlint path:\n  b"}, {"tests": "just test"}),
    "make and just": ({"Makefile": "test:\n\t./a", "justfile": "test:\n  ./b"}, {"tests": "make test"}),
    "tox only calls pytest": (
        {
            "tox.ini": "[tox]\nenvlist = py38,py39\n[testenv]\ndeps = pytest\ncommands = pytest {posargs}",
            "test_a.py": "",
        },
        {"tests": "python -m pytest"},
    ),
    "tox alone has the packages": (
        {"tox.ini": "[testenv]\ndeps = freezegun\ncommands = pytest", "test_a.py": ""},
        {"tests": "tox -e py"},
    ),
    "tox alone has the stubs and plugins": (
        {
            "pyproject.toml": "[tool.mypy]",
            "tox.ini": "[flake8]\n[testenv:mypy]\ndeps =\n mypy\n types-toml\ncommands = mypy .\n"
            "[testenv:lint]\ndeps =\n flake8\n flake8-bugbear\ncommands = flake8",
        },
        {"lint": "tox -e lint", "type_check": "tox -e mypy"},
    ),
    "tox gives mypy an optional package": (
        {
            "pyproject.toml": "[tool.mypy]\n[project.optional-dependencies]\nfast = ['ujson']",
            "tox.ini": "[testenv:mypy]\ndeps =\n mypy\n ujson\ncommands = mypy .",
        },
        {"type_check": "tox -e mypy"},
    ),
    "tox's package is only part of a declared one's name": (
        {
            "requirements.txt": "pytest-mock",
            "tox.ini": "[testenv]\ndeps = mock\ncommands = pytest",
            "test_a.py": "",
        },
        {"tests": "tox -e py"},
    ),
    "tox only calls mypy": (
        {"pyproject.toml": "[tool.mypy]", "tox.ini": "[testenv:mypy]\ndeps = mypy\ncommands = mypy ."},
        {"type_check": "mypy ."},
    ),
    "tox has another runner": (
        {"pyproject.toml": "[tool.tox.env_run_base]\ncommands = [['python', 'run.py']]", "test_a.py": ""},
        {"tests": "tox -e py"},
    ),
    "nox": ({"noxfile.py": "@nox.session\ndef lint(s):\n  s.run('flake8')"}, {"lint": "nox -s lint"}),
}
HOOKS = {
    "a submodule is not checked": (
        {"pyproject.toml": "[tool.ruff]\n[tool.mypy]", ".gitmodules": '[submodule "a"]\n\tpath = lib/a\n'},
        {
            "lint": """ruff check --no-fix --config 'extend-exclude=["lib/a"]' .""",
            "type_check": "mypy . --exclude '^lib/a/'",
        },
    ),
    "pre-commit runs what is left": (
        RUFF | hooks("ruff", "ruff-format", "no-commit-to-branch"),
        {"lint": RUFF_CHECK, "lint:pre-commit": f"SKIP=ruff,no-commit-to-branch {PRE_COMMIT}"},
    ),
    "no hook is left": (RUFF | hooks("ruff", {"id": "a", "stages": ["manual"]}), {"lint": RUFF_CHECK}),
    "make only calls pre-commit": (
        hooks("a") | {"Makefile": "lint:\n\tpre-commit run -a"},
        {"lint:pre-commit": PRE_COMMIT},
    ),
}
CASES = ECOSYSTEMS | TARGETS | HOOKS


@pytest.mark.parametrize("name", CASES)
def test_what_is_detected(name):
    files, expected = CASES[name]
    assert choose(files) == (expected, [])
    assert may_bring_gates(change({}, files).diff)


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "test:\n\t@echo none yet"},
        {"Makefile": "# CMAKE generated file: DO NOT EDIT!\ntest:\n\t/usr/bin/ctest"},
        {
            "CMakeLists.txt": "enable_testing()\n# add_test(a a)",
            "third_party/b/CMakeLists.txt": "add_test(b b)",
        },
        {"docs/Makefile": "test:\n\t./a", "examples/a/pom.xml": "", "Gemfile": "gem 'jekyll'"},
        {"android/build.gradle": ""},
        {"setup.py": "", "tox.ini": "[isort]\nprofile = black"},
    ],
)
def test_what_is_no_check(files):
    assert choose(files) == ({}, [NO_GATE])


@pytest.mark.parametrize(
    ("files", "missing", "expected", "warning"),
    [
        (PYTEST | {"justfile": "test:\n  pytest -m a"}, ["just"], {"tests": "python -m pytest"}, None),
        (
            PYTEST | {"justfile": "test:\n  pytest\n  bats a"},
            ["just"],
            {"tests": "python -m pytest"},
            "bats a",
        ),
        (PYTEST | {"tox.ini": "[testenv]\ncommands = pytest"}, ["pytest"], {"tests": "tox -e py"}, None),
        ({"pom.xml": "", "mvnw": ""} | JAVA_TEST, ["mvnw"], {"tests": "mvn -B test"}, None),
        (
            {"CMakeLists.txt": "add_test(a a)", "Makefile": "test:\n\t./a"},
            ["cmake"],
            {"tests": "make test"},
            "cmake",
        ),
        (RUFF | hooks("ruff"), ["ruff"], {"lint:pre-commit": PRE_COMMIT}, None),
        (
            RUFF | hooks("ruff", "ruff-format", "check-yaml"),
            ["pre-commit", "prek"],
            {"lint": RUFF_CHECK, "lint:format": "ruff format --check ."},
            "installed: check-yaml.",
        ),
    ],
)
def test_another_offer_stands_in_for_a_missing_program(files, missing, expected, warning):
    gates, warnings = choose(files, missing)
    assert gates == expected
    assert [warning in it for it in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("files", "missing", "message"),
    [
        ({"Makefile": "test:\n\tdocker run a"}, ["docker"], "docker is not"),
        (PYTEST | {"Makefile": "test:\n\tpytest\n\tbats a"}, ["bats"], "bats is not.*`make test`"),
        (PYTEST | {"Makefile": "test:\n\tpytest"}, ["pytest"], "pytest is not"),
        ({"package.json": package({"test": "jest"})}, ["jest"], "jest is not.*dev dependency"),
        ({"CMakeLists.txt": "add_test(a a)"}, ["cmake"], "cmake is not"),
        (hooks("flake8"), ["pre-commit", "prek"], "the hooks flake8"),
        (hooks("ours", repo="local"), ["pre-commit", "prek"], "the hooks ours"),
    ],
)
def test_a_check_that_nothing_can_run_stops_the_run(files, missing, message):
    with pytest.raises(CannotRunGates, match=message):
        choose(files, missing)


def test_a_project_in_a_folder_uses_its_own_environment():
    files = {"api/pyproject.toml": "[tool.mypy]"}
    [gate], _ = anyio.run(choose_gates, QualityGates(), Files(files), {"api/.venv/bin/mypy": "found"}.get)
    assert gate.command == f"cd api && {VENV_PATH} && mypy ."
    with pytest.raises(CannotRunGates, match="in api: mypy"):
        anyio.run(choose_gates, QualityGates(), Files(files), {"web/.venv/bin/mypy": "found"}.get)


def test_switching_a_kind_off_holds_for_every_way_to_run_it():
    files = {
        "pyproject.toml": "[tool.ruff.format]\n[tool.mypy]",
        "Makefile": "lint:\n\truff check a\n\tmypy a",
    }
    files |= hooks("mypy", "check-yaml")
    assert choose(files, lint=False)[0] == {"type_check": "mypy ."}
    assert choose(files, lint_command="x")[0] == {"lint": "x", "type_check": "mypy ."}
    gates, _ = choose(files, type_check=False)
    assert gates["lint"] == RUFF_CHECK and gates["lint:pre-commit"].startswith("SKIP=mypy ")


EVERY_FILE = [pair for files, _ in CASES.values() for pair in files.items()]
ODD = [
    '{"scripts": 1, "workspaces": [1, "!"], "tasks": []}',
    "repos: [1]",
    "[tool]\ntox = 1",
    "test: '\n\t'",
    "\0",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(EVERY_FILE), st.none() | st.sampled_from(ODD) | st.text()), max_size=8
    ),
    st.sets(st.sampled_from(["make", "just", "tox", "pytest", "ruff", "pre-commit", "prek"])),
)
def test_any_mixture_gives_gates_with_distinct_names_and_commands(entries, missing):
    files = {path: text if other is None else other for (path, text), other in entries}
    specs = anyio.run(find_gates, QualityGates(), Files(files), which_without(missing))
    assert len({spec.name for spec in specs}) == len({spec.command for spec in specs}) == len(specs)
