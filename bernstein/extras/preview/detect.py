"""Finding the command that serves a project on $PORT."""

import posixpath
import re
import shlex
from collections.abc import Collection
from typing import Any

from bernstein.config.model import Settings
from bernstein.errors import BernsteinError
from bernstein.extras.preview.settings import PreviewSettings
from bernstein.gates.contract import Tree
from bernstein.gates.ecosystems.node import LOCKS
from bernstein.gates.ecosystems.project import NOT_A_PROJECT
from bernstein.gates.files import decode
from bernstein.gates.tool_settings import parse, table
from bernstein.runtime.ports import Repository
from bernstein.runtime.preflight.gates import StoredTree

_PORT_FLAGS = {
    r"vite(?! +build)": "--port $PORT --strictPort",
    r"next": "--port $PORT --hostname 127.0.0.1",
    r"astro|ng|nux[ti]|webpack(-dev-server)?|vue-cli-service|parcel|gatsby|docusaurus|vitepress|react-router"
    r"|rsbuild|eleventy|http-server": "--port $PORT",
}
"""For the programs that would not heed $PORT, or would listen on every address."""
_BY_FILE = {
    "manage.py": "python3 manage.py runserver 127.0.0.1:$PORT",
    "bin/rails": "bin/rails server -b 127.0.0.1 -p $PORT",
    "mkdocs.yml": "mkdocs serve -a 127.0.0.1:$PORT",
}
_STATIC = "python3 -m http.server --bind 127.0.0.1 $PORT"


async def dev_server_at(repository: Repository, commit: str | None, settings: Settings) -> dict[str, Any]:
    return await dev_server_in(StoredTree(repository, commit), settings)


async def dev_server_in(tree: Tree, settings: Settings) -> dict[str, Any]:
    """What `DevServer` is given."""
    own = settings.section(PreviewSettings)
    if not (command := own.command or await _detect(tree)):
        raise BernsteinError(
            "No dev server was found in this project. Set preview.command in bernstein.yaml to a command "
            "that serves it on $PORT."
        )
    return {"command": command, "timeout": own.timeout}


async def _detect(tree: Tree) -> str | None:
    paths = set(await tree.paths())

    async def script(folder: str, *names: str) -> str | None:
        text = decode(await tree.read(posixpath.join(folder, "package.json")))
        package = parse("package.json", text)
        name = next((it for it in names if it in table(package, "scripts")), None)
        return name and _run_script(folder, package, name, paths)

    if found := await script("", "dev"):
        return found
    for name in ("Procfile.dev", "Procfile"):
        if web := re.search(r"(?m)^web:[ \t]*(\S.*)", decode(await tree.read(name))):
            return web[1].strip()
    if found := await script("", "serve", "start") or next(
        (_BY_FILE[it] for it in _BY_FILE if it in paths), None
    ):
        return found
    nested = (it for it in paths if re.fullmatch(r"([^/]+/){1,2}package\.json", it))
    folders = sorted(posixpath.dirname(it) for it in nested if not re.search(NOT_A_PROJECT, it))
    apps = [found for it in folders if (found := await script(it, "dev"))]
    if len(apps) > 1:
        raise BernsteinError(
            f"This project has several dev servers. Set preview.command in bernstein.yaml, such as to `{apps[0]}`."
        )
    return apps[0] if apps else _STATIC if "index.html" in paths else None


def _run_script(folder: str, package: dict[str, Any], name: str, paths: Collection[str]) -> str:
    declared = str(package.get("packageManager")).partition("@")[0]
    locked = (
        manager
        for place in (folder, "")
        for manager, locks in LOCKS.items()
        if any(posixpath.join(place, it) in paths for it in locks)
    )
    manager = declared if declared in LOCKS else next(locked, "npm")
    last = re.split(r"&&|;", str(package["scripts"][name]))[-1].strip()
    before = r"(?:(?:cross-env|npx|\w+=\S*) +)*"
    flags = next(
        (it for tool, it in _PORT_FLAGS.items() if re.match(rf"{before}(?:{tool})(?: |$)", last)), ""
    )
    words = [manager, "run", name, "--" if flags and manager == "npm" else "", flags]
    return (f"cd {shlex.quote(f'./{folder}')} && " if folder else "") + " ".join(filter(None, words))
