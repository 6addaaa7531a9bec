"""Workspaces' environments with the real package managers, against an index on loopback."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bernstein.environments.contract import SetupFailed
from tests.environments.support import BACKEND, BUILD_SYSTEM, User, snapshot, tarball, wheel, write
from tests.real.lab import TOOLS

pytestmark = pytest.mark.anyio
NAMES = ("pad", "left", "right", "checker")


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Index(ThreadingHTTPServer):
    """Serves Python's simple index under /simple/, and Node's registry at the root."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder = folder
        self.pages = {}
        self.requests = []

    def publish(self, name, major):
        file = wheel(self.folder, name, f"{major}.0")
        self.pages[f"/files/{file.name}"] = data = file.read_bytes()
        link = f'<a href="/files/{file.name}#sha256={hashlib.sha256(data).hexdigest()}">{file.name}</a>'
        self.pages[f"/simple/{name}/"] = self.pages.get(f"/simple/{name}/", b"") + link.encode()
        version = f"{major}.0.0"
        self.pages[path := f"/{name}/-/{name}-{version}.tgz"] = data = tarball(name, version)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": self.url + path, "integrity": integrity, "shasum": hashlib.sha1(data).hexdigest()}
        versions = json.loads(self.pages.get(f"/{name}", "{}")).get("versions", {})
        versions[version] = {"name": name, "version": version, "bin": {name: "cli.js"}, "dist": dist}
        times = dict.fromkeys(versions, "2020-01-01T00:00:00.000Z")
        about = {"name": name, "dist-tags": {"latest": version}, "versions": versions, "time": times}
        self.pages[f"/{name}"] = json.dumps(about).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response(404 if page is None else 200)
        self.send_header("Content-Type", "text/html" if "/simple/" in self.path else "application/json")
        self.send_header("Content-Length", str(len(page or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        """Keeps the output of a failing test short."""


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "published") as server:
        for name in NAMES:
            server.publish(name, 1)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def user(request, tmp_path, index):
    if not os.environ.get("SEALED"):
        pytest.skip("real tools run only through tests/real/run.sh, which keeps them off the network")
    names = [name for mark in request.node.iter_markers("real") for name in mark.args]
    user = User(tmp_path, os.pathsep.join([*(f"{TOOLS}/{n}/bin" for n in (*names, "node")), "/usr/bin:/bin"]))
    for name in ("PIP_NO_INDEX", "PIP_FIND_LINKS", "npm_config_offline"):
        del user.variables[name]
    user.variables |= dict.fromkeys(
        ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "PDM_PYPI_URL"), f"{index.url}/simple"
    )
    user.variables |= {"PDM_CHECK_UPDATE": "false", "POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    settings = {
        ".npmrc": f"registry={index.url}/\naudit=false\nupdate-notifier=false\n",
        ".yarnrc": f'registry "{index.url}/"\ndisable-self-update-check true\n',
    }
    write(tmp_path / "home", settings)
    return user


def case(name, install, tool=None):
    return pytest.param(name, install, marks=pytest.mark.real(tool or name), id=name)


def pyproject(manager, index, *dependencies):
    source = f'[[tool.poetry.source]]\nname = "local"\nurl = "{index.url}/simple"\n' * (manager == "poetry")
    return {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
        f"dependencies = {json.dumps(dependencies)}\n"
        f'[project.optional-dependencies]\ntest = ["checker"]\n{BUILD_SYSTEM}{source}'
    }


PYTHON = [
    case("uv", "uv sync --extra test"),
    case("poetry", "poetry install --extras test"),
    case("pdm", "pdm install -G test"),
    case("pip", "python3 -m venv .venv && .venv/bin/pip install -e '.[test]'", "uv"),
]


@pytest.mark.parametrize(("manager", "install"), PYTHON)
async def test_python(user, index, manager, install):
    source = {"backend.py": BACKEND, "src/shop/__init__.py": "", ".gitignore": ".pdm-python\n"}
    write(user.checkout, pyproject(manager, index, "pad", "left") | source)
    user.sh(install)
    user.commit()
    users_files = snapshot(user.checkout)
    index.requests.clear()

    one, two = user.clone("one"), user.clone("with a space")
    for clone in (one, two):
        assert await clone.prepare() == []
        assert (
            clone.sh("python -c 'import pad, left, shop; print(*shop.__path__)'")
            == f"{clone.folder}/src/shop"
        )
        assert clone.sh("checker") == f"{clone.folder}/.venv"
        assert clone.leads_to(user.checkout) == []
    assert two.leads_to(one.folder) == []
    assert index.requests == []

    # One is added and one dropped, while a newer version of a third is to be had.
    index.publish("pad", 2)
    await one.relock("pyproject.toml")
    assert one.git("diff --name-only") == ""
    one.change(pyproject(manager, index, "pad", "right"))
    if manager != "pip":
        with pytest.raises(SetupFailed, match=r"(?i)exited with \d+: .*lock"):
            await one.prepare()
        await one.relock("pyproject.toml")
        one.git("add -u")
    assert await one.prepare() == []
    assert one.sh("python -c 'import right, pad; print(pad.VERSION)'") == (
        "2.0" if manager == "pip" else "1.0"
    )
    assert not one.passes("python -c 'import left'")
    assert one.passes("python -c 'import shop._built'") or manager == "poetry"
    assert one.git("diff --name-only") == ""
    assert next(one.folder.glob(".venv/lib/*/site-packages/right.py")).stat().st_nlink == 1
    assert snapshot(user.checkout) == users_files


@pytest.mark.real("uv")
async def test_a_uv_workspace_with_nothing_installed(user, index):
    root = '[project]\nname = "all"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["libs/*"]\n'
    member = pyproject("uv", index, "pad") | {"backend.py": BACKEND, "src/shop/__init__.py": ""}
    write(user.checkout, {f"libs/shop/{name}": text for name, text in member.items()})
    write(
        user.checkout, {"pyproject.toml": root + '[dependency-groups]\nlint = ["left"]\ndocs = ["right"]\n'}
    )
    user.sh("uv lock && uv cache clean")
    user.commit()
    clone = user.clone()
    assert await clone.prepare() == []
    assert clone.installed == [".venv", "libs/shop/src/shop/_built.py"]
    assert clone.passes("python -c 'import shop, pad, left, checker'")
    assert not clone.passes("python -c 'import right'")

    clone.git("mv libs/shop/src/shop libs/shop/src/store")
    with pytest.raises(SetupFailed, match="No such file"):
        await clone.prepare()


@pytest.mark.real("uv")
async def test_a_stale_lock_on_the_target_is_a_warning(user, index):
    write(user.checkout, pyproject("uv", index, "pad") | {"backend.py": BACKEND, "src/shop/__init__.py": ""})
    user.sh("uv lock")
    user.commit(pyproject("uv", index, "pad", "left"))
    clone = user.clone()
    (warning,) = await clone.prepare()
    assert "needs to be updated" in warning
    assert clone.passes("python -c 'import left'")
    assert clone.git("diff --name-only") == ""


NODE = [
    case("npm", "npm install", "node"),
    case("pnpm", "pnpm install"),
    case("yarn", "yarn install"),
    case("berry", "yarn install", "yarn-berry"),
    case("berry-pnp", "yarn install", "yarn-berry"),
    case("bun", "bun install"),
]


def monorepo(manager, *dependencies):
    own = "1.0.0" if manager in ("npm", "yarn") else "workspace:*"
    wanted = dict.fromkeys(dependencies, ">=1.0.0") | {"lib": own}
    return {
        "package.json": {"name": "app", "private": True, "workspaces": ["libs/*"], "dependencies": wanted}
    }


@pytest.mark.parametrize(("manager", "install"), NODE)
@pytest.mark.parametrize("installed", [True, False], ids=["installed", "fresh"])
async def test_node(user, index, manager, install, installed):
    library = {"name": "lib", "version": "1.0.0", "dependencies": {"checker": "1.0.0"}}
    files = {
        "libs/lib/package.json": library,
        "libs/lib/index.js": "require('checker'); exports.at = __dirname",
    }
    if manager == "pnpm":
        files["pnpm-workspace.yaml"] = "packages:\n  - libs/*\n"
    if manager.startswith("berry"):
        linker = "pnp" if manager == "berry-pnp" else "node-modules"
        files[".yarnrc.yml"] = (
            f"nodeLinker: {linker}\nnpmRegistryServer: {index.url}\nunsafeHttpWhitelist: [127.0.0.1]\n"
            "enableTelemetry: false\n"
        )
    node = "yarn node" if manager == "berry-pnp" else "node"
    write(user.checkout, monorepo(manager, "pad", "left") | files | {".gitignore": ".yarn\n.pnp.*\n"})
    user.sh(install)
    user.commit()
    if not installed:
        user.sh("git clean -fdxq")
    users_files = snapshot(user.checkout)
    index.requests.clear()

    one, two = user.clone("one"), user.clone("two")
    for clone in (one, two):
        assert await clone.prepare() == []
        assert clone.sh(f"""{node} -p 'require("left"), require("lib").at'""") == f"{clone.folder}/libs/lib"
        assert manager == "berry-pnp" or clone.sh("pad").startswith(str(clone.folder))
        assert clone.leads_to(user.checkout) == []
    assert two.leads_to(one.folder) == []
    if not installed:
        return
    assert index.requests == []

    index.publish("pad", 2)
    await one.relock("package.json")
    assert one.git("diff --name-only") == ""
    one.change(monorepo(manager, "pad", "right"))
    with pytest.raises(SetupFailed, match=r"(?i)exited with \d+: .*lock"):
        await one.prepare()
    await one.relock("package.json")
    one.git("add -u")
    assert await one.prepare() == []
    assert one.sh(f"""{node} -p 'require("right"), require("pad")'""") == "1.0.0"
    assert not one.passes(f"""{node} -e 'require("left")'""")
    assert one.git("diff --name-only") == ""
    if manager != "berry-pnp":
        assert (one.folder / "node_modules/right/index.js").stat().st_nlink == 1
        two.sh(f"{install.split()[0]} add right" + " -w" * (manager == "pnpm") + " -W" * (manager == "yarn"))
        assert (two.folder / "node_modules/right/index.js").stat().st_nlink == 1
    assert snapshot(user.checkout) == users_files
