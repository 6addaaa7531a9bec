"""Telling an agent's new files from what its tools left: installed packages, caches and build output."""

import contextlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from bernstein.folders import remove_folder

_NEVER_WORK = (
    "__pycache__", "*.pyc", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", ".venv", ".tox", ".nox", ".gradle",
    "*.egg-info", "__pypackages__", ".pnpm-store", "bower_components",
)  # fmt: skip
_PACKAGES = ("node_modules", "site-packages")
_TEST_DATA = frozenset({"fixtures", "__fixtures__", "testdata"})
_MARKS_OF_A_TOOL = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", "conda-meta", "meson-private"})

_SOURCE = re.compile(
    r"(?i).*\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|kts?|scala|[ch](pp)?|cc|cs|fs|rb|php|swift|dart|exs?"
    r"|erl|hs|ml|lua|pl|r|jl|zig|sh|sql|proto|graphql|tf|s?css|less|html|md|rst|json|ya?ml|toml|csv)"
)
_OUTPUT = (
    "dist", "build", "_build", "target", "out", "obj", "bin", "site", "public", "coverage", "htmlcov", "deps",
    "vendor", "tmp", "logs", "test-results", "playwright-report",
)  # fmt: skip
_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle*",
    "*proj",
)
_GENERATED = ("*-lock.*", "*.min.*", "*.d.ts", "coverage*", "junit*", "_version.py", "*.local.*")
_BY_TOOLS = (
    *(it for it in _GENERATED if it != "*.local.*"), "*.log", ".coverage*", ".*cache", "*.tsbuildinfo", "*.o", "*.a",
    "*.so", "*.class", "*.test", "*.sw?", "*~", ".idea", ".hypothesis", ".next", ".nuxt", ".turbo", ".svelte-kit", "*.lock",
)  # fmt: skip
MOST_HANDWRITTEN = 200
"""An ignored folder with more source files than this was generated."""


def matches(patterns: Iterable[str], path: str) -> bool:
    """As in `.gitignore`: a pattern with a slash in it is from the root, and any other is a name."""
    name = posixpath.basename(path)
    for pattern in (it.rstrip("/").removeprefix("**/") for it in patterns):
        if fnmatchcase(path if "/" in pattern else name, pattern.lstrip("/")):
            return True
    return False


def is_within(path: str, folders: Collection[str]) -> bool:
    while path and path not in folders:
        path = posixpath.dirname(path)
    return bool(path)


def clear(folder: Path, untracked: Iterable[str], spared: Collection[str], patterns: Sequence[str]) -> None:
    """Removes the untracked entries, apart from these paths and those that match."""
    above = [*spared, *(pattern for pattern in patterns if "/" in pattern)]
    for path in untracked:
        place = folder / path
        if path in spared or matches(patterns, path):
            continue
        if place.is_symlink() or not place.is_dir():
            place.unlink(missing_ok=True)
        elif any(kept.startswith(f"{path}/") for kept in above):
            clear(folder, [f"{path}/{name}" for name in os.listdir(place)], spared, patterns)
        else:
            remove_folder(place)
            if place.exists():
                raise PermissionError(f"{place} cannot be removed")


@dataclass
class Untracked:
    files: list[str] = field(default_factory=list)
    """These may be the agent's work."""
    tool_files: set[str] = field(default_factory=set)
    """Files and folders that never land."""


def sort_out(
    folder: Path, untracked: Sequence[str], not_work: Collection[str], patterns: Sequence[str]
) -> Untracked:
    """Git only warns of a folder that it cannot read, so those are opened on the way."""
    found, pending, patterns = Untracked(), list(untracked), (*_NEVER_WORK, *patterns)
    while pending:
        place = folder / (path := pending.pop())
        is_installed = place.name in _PACKAGES and _TEST_DATA.isdisjoint(path.split("/"))
        if path in not_work or is_installed or matches(patterns, path):
            found.tool_files.add(path)
        elif place.is_symlink() or not os.path.isdir(place):
            found.files.append(path)
        elif _holds_packages(place, names := _names_in(place)):
            found.tool_files.add(path)
        else:
            pending += (f"{path}/{name}" for name in names if name != ".git")
    return found


def _names_in(folder: Path) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        if not os.access(folder, os.R_OK | os.X_OK):
            folder.chmod(folder.stat().st_mode | 0o700)
        return os.listdir(folder)
    return []


def _holds_packages(folder: Path, names: Sequence[str]) -> bool:
    by_pip = any(name.endswith(".dist-info") and (folder / name / "INSTALLER").exists() for name in names)
    by_composer = {"autoload.php", "composer"}.issubset(names)
    by_bundler = {"gems", "specifications"}.issubset(names)
    return by_pip or by_composer or by_bundler or not _MARKS_OF_A_TOOL.isdisjoint(names)


def likely_source(folder: Path, ignored: Iterable[str], checkout: Path) -> list[str]:
    """The ignored files that look written by hand. One that the user has too was made by the project's tools."""
    by_folder: dict[str, list[str]] = {}
    for path in ignored:
        *parents, name = path.split("/")
        is_code = _SOURCE.fullmatch(name) and not matches(_GENERATED, name)
        if is_code and not any(part[0] == "." for part in (*parents, name)):
            by_folder.setdefault(parents[0] if parents else "", []).append(path)
    found = [path for paths in by_folder.values() for path in _not_output(folder, paths)]
    return sorted(path for path in found if not os.path.lexists(checkout / path))


def maybe_by_hand(folder: Path, ignored: Iterable[str]) -> list[str]:
    """The ignored files that no known tool makes. Unlike `likely_source`, it errs towards the person."""
    by_folder: dict[str, list[str]] = {}
    for path in ignored:
        if not any(matches(_BY_TOOLS, part) for part in path.split("/")):
            by_folder.setdefault(path.rpartition("/")[0].partition("/")[0], []).append(path)
    return sorted(
        path
        for top, paths in by_folder.items()
        for path in (paths if top == "tmp" else _not_output(folder, paths))
    )


def _not_output(folder: Path, paths: Sequence[str]) -> list[str]:
    """`dist` and its like are output beside a project's manifest. Deeper down they are ordinary names."""
    outputs = set()
    for parent in {it for path in paths for it in Path(path).parents if it.name in _OUTPUT}:
        if len(parent.parts) == 1 or any(matches(_MANIFESTS, it) for it in _names_in(folder / parent.parent)):
            outputs.add(parent.as_posix())
    left = [path for path in paths if not is_within(path, outputs)]
    return left if len(left) <= MOST_HANDWRITTEN else []
