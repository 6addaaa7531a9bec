"""What a workspace with real packages costs. It needs uv and pnpm on PATH, and their package indexes."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import anyio

from benches.rig import Figure, Lab, lab
from bernstein.config.model import Settings
from bernstein.git.repository import Repository
from bernstein.workspaces.pool import WorkspacePool

_PYPROJECT = """\
[project]
name = "shop"
version = "1"
dependencies = ["httpx", "rich"]

[dependency-groups]
dev = ["pytest", "ruff", "mypy"]
"""
_PACKAGE = {"name": "shop", "devDependencies": {"typescript": "5", "eslint": "9", "vitest": "3"}}
PROJECTS = {
    "uv": ("pyproject.toml", _PYPROJECT, "uv sync -q --locked", "uv lock -q", ".venv"),
    "pnpm": (
        "package.json",
        json.dumps(_PACKAGE),
        "pnpm install --frozen-lockfile --config.strict-dep-builds=false",
        "echo 'strictDepBuilds: false' >pnpm-workspace.yaml; pnpm install --lockfile-only",
        "node_modules",
    ),
}


def workspaces(quick: bool) -> Iterator[Figure]:
    for manager, (manifest, text, install, lock, folder) in PROJECTS.items():
        if not shutil.which(manager):
            yield Figure(f"A {manager} project", f"{manager} is not on PATH", "150 ms", False, "")
            continue
        with lab(":", files=200) as here:
            # The user's own settings and caches, so that the manager is warm.
            here.env = {**os.environ, "XDG_STATE_HOME": str(here.folder / "state")}
            commit = "git -c user.name=Bench -c user.email=bench@example.test commit -qm packages"
            (here.repo / manifest).write_text(text)
            here.time("sh", "-ec", f"{lock}; echo {folder} >.gitignore; git add -A; {commit}")
            clones = (f"git clone -q . ../{n} && cd ../{n} && {install}" for n in range(4))
            _, *warm = (here.time("sh", "-c", command).seconds for command in clones)
            files = sum(len(names) for _, _, names in os.walk(here.folder / "0" / folder))
            first, second, *reused = anyio.run(_prepare, here, ["gate-1", *["gate-2"] * (4 if quick else 10)])
        work, own = f"A {manager} project with {files:,} installed files", median(warm)
        took = median(reused) * 1000
        yield Figure(f"{work}: a reused workspace", f"{took:.0f} ms", "150 ms", took <= 150, "")
        yield Figure(
            f"{work}: the first workspace",
            f"{first:.2f} s; a further one {second:.2f} s",
            "a clone and a warm install",
            first <= own,
            f"{own:.2f} s, with hard links",
        )


async def _prepare(here: Lab, names: list[str]) -> list[float]:
    with closing(await Repository.discover(here.repo, here.env)) as repository:
        pool, commit = WorkspacePool(repository, Settings(), here.env), await repository.tip("main")
        seconds = []
        for name in names:

            async def shell(command: str, stdin: str, name: str = name) -> tuple[int, str]:
                return _run(command, stdin, pool.path(name), pool.environment(name, here.env))

            began = time.perf_counter()
            await pool.check_out(name, commit)
            await pool.install(name, shell)
            seconds.append(time.perf_counter() - began)
        await pool.clear(())
    return seconds


def _run(command: str, stdin: str, folder: Path, env: dict[str, str]) -> tuple[int, str]:
    done = subprocess.run(
        command, shell=True, input=stdin, cwd=folder, env=env, text=True, capture_output=True
    )
    return done.returncode, done.stdout + done.stderr
