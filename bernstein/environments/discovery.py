"""Where a commit may have projects, judged by its paths alone."""

import posixpath
import re
from collections.abc import Collection, Iterator

from bernstein.environments.managers import LOCKS, MANAGERS, MANIFESTS

REQUIREMENTS = r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]*\.txt"
_NOT_A_PROJECT = (
    r"(?:^|/)(?:\.[^/]*|_?(?:examples?|samples?|docs?|website|tests?|testdata|fixtures?|templates?|vendor"
    r"|third_party|node_modules|bench\w*|fuzz))/"
)
_LANGUAGES = {name: language for language, names in MANIFESTS.items() for name in names}
_ENDINGS = (*_LANGUAGES, *LOCKS)
_OTHER_MANIFESTS = (
    *("requirements.txt", "go.mod", "Cargo.toml", "CMakeLists.txt", "meson.build", "deno.json", "deno.jsonc"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
)
_OTHER_LOCKS = ("go.mod", "Cargo.lock", "deno.lock")
_ANY_ENDING = (*_ENDINGS, *_OTHER_MANIFESTS, *_OTHER_LOCKS)


def manifests(paths: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """The language, folder and name of each manifest and lock file, at any depth."""
    for path in paths:
        if "requirements" in path or path.endswith(_ENDINGS):
            folder, name = posixpath.split(path)
            if name in _LANGUAGES:
                yield _LANGUAGES[name], folder, name
            elif name in LOCKS:
                yield MANAGERS[LOCKS[name]].language, folder, name
            elif found := re.search(rf"(?:^|/)({REQUIREMENTS})$", path):
                yield "python", path[: found.start()], found[1]


def is_deep(folder: str) -> bool:
    return folder.count("/") >= 2


def deep_projects(paths: Collection[str]) -> set[str]:
    """Of the manifests more than two folders down, most are parts or data of a project above them.

    These folders are not: each has a lock file of its own, or no manifest above it.
    """
    found = [posixpath.split(path) for path in paths if path.endswith(_ANY_ENDING)]
    homes = {folder for folder, name in found if name in _LANGUAGES or name in _OTHER_MANIFESTS}
    locked = {folder for folder, name in found if name in LOCKS or name in _OTHER_LOCKS}
    return {
        folder
        for folder in homes
        if is_deep(folder) and (folder in locked or homes.isdisjoint(_upwards(posixpath.dirname(folder))))
    }


def candidates(paths: Collection[str]) -> dict[tuple[str, str], set[str]]:
    """The manifests and lock files by language and folder, outer folders first."""
    found: dict[tuple[str, str], set[str]] = {}
    places = [it for it in manifests(paths) if not re.search(_NOT_A_PROJECT, f"{it[1]}/")]
    deep = deep_projects(paths) if any(is_deep(folder) for _, folder, _ in places) else ()
    for language, folder, name in places:
        if not is_deep(folder) or folder in deep:
            found.setdefault((language, folder), set()).add(name)
    return {
        place: names
        for place, names in sorted(found.items(), key=lambda item: (len(item[0][1]), item[0]))
        if names - LOCKS.keys() and (place[0] in ("python", "node") or names & LOCKS.keys())
    }


def has_loose_python(paths: Collection[str]) -> bool:
    """Python code that a project at the root would hold."""
    loose = r"(?:tests?/|src/)?[^/]*\.py|(?:src/)?[^/]*/__init__\.py"
    return any(path.endswith(".py") and re.fullmatch(loose, path) for path in paths)


def changed_projects(paths: Collection[str], changed: Collection[str]) -> dict[tuple[str, str], set[str]]:
    """The candidates that these files help to define: the nearest with a lock file, or else the nearest."""
    touched = list(manifests(changed))
    if not touched:
        return {}
    projects = candidates(paths)
    locked = {(language, folder) for language, folder, name in manifests(paths) if name in LOCKS}
    found = {}
    for language, folder, _ in touched:
        above = [(language, each) for each in _upwards(folder)]
        owners = [place for place in above if place in locked] or [p for p in above if p in projects]
        if owners and owners[0] in projects:
            found[owners[0]] = projects[owners[0]]
    return found


def stale_locks(paths: Collection[str], changed: Collection[str]) -> list[str]:
    edited = [path for path in changed if posixpath.basename(path) not in LOCKS]
    return sorted(
        posixpath.join(folder, name)
        for (_, folder), names in changed_projects(paths, edited).items()
        for name in names
        if name in LOCKS and MANAGERS[LOCKS[name]].relock
    )


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""
