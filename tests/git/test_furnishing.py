import os
import shutil
import subprocess
import venv

import pytest

from bernstein.config.model import WorktreeSetup
from bernstein.errors import InputError
from bernstein.git.furnishing import Furnishing
from tests.gates.support import write

SYSTEM = {"PATH": os.defpath}
FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING: dict[str, str] = {{'shop': {folder!r}}}
class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "my café/.sdd/worktrees/one").mkdir(parents=True)
    return (tmp_path / "my café").resolve()


@pytest.fixture
def worktree(root):
    return root / ".sdd/worktrees/one"


def furnished(root, worktree, environment=SYSTEM, **setup):
    furnishing = Furnishing(root, WorktreeSetup(**setup), environment)
    furnishing.furnish(worktree)
    furnishing.furnish(worktree)
    return furnishing


def output(command, folder, environment=None):
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True).strip()


def site_packages(folder):
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/*/site-packages"))


def test_a_plain_project_needs_nothing(root, worktree):
    furnishing = furnished(root, worktree)
    assert (furnishing.private, furnishing.kept, furnishing.environment(worktree)) == ((), (), {})
    assert not list(worktree.iterdir())


def test_copies_and_links_are_private_and_never_replace_tracked_files(root, worktree):
    write(root, {".env": "a", "conf/[a].local": "b", "tracked": "the user's", "data/big": "c"})
    write(worktree, {"tracked": "committed"})
    copies = (".env", "conf/*.local", "tracked", "absent")
    furnishing = furnished(root, worktree, copy_files=copies, symlink_dirs=("data/", "absent"))
    assert output("cat .env conf/* data/big tracked", worktree) == "abccommitted"
    output("git init -q && git add tracked", worktree)
    write(worktree, {".git/info/exclude": "\n".join(furnishing.private)})
    assert output("git ls-files --others --exclude-standard", worktree) == ""
    furnishing.strip(worktree)
    assert not (worktree / "data").exists() and (root / "data/big").exists()


def test_nothing_is_written_through_a_committed_link(root, worktree, tmp_path):
    write(root, {"conf/.env": "a"})
    (tmp_path / "outside").mkdir()
    (worktree / "conf").symlink_to(tmp_path / "outside")
    furnished(root, worktree, copy_files=("conf/.env",))
    assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize("path", ["../secrets", "/etc", ".", ".git/config"])
def test_paths_must_be_inside_the_project(root, path):
    with pytest.raises(InputError, match=r"worktree_setup\.symlink_dirs"):
        Furnishing(root, WorktreeSetup(symlink_dirs=(path,)), SYSTEM)


@pytest.mark.parametrize(
    ("style", "folder"),
    [
        ("pth", "src/shop"),
        ("pth", "shop"),
        ("finder", "src/shop"),
        ("finder", "lib"),
        ("variable", "src/shop"),
    ],
)
@pytest.mark.parametrize("active", [False, True])
def test_an_editable_install_imports_the_worktree(root, worktree, tmp_path, style, folder, active):
    write(root, {f"{folder}/__init__.py": "print('main')"})
    write(worktree, {f"{folder}/__init__.py": "print('worktree')"})
    site = site_packages(tmp_path / "env" if active else root / ".venv")
    inherited = {"VIRTUAL_ENV": f"{tmp_path}/env", "PATH": f"{tmp_path}/env/bin"} if active else {**SYSTEM}
    if style == "pth":
        write(site, {"shop.pth": f"{(root / folder).parent}\n"})
    elif style == "finder":
        finder = FINDER.format(folder=str(root / folder))
        write(site, {"shop.pth": "import __editable___shop_finder\n", "__editable___shop_finder.py": finder})
    else:
        inherited["PYTHONPATH"] = str(root / "src")
    furnishing = furnished(root, worktree, inherited)
    command = "python -P -c 'import shop'"
    assert output(command, worktree, inherited | {"PATH": furnishing.search_path()}) == "main"
    assert output(command, worktree, inherited | furnishing.environment(worktree)) == "worktree"


def test_which_virtualenv_leads_the_path(root, worktree):
    write(root, {".venv/bin/python": ""})
    furnishing = furnished(root, worktree, setup_command="uv sync", keep_dirs=("target",))
    assert furnishing.environment(worktree)["PATH"] == f"{root}/.venv/bin:{os.defpath}"
    write(worktree, {".venv/bin/python": ""})
    assert furnishing.environment(worktree)["PATH"] == f"{worktree}/.venv/bin:{os.defpath}"
    assert {".venv", "node_modules", "target"} <= set(furnishing.kept)
    assert "PATH" not in furnished(root, worktree, SYSTEM | {"VIRTUAL_ENV": "/other"}).environment(worktree)


@pytest.mark.parametrize("setup", [{}, {"symlink_dirs": ("node_modules",)}])
def test_workspace_links_lead_into_the_worktree(root, worktree, setup):
    sources = {"package.json": '{"dependencies": {"pad": "1"}}', "packages/core/cli.js": ""}
    write(root, sources | {"node_modules/pad/index.js": "", "node_modules/.package-lock.json": ""})
    write(worktree, sources)
    for name, target in {"@shop/core": "../../packages/core", ".bin/shop": "../@shop/core/cli.js"}.items():
        (root / "node_modules" / name).parent.mkdir()
        (root / "node_modules" / name).symlink_to(target)
    furnishing = furnished(root, worktree, **setup)
    modules = worktree / "node_modules"
    assert (modules / "@shop/core").resolve() == worktree / "packages/core"
    assert (modules / ".bin/shop").resolve() == worktree / "packages/core/cli.js"
    assert (modules / "pad").resolve() == root / "node_modules/pad"
    assert not (modules / ".package-lock.json").exists()
    assert furnishing.environment(worktree)["PATH"].startswith(f"{modules}/.bin:")
    assert furnishing.private == ("/node_modules",)
    furnishing.strip(worktree)
    assert not modules.exists()
    shutil.rmtree(worktree)
    assert (root / "node_modules/pad/index.js").exists()


def test_a_setup_command_that_installs_packages_gets_an_empty_place(root, worktree):
    write(root, {"node_modules/.bin/tool": ""})
    furnished(root, worktree, setup_command="npm ci")
    assert not (worktree / "node_modules").exists()
