"""Brings lock files in line with their manifests."""

import json
import posixpath

from anyio import to_thread

from bernstein.environments.commands import brief, run_in
from bernstein.environments.contract import Shell, Workspace
from bernstein.environments.files import content, remove, table
from bernstein.environments.managers import LOCKS, MANAGERS
from bernstein.environments.node_projects import node_manager


async def relock(workspace: Workspace, locks: list[str], shell: Shell) -> None:
    present = set(await workspace.untracked())
    try:
        for lock in locks:
            await _relock(workspace, lock, shell)
    finally:
        # What the manager left beside the lock file would be taken for the agent's work.
        await to_thread.run_sync(remove, workspace.folder, set(await workspace.untracked()) - present)


async def _relock(workspace: Workspace, lock: str, shell: Shell) -> None:
    folder, name = posixpath.split(lock)
    path = workspace.folder / lock
    if (before := content(path)) is None:
        return  # The change deletes it.
    manager = MANAGERS[LOCKS[name]]
    if manager.language == "node":
        chosen = MANAGERS[node_manager(workspace.folder, workspace.tracked, folder)]
        if name not in chosen.locks:
            return  # It is left over from another manager.
        manager = chosen
    check = f"{manager.check} >/dev/null 2>&1 || " if manager.check else ""
    failure = await run_in(shell, folder, check + manager.relock, brief(manager.relock))
    after = content(path) or b""
    if after != before and (failure or (manager.program == "npm" and _pins(before) == _pins(after))):
        path.write_bytes(before)
    if failure:
        raise failure.error(f"Mend the manifests so that {lock} can be regenerated")


def _pins(lock: bytes) -> object:
    """What an npm lock file decides. Each version of npm writes the rest in its own way."""
    try:
        packages = table(json.loads(lock), "packages")
    except ValueError:
        return lock
    pins = {
        place: {
            key: value
            for key, value in table(package).items()
            if key in ("version", "link", "workspaces") or key.lower().endswith("dependencies")
        }
        for place, package in packages.items()
    }
    return pins or lock
