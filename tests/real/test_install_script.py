"""scripts/install.sh under dash, with each installer. `make test-install` runs this."""

import os
import shutil

import pytest

from tests.real.test_install import ROOT, git_url, pytestmark, run, wheel  # noqa: F401

SCRIPT = ROOT / "scripts/install.sh"
HAS_ACP = "An editor starts"
PYTHONS = ("oldest-python", "newest-python")


def tool(name, command=None):
    run(ROOT / "tests/real/install.sh", name)
    return ROOT / ".tools" / name / "bin" / (command or name)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return {"wheel": wheel(tmp_path_factory.mktemp("dist")), "git": git_url(None), "clone": ROOT}


@pytest.fixture
def user(tmp_path):
    """Everything is installed under tmp_path. The installers' settings and caches stay this machine's."""
    home = tmp_path / "a user"
    home.mkdir()
    path = [home / "bin", tool("uv").parent, tool("pipx").parent, os.environ["PATH"]]
    return {
        "cwd": home,
        "env": os.environ
        | dict.fromkeys(("XDG_BIN_HOME", "UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(home / "bin"))
        | {"XDG_DATA_HOME": str(home), "UV_TOOL_DIR": str(home / "uv"), "PIPX_HOME": str(tmp_path / "pipx")}
        | {"PIPX_MAN_DIR": str(home / "man"), "PATH": os.pathsep.join(map(str, path))}
        | {
            "PIPX_DEFAULT_BACKEND": "pip",
            "PIP_NO_COMPILE": "0",
        },  # To pip, that value means "do not compile".
    }


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["uv", "pipx", "venv"])
def test_the_demo_runs_and_an_extra_is_added_as_advised(user, sources, installer, source, python):
    command, python = user["cwd"] / "bin/bernstein", tool(python, "python3").resolve()

    said = run("dash", SCRIPT, "--with", installer, "--python", python, sources[source], **user)

    assert f"in {command.parent}." in said and "first on your PATH" not in said
    assert "5 of 5 tasks landed" in run(command, "demo", "project", **user)
    if source == "wheel":
        project = user | {"cwd": user["cwd"] / "project"}
        advice = run(command, "acp", expect=1, **project).partition("To add it, run: ")[2]
        run("dash", "-c", advice, **user)
        assert HAS_ACP in run(command, "acp", expect=2, **project)


@pytest.mark.parametrize("installer", ["uv", "pipx", "venv"])
def test_a_clone_that_is_called_bernstein_is_not_taken_for_a_name(user, installer):
    clone, command = user["cwd"] / "bernstein", user["cwd"] / "bin/bernstein"
    run("git", "clone", "--quiet", ROOT, clone)
    run("dash", SCRIPT, "--with", installer, "--extras", "acp", "bernstein", **user)
    assert HAS_ACP in run(command, "acp", expect=2, **user | {"cwd": clone})

    (clone / "bernstein/cli/__init__.py").write_text("def main(): print('a later commit')")

    assert "Installed a later commit" in run(
        "dash", clone / "scripts/install.sh", "--with", installer, **user
    )


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["bernstein"], "on no package index"),
        (["bernstein[all]"], "on no package index"),
        (["gone.whl"], "no file gone.whl"),
        (["--with", "brew"], "uv, pipx or venv"),
        (["--with", "venv", "--python", "false"], "not Python 3.11"),
        (["--extras"], "needs a value"),
    ],
)
def test_bad_input_installs_nothing(user, args, complaint):
    assert complaint in run("dash", SCRIPT, *args, expect=2, **user)
    assert not os.listdir(user["cwd"])


def test_a_copy_outside_a_clone_asks_for_a_source(user):
    assert "Name a clone" in run("dash", shutil.copy(SCRIPT, user["cwd"]), expect=2, **user)


def test_shellcheck_finds_nothing():
    assert run(tool("shellcheck"), "--shell=sh", SCRIPT) == ""
