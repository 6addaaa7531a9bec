"""With the system's Python and pip, and wheels in a folder."""

import pytest

from bernstein.environments.contract import SetupFailed
from bernstein.environments.discovery import candidates
from tests.environments.support import BACKEND, BUILD_SYSTEM, snapshot, wheel, write

pytestmark = pytest.mark.anyio


def virtualenv(user, place, *names):
    """The system's pip fills it, which is quicker than giving it its own."""
    user.sh(f"python3 -m venv --without-pip {place}")
    for name in names:
        wheel(user.wheels, name)
    if names:
        user.sh(f"python3 -m pip --python {place}/bin/python install -q {' '.join(names)}")
    return next((user.checkout / place).glob("lib/*/site-packages"))


async def test_a_copy_of_the_users_virtualenv_imports_the_workspace(user):
    user.commit({"pyproject.toml": "[tool.other]\n", "src/shop/__init__.py": ""})
    site = virtualenv(user, ".venv", "pad")
    write(site, {"shop.pth": f"{user.checkout}/src\n"})
    user.variables["PATH"] = f"{user.checkout}/.venv/bin:/usr/bin:/bin"
    before = snapshot(user.checkout)
    clone = user.clone("with a space")
    assert await clone.prepare() == []
    assert clone.sh("python -c 'import shop; print(*shop.__path__)'") == f"{clone.folder}/src/shop"
    assert clone.sh("pad") == f"{clone.folder}/.venv"
    assert clone.leads_to(user.checkout) == []

    clone.sh(f"pip install -q {wheel(user.wheels, 'pad', '2.0')}")
    clone.git("mv src/shop src/store")
    await clone.prepare()
    assert clone.sh("python -c 'import pad; print(pad.VERSION)'") == "1.0"
    assert not clone.passes("python -c 'import shop'")
    assert snapshot(user.checkout) == before


async def test_requirements_decide_what_imports_and_tools_come_from_the_user(user):
    files = {"requirements.txt": "-r lists/more.txt\n", "lists/more.txt": "left\n", "pytest.ini": ""}
    user.commit(files | {"requirements-docs.txt": "unknown\n"})
    virtualenv(user, ".venv", "left", "pytest", "pytest-extra")
    user.sh(f"rm {user.wheels}/*")
    wheel(user.wheels, "right")
    clone = user.clone()
    clone.change({"lists/more.txt": "right\n"})
    assert await clone.prepare() == []
    assert clone.passes("python -c 'import right, pytest_extra'")
    assert not clone.passes("python -c 'import left'")
    assert clone.sh("pytest") == f"{clone.folder}/.venv"


@pytest.mark.parametrize("installed", [True, False])
async def test_deleting_the_requirements_drops_them(user, installed):
    user.commit({"requirements.txt": "left\n", "app.py": ""})
    site = virtualenv(user, ".venv" if installed else "../outer")
    write(site, {"left.py": ""})
    user.variables["VIRTUAL_ENV"] = str(site.parents[2].resolve())
    clone = user.clone()
    clone.change({"requirements.txt": None})
    await clone.prepare()
    assert clone.passes("python -c pass") and not clone.passes("python -c 'import left'")


async def test_an_active_environment_elsewhere_is_read_and_never_written(user):
    user.commit({"lib/__init__.py": "", "src/shop/__init__.py": ""})
    outer = user.root / "outer"
    site = virtualenv(user, outer, "pad")
    finder = f"MAPPING = {{'store': '{user.checkout}/lib'}}\n"
    write(site, {"shop.pth": f"{user.checkout}/src\nimport _finder\n", "_finder.py": finder})
    user.variables |= {"VIRTUAL_ENV": str(outer), "PATH": f"{outer}/bin:/usr/bin:/bin"}
    user.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    before = snapshot(outer)
    clone = user.clone()
    assert await clone.prepare() == []
    found = clone.sh("""python -c 'import shop, _finder; print(*shop.__path__, _finder.MAPPING["store"])'""")
    assert found == f"{clone.folder}/src/shop {clone.folder}/lib"
    assert clone.sh("pad") == f"{clone.folder}/.venv"
    clone.sh(f"pip install -q {wheel(user.wheels, 'pad', '2.0')}")
    assert clone.sh("python -c 'import pad; print(pad.VERSION)'") == "2.0"
    assert snapshot(outer) == before


async def test_a_missing_manager_falls_back_only_for_the_checkouts_manifests(user):
    manifest = '[project]\nname = "shop"\ndependencies = []\n'
    user.commit({"pyproject.toml": manifest, "uv.lock": ""})
    write(virtualenv(user, ".venv"), {"pad.py": ""})
    clone = user.clone()
    clone.change({"pyproject.toml": manifest + "[tool.other]\n"})
    (warning,) = await clone.prepare()
    assert "uv: not found" in warning and clone.passes("python -c 'import pad'")
    clone.change({"uv.lock": "other"})
    with pytest.raises(SetupFailed, match="Install uv"):
        await clone.prepare()


async def test_what_a_build_writes_beside_the_source_is_part_of_the_environment(user):
    manifest = f'[project]\nname = "shop"\nversion = "1.0"\n{BUILD_SYSTEM}'
    user.commit(
        {"-api/pyproject.toml": manifest, "-api/backend.py": BACKEND, "-api/src/shop/__init__.py": ""}
    )
    await user.clone("one").prepare()
    await (two := user.clone("two")).prepare()
    assert two.installed == ["-api/.venv", "-api/src/shop/_built.py"]
    assert two.sh("python -c 'import shop._built as b; print(b.__file__)'").startswith(str(two.folder))


async def test_a_bare_pip_in_the_setup_command_stays_in_the_workspace(user):
    user.commit({"app.py": ""})
    virtualenv(user, ".venv")
    user.variables |= {
        "PATH": f"{user.checkout}/.venv/bin:/usr/bin:/bin",
        "VIRTUAL_ENV": f"{user.checkout}/.venv",
    }
    user.start(setup_command=f"pip install -q {wheel(user.wheels, 'pad')}")
    before = snapshot(user.checkout)
    await (clone := user.clone()).prepare()
    assert clone.sh("pad") == f"{clone.folder}/.venv"
    assert snapshot(user.checkout) == before


async def test_a_setup_command_that_installs_a_copy_of_the_project_runs_again_for_new_code(user):
    virtualenv(user, ".venv")
    project = '[project]\nname = "shop"\nversion = "1.0"\n' + BUILD_SYSTEM
    user.commit(
        {"pyproject.toml": project, "backend.py": BACKEND.replace("open(f", "# open(f"), "src/shop/a.py": ""}
    )
    user.start(setup_command="pip install -q .")
    await (clone := user.clone()).prepare()
    for code in ("", "NEW = 1"):
        clone.change({"src/shop/a.py": code})
        await clone.prepare()
    assert user.commands.count("pip install -q .") == 2


async def test_a_linked_virtualenv_is_left_alone_and_imports_the_workspace(user):
    user.commit({"requirements.txt": "unknown\n", "src/shop/__init__.py": ""})
    write(virtualenv(user, ".venv"), {"shop.pth": f"{user.checkout}/src\n"})
    user.start(symlink_dirs=[".venv"])
    clone = user.clone()
    (clone.folder / ".venv").symlink_to(user.checkout / ".venv")
    await clone.prepare()
    assert user.commands == clone.installed == []
    assert clone.sh("python -c 'import shop; print(*shop.__path__)'") == f"{clone.folder}/src/shop"


@pytest.mark.parametrize(
    ("test", "warnings"), [("class T(unittest.TestCase): ...", 0), ("def test_a(): ...", 1)]
)
async def test_pytest_is_fetched_only_for_a_suite_that_needs_it(user, test, warnings):
    user.commit({"tests/test_a.py": test})
    found = await user.clone().prepare()
    assert ["No matching distribution found for pytest" in each for each in found] == [True] * warnings


@pytest.mark.parametrize("place", [".venv", "../outer"])
async def test_a_package_that_nothing_declares_cannot_be_newly_imported(user, place):
    user.commit({"requirements.txt": "left\n", "app.py": "import left, old\n"})
    site = virtualenv(user, place, "left", "old", "stray")
    user.variables["VIRTUAL_ENV"] = str(site.parents[2].resolve())
    write(user.checkout, {"scratch.py": "import stray\n"})
    clone = user.clone()
    clone.change({"app.py": None, "moved.py": "from old import main\n"})
    assert await clone.prepare() == []
    assert clone.passes("python moved.py")

    clone.change({"new.py": "import left\ndef f():\n    import os, stray as s\nf()\n"})
    assert await clone.prepare() == []
    assert "No module named 'stray'" in clone.run("python new.py").stdout


async def test_a_program_comes_from_the_project_of_the_current_folder(user):
    for name in ("left", "right"):
        wheel(user.wheels, name)
    user.commit(
        {"api/requirements.txt": "left\n", "a job/dev.requirements.txt": "right\n", "a job/deep/a": ""}
    )
    for clone in (user.clone(), user.clone("with a space")):
        assert await clone.prepare() == []
        assert clone.passes(
            "cd api && python -c 'import left' && cd ../a*job/deep && python -c 'import right'"
        )
        assert not clone.passes("cd a*job && python -c 'import left'")
        assert clone.sh("right") == f"{clone.folder}/a job/.venv"


def test_a_deep_folder_is_a_project_if_it_is_locked_or_below_no_other():
    paths = [
        "web/package.json",
        "web/src/a/package.json",
        "web/tools/b/package.json",
        "web/tools/b/yarn.lock",
    ]
    paths += ["services/shop/api/pyproject.toml", "examples/a/b/pyproject.toml"]
    assert [folder for _, folder in candidates(paths)] == ["web", "web/tools/b", "services/shop/api"]


@pytest.mark.parametrize(
    ("tool", "repo", "rev"),
    [
        ("ruff", "ruff-pre-commit", "v1.0"),
        ("ruff", "ruff-pre-commit", "'1a2b'  # frozen: v1.0"),
        ("black", "black-pre-commit-mirror", "1.0"),
    ],
)
async def test_an_undeclared_linter_has_the_version_of_its_hook(user, tool, repo, rev):
    for version in ("1.0", "2.0"):
        wheel(user.wheels, tool, version)
    hooks = f"repos:\n  - repo: https://example.test/{repo}\n    rev: {rev}\n"
    user.commit({f"{tool}.toml": "", "app.py": "", ".pre-commit-config.yaml": hooks})
    clone = user.clone()
    assert await clone.prepare() == []
    assert clone.sh(f"python -c 'import {tool}; print({tool}.VERSION)'") == "1.0"


async def test_an_extra_that_only_the_build_knows_is_kept_when_the_manifest_changes(user):
    backend = BACKEND.replace('project.get("optional-dependencies", {})', '{"fast": ["left"]}')
    manifest = '[project]\nname = "shop"\nversion = "1.0"\ndependencies = %s\n' + BUILD_SYSTEM
    user.commit({"pyproject.toml": manifest % [], "backend.py": backend, "src/shop/__init__.py": ""})
    virtualenv(user, ".venv")
    for name in ("left", "right"):
        wheel(user.wheels, name)
    user.sh("python3 -m pip --python .venv/bin/python install -q -e '.[fast]'")
    clone = user.clone()
    clone.change({"pyproject.toml": manifest % ["right"]})
    assert await clone.prepare() == []
    assert clone.passes("python -c 'import left, right'")
