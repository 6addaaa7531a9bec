"""Build output that may stay between a run's uses of a workspace, since no commit can make it stale.

That is Cargo's build of crates from a registry. Whatever was built from the project's own files goes: tools
tell by times and by lists of inputs whether it is fresh, and both can be wrong.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from bernstein.workspaces.untracked import clear

_UNITS = ("debug/.fingerprint", "debug/build", "debug/deps")


def keep_dependencies(folder: Path, untracked: Iterable[str], tracked: Collection[str]) -> list[str]:
    """Removes all else from Cargo's `target` folders, and returns those. It blocks."""
    kept = []
    for path in (it for it in untracked if posixpath.basename(it) == "target"):
        target, lock = folder / path, posixpath.join(posixpath.dirname(path), "Cargo.lock")
        places = [target / it for it in _UNITS]
        if lock not in tracked or not all(it.is_dir() and it.resolve() == it for it in places):
            continue
        crates = re.findall(r'name = "(.*)"\nversion = .*\n(source = "registry\+)?', _text(folder / lock))
        theirs = {name for name, source in crates if source} - {name for name, source in crates if not source}
        if re.search(r"(?m)^\s*(?:replace-with|paths)\s*=", _settings(folder, path)):
            continue  # Their source is in the repository.
        units = (name.rpartition("-") for name in os.listdir(places[0]))
        if hashes := {unit for crate, _, unit in units if crate in theirs}:
            built = [f"{place}/{name}" for place in _UNITS for name in os.listdir(target / place)]
            clear(
                target, (it for it in built if it.rpartition("-")[2].partition(".")[0] not in hashes), (), ()
            )
            clear(target, os.listdir(target), {*_UNITS, "CACHEDIR.TAG"}, ())
            kept.append(path)
    return kept


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _settings(folder: Path, path: str) -> str:
    files = (
        folder / above / ".cargo" / name for above in Path(path).parents for name in ("config", "config.toml")
    )
    return "\n".join(map(_text, files))
