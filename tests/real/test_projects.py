"""Whole runs with no settings and the real package managers. A fresh clone of each landed commit must pass."""

import json
import os
from dataclasses import dataclass, field

import pytest

from tests.environments.support import BACKEND, snapshot, write
from tests.real.lab import TOOLS
from tests.real.test_detected_gates import CASES
from tests.real.test_environments import index, monorepo, pyproject, user  # noqa: F401  # Fixtures.

UNITTEST = """import importlib, pkgutil, unittest
import shop

class Shop(unittest.TestCase):
    def test_shop(self):
        for module in pkgutil.iter_modules(shop.__path__):
            importlib.import_module(f"shop.{module.name}")
        self.assertEqual(shop.prices.TWO, 2)
"""
KEEP_THE_TARGETS_SIDE = "sed -i '/^|||||||/,/^>>>>>>>/d; /^<<<<<<</d' pyproject.toml"
NODE_TEST = """require('node:test')('app', () => {
  for (const name of require('fs').readdirSync('src')) require(`./src/${name}`)
  require('assert').equal(require('./src/prices'), 2)
})
"""


@dataclass
class Project:
    files: dict
    install: str
    check: str
    """The project's own commands, for a fresh clone."""
    good: dict[str, str]
    bad: dict[str, str]
    """Each task's script."""
    lock: str = ""
    gates: list[str] = field(default_factory=lambda: ["tests"])


def python(manager, server):
    install, add, remove, run = {
        "uv": ("uv sync", "uv add {}", "uv remove pad", "uv run --locked"),
        "poetry": ("poetry install", "poetry add {}", "poetry remove pad", "poetry run"),
        "pip": (
            "python3 -m venv --without-pip .venv && python3 -m pip --python .venv/bin/python install -e .",
            "echo {0} >>requirements-{0}-dev.txt",
            """sed -i 's/"pad"//' pyproject.toml""",
            "PATH=$PWD/.venv/bin:$PATH",
        ),
    }[manager]
    if manager == "pip":
        install += " $(cat requirements*.txt 2>/dev/null)"
    files = pyproject(manager, server, "pad") | {
        "backend.py": BACKEND,
        "src/shop/__init__.py": "",
        "src/shop/prices.py": "import pad\nTWO = 2\n",
        "tests/test_shop.py": UNITTEST,
        ".gitignore": ".venv\n_built.py\n__pycache__\n",
    }
    # With uv the manifest conflicts too, and goes to a resolver. With poetry only the lock file does.
    second = "--group dev right" if manager == "poetry" else "right"
    return Project(
        files,
        install,
        f"{install} && {run} python -m unittest discover -s tests",
        good={
            "left": f"{add.format('left')} && echo 'import left' >src/shop/one.py",
            "right": f"{add.format(second)} && echo 'import right' >src/shop/two.py",
        },
        bad={
            "breaking": "sed -i s/2/3/ src/shop/prices.py",
            "rename": "git mv src/shop/prices.py src/shop/costs.py",
            "undeclared": "echo 'import stray' >src/shop/three.py",
            "dropped": remove,
        },
        lock={"uv": "uv.lock", "poetry": "poetry.lock"}.get(manager, ""),
    )


def node(manager, _):
    files = monorepo(manager, "pad") | {
        "libs/lib/package.json": {"name": "lib", "version": "1.0.0"},
        "libs/lib/index.js": "",
        "src/prices.js": "require('pad'); require('lib'); module.exports = 2\n",
        "app.test.js": NODE_TEST,
        ".gitignore": "node_modules\n",
    }
    files["package.json"] = json.dumps(files["package.json"] | {"scripts": {"test": "node --test"}}, indent=2)
    if manager == "pnpm":
        files["pnpm-workspace.yaml"] = "packages:\n  - libs/*\n"
    root, member = {"npm": ("", "-w lib"), "pnpm": ("-w", "--filter lib")}[manager]
    return Project(
        files,
        f"{manager} install",
        ("npm ci" if manager == "npm" else "pnpm install --frozen-lockfile") + f" && {manager} test",
        good={
            "left": f"""{manager} add {root} left && echo 'require("left")' >src/one.js""",
            "right": f"""{manager} add {member} right && echo 'require("right")' >libs/lib/index.js""",
        },
        bad={
            "breaking": "sed -i s/2/3/ src/prices.js",
            "rename": "git mv libs/lib/index.js libs/lib/main.js",
            "undeclared": """echo 'require("stray")' >src/three.js""",
            "dropped": f"{manager} remove {root} pad",
        },
        lock="package-lock.json" if manager == "npm" else "pnpm-lock.yaml",
    )


def compiled(tool, _):
    source, check, feature, breaking, gates = {
        "go": ("app.go", "go test ./...", r"\nconst Three = 3", "s/2/3/", ["lint", "lint:format", "tests"]),
        "cargo": (
            "src/lib.rs",
            "cargo test --locked",
            r"\npub const THREE: u8 = 3;",
            "s/^    2/    3/",
            ["lint:format", "tests"],
        ),
        "cmake": (
            "sum.c",
            "cmake -B build -DAPP_BUILD_TESTS=ON && cmake --build build && ctest --test-dir build",
            "int three = 3;",
            "s/4/5/",
            ["tests"],
        ),
    }[tool]
    rename = {"go": "s/Two/Pair/", "cargo": "s/fn two/fn pair/", "cmake": "s/main/start/"}[tool]
    return Project(
        CASES[tool].files | {".gitignore": "target\nbuild\n"},
        check,
        check,
        good={"feature": f"printf '{feature}\\n' >>{source}"},
        bad={"breaking": f"sed -i '{breaking}' {source}", "rename": f"sed -i '{rename}' {source}"},
        gates=gates,
    )


def case(make, name, installed, *tools):
    return pytest.param(make, name, installed, marks=pytest.mark.real(*tools), id=name)


@pytest.fixture
def developer(request, scratch, user):  # noqa: F811
    """The scratch project, with the user's tools and their settings for the index on loopback."""
    names = [name for mark in request.node.iter_markers("real") for name in mark.args]
    folders = [
        str((link.parent / link.readlink()).parent) for name in names for link in TOOLS.glob(f"{name}/bin/*")
    ]
    toolchains = [folder for folder in folders if not os.path.exists(f"{folder}/../pyvenv.cfg")]
    scratch.env = user.variables | scratch.env
    scratch.env["PATH"] = os.pathsep.join([f"{scratch.here}/bin", *toolchains, user.variables["PATH"]])
    scratch.sh("git init -qb main")
    return scratch


def users_side(scratch):
    """All of theirs that a run must leave alone."""
    said = scratch.sh(
        "git for-each-ref | grep -v 'refs/bernstein/\\|refs/heads/main$'; git status --porcelain;"
        "cat .git/config .git/info/exclude; ls .git/hooks"
    )
    return said, [snapshot(scratch.repo / name) for name in (".venv", "node_modules", "target", "build")]


def run_and_judge(scratch, project):
    for name, script in (project.good | project.bad).items():
        script = f"{{ {script}; }} >&2 || exit 1"
        # After the good ones, so that a gate stops a bad one, and not a conflict.
        scratch.task(name, script, after=() if name in project.good else project.good, max_retries=0)
        scratch.script(name, f"{KEEP_THE_TARGETS_SIDE}; {script}", role="resolver")
    before, base = users_side(scratch), scratch.sh("git rev-parse HEAD")
    running = scratch.start()
    running.process.wait(timeout=900)  # Package managers and compilers are slow on busy cores.
    done = running.finish(expect=3)
    assert sorted(scratch.landed()) == sorted(project.good), done.err
    for name in project.bad:
        assert done.task(name)["reason"].startswith(tuple(project.gates)), done.task(name)
    assert users_side(scratch) == before
    for commit in scratch.sh(f"git rev-list {base}..").split():
        clone = scratch.here / commit
        scratch.sh(f"git clone -q . {clone} && git -C {clone} checkout -q {commit}")
        scratch.sh(f"{project.check} && git diff --exit-code >&2", cwd=clone)


@pytest.mark.parametrize(
    ("make", "name", "installed"),
    [
        case(python, "uv", True, "uv"),
        case(python, "poetry", False, "poetry"),
        case(python, "pip", True),
        case(node, "npm", True, "node"),
        case(node, "pnpm", False, "pnpm", "node"),
        case(compiled, "go", True, "go"),
        case(compiled, "cargo", False, "cargo"),
        case(compiled, "cmake", False, "cmake"),
    ],
)
def test_good_changes_land_and_bad_ones_do_not(developer, index, make, name, installed):  # noqa: F811
    index.publish("stray", 1)
    project = make(name, index)
    write(developer.repo, project.files)
    if installed or project.lock:
        developer.sh(project.install)
    developer.sh("git add -A && git commit -qm start")
    if not installed:
        developer.sh("git clean -fdxq")
    elif make is python:
        developer.sh("python3 -m pip --python .venv/bin/python install stray")
    elif make is node:
        developer.sh("npm install --no-save stray")
    run_and_judge(developer, project)
    if project.lock:
        locked = (developer.repo / project.lock).read_text()
        assert "left" in locked and "right" in locked


@pytest.mark.real("pre-commit")
def test_hooks_that_cannot_be_fetched_are_named_or_stop_the_run(developer, index):  # noqa: F811
    def commit(hook):
        repo = {"repo": index.url + "/hooks", "rev": "v1", "hooks": [{"id": hook}]}
        write(developer.repo, CASES["make"].files | {".pre-commit-config.yaml": {"repos": [repo]}})
        developer.sh("git add -A && git commit -qm start")

    index.shutdown()
    index.server_close()
    commit("check-yaml")
    developer.task("notes", "echo a >notes")
    said = developer.run().err + developer.cli("doctor").out
    assert said.count("will NOT run, since pre-commit cannot fetch its hooks") == 2 and "check-yaml" in said
    assert developer.landed() == ["notes"]

    commit("flake8")
    assert "it is needed for the hooks flake8" in developer.run("--fresh", expect=1).err
