"""What is decided from paths and text alone."""

import os

import pytest

from bernstein.environments.commands import cause
from bernstein.environments.copies import Relocation
from bernstein.environments.python_manifests import local_requirement
from tests.environments.support import write

PATHS = [
    *("pyproject.toml", "uv.lock", "libs/a/pyproject.toml", "tools/requirements.txt"),
    *("my web/package.json", "my web/pnpm-lock.yaml", "my web/apps/b/package.json"),
    *("examples/c/pyproject.toml", "examples/c/uv.lock"),
]


@pytest.mark.parametrize(
    ("changed", "locks"),
    [
        (["libs/a/pyproject.toml", "my web/apps/b/package.json"], ["my web/pnpm-lock.yaml", "uv.lock"]),
        (["uv.lock", "app.py"], []),
        (["examples/c/pyproject.toml"], []),
    ],
)
def test_lock_files(user, changed, locks):
    assert user.installer.lock_files(PATHS, changed) == locks
    user.start(setup_command="make")
    assert user.installer.lock_files(PATHS, changed) == []


def test_the_user_is_told_to_sync_only_what_they_installed(user):
    changed = ["uv.lock", "my web/package.json"]
    assert user.installer.sync_commands(PATHS, changed) == []
    write(user.checkout, {".venv/pyvenv.cfg": "", "my web/node_modules/a": ""})
    assert user.installer.sync_commands(PATHS, changed) == ["cd 'my web' && pnpm install", "uv sync"]
    lists = ["requirements.txt", "requirements/dev.txt"]
    assert user.installer.sync_commands(lists, lists[1:]) == ["pip install -r requirements/dev.txt"]


def test_variables_lead_to_the_workspace(user):
    user.commit({"scripts/a": ""})
    write(user.checkout, {"tools/b": "", "env/pyvenv.cfg": ""})
    own = ("scripts", "tools", "env/bin", "node_modules/.bin")
    user.variables |= {
        "PATH": ":".join([*(f"{user.checkout}/{name}" for name in own), "/usr/bin"]),
        "PYTHONPATH": f"{user.checkout}/src:{user.checkout}-other",
        "VIRTUAL_ENV": f"{user.checkout}/env",
        "CARGO_TARGET_DIR": "/shared",
    }
    clone = user.clone()
    variables = clone.variables
    elsewhere = [entry for entry in variables["PATH"].split(":") if not entry.startswith(str(clone.folder))]
    assert elsewhere == [f"{user.checkout}/tools", "/usr/bin"]
    assert variables["PYTHONPATH"] == f"{clone.folder}/src:{user.checkout}-other"
    assert not variables.keys() & {"VIRTUAL_ENV", "CARGO_TARGET_DIR"}


def test_links_keep_their_meaning_in_a_copy(tmp_path):
    old, new = tmp_path / "old", tmp_path / "a/new"
    links = {"inside": "../lib", "absolute": f"{old}/lib", "sibling": "../../old-sibling"}
    (new / "node_modules").mkdir(parents=True)
    for name, target in links.items():
        (new / "node_modules" / name).symlink_to(target)
    Relocation({str(old): str(new)}).mend(old / "node_modules", new / "node_modules")
    targets = [os.readlink(new / "node_modules" / name) for name in links]
    assert targets == ["../lib", f"{new}/lib", f"{tmp_path}/old-sibling"]


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("-e ./libs/a[test]", ("./libs/a", True)),
        ("vendor/a-1-py3-none-any.whl ; os_name == 'posix'", ("vendor/a-1-py3-none-any.whl", False)),
        ("--find-links wheels", ("wheels", False)),
        ("a @ file:///${PROJECT_ROOT}/libs/a", ("libs/a", False)),
        ("-e git+https://example.com/a.git#egg=a", None),
        ("a[b]>=1", None),
        ("--index-url=https://example.com/simple", None),
    ],
)
def test_local_requirements(line, found):
    assert local_requirement(line) == found


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (
            "error: subprocess-exited-with-error\n  ValueError: no README\nnote: not pip's fault",
            "ValueError: no README",
        ),
        ("npm error code E404\nnpm error 404 no pad\nnpm error A complete log is in a", "404 no pad"),
        ("", "no output"),
    ],
)
def test_the_cause_of_a_failure(output, line):
    assert cause(output) == line
