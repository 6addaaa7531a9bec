"""Where a repository's workspaces are: in a durable folder outside its checkout, among links to its neighbours.

~/.local/state/bernstein/workspaces/NAME-HASH/
    agent-1/NAME/     a workspace, named as the checkout is
    agent-1/OTHER     a link to the checkout's neighbour, so that `../OTHER` works
    .state/agent-1/   our index and records of that workspace
    .environments/    installed packages, by the hash of the files that define them
    .kept/            a note for each workspace that is kept for a person
    .checkout         the checkout's path
"""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from bernstein.errors import BernsteinError
from bernstein.folders import remove_folder

_CHECKOUT = ".checkout"
# Tools look upwards for these, and a fresh clone would not have them above it.
_NOT_NEIGHBOURS = frozenset({"node_modules", ".git", "package.json", "package-lock.json"})


def pool_of(root: Path, environment: Mapping[str, str]) -> Path:
    return _all_pools(root, environment) / f"{root.name[:40]}-{digest_of(root)}"


def digest_of(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()[:8]


def _all_pools(root: Path, environment: Mapping[str, str]) -> Path:
    home = environment.get("HOME")
    for named in (environment.get("XDG_STATE_HOME"), home and f"{home}/.local/state"):
        if named and os.path.isabs(named):
            folder = Path(named, "bernstein/workspaces").resolve()
            nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
            if not folder.is_relative_to(root) and os.access(nearest, os.W_OK):
                return folder
    return Path(f"/var/tmp/bernstein-{os.getuid()}").resolve()


def make_pool(pool: Path, root: Path) -> None:
    try:
        pool.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if pool.parent.stat().st_uid != os.getuid():
            raise PermissionError("it belongs to someone else")
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise BernsteinError(
            f"Workspaces cannot be made in {pool.parent} ({error}). Set XDG_STATE_HOME to a folder of yours."
        ) from None
    pool.mkdir(mode=0o700, exist_ok=True)
    (pool / _CHECKOUT).write_bytes(bytes(root))


def checkout_of(pool: Path) -> Path | None:
    with contextlib.suppress(OSError):
        return Path(os.fsdecode((pool / _CHECKOUT).read_bytes()))
    return None


def is_orphaned(pool: Path) -> bool:
    """Its repository has been moved or deleted."""
    checkout = checkout_of(pool)
    return checkout is not None and not os.path.lexists(checkout / ".git")


def orphaned_pools(beside: Path) -> Iterator[Path]:
    with contextlib.suppress(FileNotFoundError):
        yield from filter(is_orphaned, sorted(beside.parent.glob("*-????????")))


def neighbours(root: Path) -> list[str]:
    with contextlib.suppress(OSError):
        entries = (it for it in os.scandir(root.parent) if not (it.name[0] == "." and it.is_dir()))
        return [it.name for it in entries if it.name != root.name and it.name not in _NOT_NEIGHBOURS]
    return []


def link_neighbours(workspace: Path, root: Path, names: list[str], copies: Collection[str] = ()) -> None:
    """It also clears away whatever the workspace's last user left beside it. `copies` stay folders of ours."""
    _link(workspace.parent, root.parent, names, [workspace.name, *copies])


def _link(folder: Path, original: Path, names: list[str], ours: Collection[str]) -> None:
    folders = {path.partition("/")[0] for path in ours}
    missing = set(names) - folders
    for entry in list(os.scandir(folder)):
        if entry.is_symlink() and entry.name in missing and os.readlink(entry) == f"{original / entry.name}":
            missing.remove(entry.name)
        elif not entry.is_dir(follow_symlinks=False):
            os.unlink(entry)
        elif entry.name not in folders:
            remove_folder(Path(entry))
    for name in missing:
        os.symlink(original / name, folder / name)
    for name in folders.difference(ours):  # On the way to a copy, as `libs` is to `libs/core`.
        (folder / name).mkdir(exist_ok=True)
        below = [path.partition("/")[2] for path in ours if path.startswith(f"{name}/")]
        _link(folder / name, original / name, neighbours(original / name / below[0].partition("/")[0]), below)


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
