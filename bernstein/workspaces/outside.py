"""What a gate can reach outside its commit, and whether any of that has changed since a given moment.

It goes by each file's change time, which no installer can set. So keeping a pass costs nothing, and the
search is made only when it may save a run of a gate.
"""

import contextlib
import glob
import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import anyio.to_thread

from bernstein.git.repository import Repository
from bernstein.workspaces import location

MOST_FILES = 100_000
"""A folder with more counts as changed."""
_LARGEST_SCRIPT = 1 << 16
_WHOLE = 1000

# Where programs and libraries are chosen, configured or recorded as installed.
_OF_THE_MACHINE = (
    "/var/lib/dpkg/status", "/var/lib/rpm", "/usr/lib/sysimage/rpm", "/lib/apk/db/installed", "/var/lib/pacman/local",
    "/etc/ld.so.cache", "/etc/localtime", "/Library/Receipts/InstallHistory.plist", "/var/db/xcode_select_link",
    "~/.gitconfig", "~/.npmrc", "~/.yarnrc.yml", "~/.tool-versions", "~/.python-version", "~/.mypy.ini", "~/.pylintrc",
    "~/.m2/settings.xml", "~/.gradle/gradle.properties", "~/.bundle/config", "~/.cargo/config.toml", "~/.pyenv/version",
    "~/.rbenv/version", "~/.rustup/settings.toml", "~/.rustup/update-hashes", "~/.rustup/toolchains", "~/.volta/tools/user",
    "~/.config/go/env", "~/Library/Application Support/go/env", "~/.config/mise", "~/.config/uv", "~/.config/pip",
    "~/.config/ruff", "~/.config/mypy", "~/.local/share/uv/python",
)  # fmt: skip
_VERSIONS = ("~/.asdf/installs/*", "~/.local/share/mise/installs/*", "~/.local/lib/python*/site-packages")
_BESIDE_PROGRAMS = (
    "lib/python*/*-packages", "versions", "versions/*/bin", "versions/*/lib/python*/site-packages", "version",
    "lib/node_modules", "conda-meta", "Cellar/*", "config.toml",
)  # fmt: skip
_INSTALLED = (".venv/lib/python*/site-packages", "venv/lib/python*/site-packages", "node_modules")
_SEARCH_PATH = (
    r"(?:PYTHON|MYPY|NODE_|CLASS|C|LIBRARY_|LD_LIBRARY_|PKG_CONFIG_|\w+_INCLUDE_)PATH|RUBYLIB|PERL5LIB"
)
_NOT_ITS_DATA = r"HOME|PATH|(?:OLD)?PWD|_|TE?MP(?:DIR)?|XDG_.*|VIRTUAL_ENV|GOPATH|GOCACHE|CARGO_HOME"
_CLIMBS = ("../", "..'", '.."', ".parent", "dirname")
_ABSOLUTE = r"(?:(?<![\w./)}*~>-])|(?<=file://)|(?<=-[IL]))/(?!(?:dev|proc|sys)/)[\w.@+-][\w./@+-]*"
_RUNS_THINGS = (
    r"(?:.*/)?(?:[^/]*\.(?:toml|cfg|ini|mk|sh|mod|work|gradle|kts)|package\.json|\w*[fF]ile|.*requirements.*)"
)


def machine(root: Path, environment: Mapping[str, str], local_files: Collection[str]) -> str:
    """What change times cannot show: another machine, and things that have gone."""
    there = [it for it in _OF_THE_MACHINE if os.path.exists(_at_home(it, environment))]
    programs = [it for it in environment.get("PATH", "").split(os.pathsep) if os.path.isdir(it)]
    beside = sorted(it for it in location.neighbours(root) if os.path.isdir(root.parent / it))
    return ascii([tuple(os.uname()), os.getuid(), str(root), there, programs, beside, sorted(local_files)])


class Outside:
    """Each path is looked at once in a run."""

    def __init__(self, repository: Repository, own: Iterable[Path], packages: Path) -> None:
        """`own` are the user's files that workspaces are given, and `packages` is the cache of installs."""
        self._repository, self._root = repository, repository.root
        self._own, self._packages = list(map(str, own)), str(packages)
        self._newest: dict[tuple[str, int], float] = {}
        self._in_commits: dict[str, list[tuple[str, str]]] = {}

    async def changed(self, commit: str, command: str, variables: Mapping[str, str], since: float) -> bool:
        if self._repository.is_partial():
            return True  # To search it would download it.
        places = {
            name: value
            for name, value in variables.items()
            if os.path.isabs(value) and name.isidentifier() and not re.fullmatch(_NOT_ITS_DATA, name)
        }
        if commit not in self._in_commits:
            self._in_commits = {commit: await self._lines_in(commit, places)}
        lines = [("command.sh", command), *self._in_commits[commit]]

        def look() -> bool:
            reached = (*self._installed(variables), *self._named(lines, variables, places))
            return any(self._changed_at(*it) >= since for it in reached) or _times(self._packages) >= since

        return await anyio.to_thread.run_sync(look, abandon_on_cancel=True)

    async def _lines_in(self, commit: str, places: Collection[str]) -> list[tuple[str, str]]:
        """Those that may name something outside, each with its file."""
        repository = self._repository
        tops = (f"/{name}/" for name in os.listdir("/") if name not in ("dev", "proc", "sys"))
        found = await repository.search([commit], [*_CLIMBS, *tops, "~/", "HOME", *places])
        lines = [(path, line) for _, path, line in found if not path.endswith((".md", ".rst"))]
        for link in (it for it in await repository.all_entries(commit) if it.is_link):
            target = os.fsdecode(await repository.read(commit, link.name) or b"")
            lines.append(
                ("link.sh", posixpath.normpath(posixpath.join(posixpath.dirname(link.name), target)))
            )
        return lines

    def _installed(self, variables: Mapping[str, str]) -> Iterator[tuple[str, int]]:
        """Paths, each with how many levels below it count."""
        yield from ((it, _WHOLE) for it in self._own)
        yield from ((_at_home(it, variables), 1) for it in _OF_THE_MACHINE)
        programs = list(filter(os.path.isabs, variables.get("PATH", os.defpath).split(os.pathsep)))
        yield from ((it, 1) for it in programs)
        prefixes = {glob.escape(os.path.dirname(it)) for it in (*programs, *map(os.path.realpath, programs))}
        patterns = [f"{prefix}/{it}" for prefix in prefixes for it in _BESIDE_PROGRAMS]
        patterns += [f"{glob.escape(str(self._root))}/{it}" for it in _INSTALLED]
        patterns += [_at_home(it, variables) for it in _VERSIONS]
        for folder in (found for pattern in patterns for found in glob.glob(pattern)):
            yield folder, 1
            yield from ((it, _WHOLE) for it in _editable_installs(folder) if not self._is_inside(it))
        for name, value in variables.items():
            if re.fullmatch(_SEARCH_PATH, name):
                for it in filter(None, value.split(os.pathsep)):
                    if not self._is_inside(path := os.path.normpath(self._root / it)):
                        yield path, _WHOLE
            elif name != "_" and os.path.isabs(value) and os.path.isfile(value):
                yield value, 0

    def _named(
        self, lines: list[tuple[str, str]], variables: Mapping[str, str], places: Mapping[str, str]
    ) -> Iterator[tuple[str, int]]:
        """Source code is full of made-up paths, so there only files count. A script's own text is read in turn."""
        neighbours, seen = set(location.neighbours(self._root)), set()
        while lines:
            source, line = lines.pop()
            runs_things = re.fullmatch(_RUNS_THINGS, source)
            line = re.sub(r"(?<![^\s\d])>[> ]*[^\s;&|]+", " ", line)  # What it only writes.
            line = re.sub(r"\$\{?(\w+)\}?", lambda it: variables.get(it[1], it[0]), line)
            line = re.sub(r'"(?=/)', "", line) if runs_things else line
            line = line.replace("~/", variables.get("HOME", "") + "/")
            words = set(re.findall(r"[\w.@+-]+", line))
            whole = {places[name] for name in places.keys() & re.findall(r"\w+", line)}
            if any(it in line for it in _CLIMBS):
                whole |= {str(self._root.parent / name) for name in words & neighbours}
            for path in {*re.findall(_ABSOLUTE, line), *whole}:
                if (path in whole or runs_things or os.path.isfile(path)) and path not in seen:
                    seen.add(path)
                    lines += [("script.sh", it) for it in _script(path)]
                    parent = os.path.dirname(path)
                    yield (path, _WHOLE) if os.path.lexists(path) or parent == "/" else (parent, 0)

    def _is_inside(self, path: str) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self._root)

    def _changed_at(self, path: str, depth: int) -> float:
        if (path, depth) not in self._newest:
            self._newest[path, depth] = _newest(path, depth)
        return self._newest[path, depth]


def _at_home(path: str, variables: Mapping[str, str]) -> str:
    return variables.get("HOME", "") + path[1:] if path.startswith("~") else path


def _script(path: str) -> list[str]:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) < _LARGEST_SCRIPT:
            data = Path(path).read_bytes()
            if data.startswith(b"#!") or path.endswith((".sh", ".py", ".js")):
                return data.decode(errors="replace").splitlines()
    return []


def _editable_installs(site: str) -> Iterator[str]:
    for record in glob.glob(f"{glob.escape(site)}/*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            about = json.loads(Path(record).read_bytes())
            if about["dir_info"]["editable"]:
                yield unquote(about["url"]).removeprefix("file://")


def _times(path: str) -> float:
    """Of the path, and of every link on the way to what it names."""
    newest = 0.0
    with contextlib.suppress(OSError):
        newest = os.lstat(path).st_ctime
        os.stat(path)  # A circle of links ends here.
        if os.path.islink(path):
            newest = max(newest, _times(os.path.join(os.path.dirname(path), os.readlink(path))))
    return newest


def _newest(top: str, depth: int) -> float:
    links = (str(it) for it in Path(top).parents if os.path.islink(it))
    newest, pending, seen = max(map(_times, (top, *links))), [(top, depth)], {os.path.realpath(top)}
    files = 0
    while pending:
        folder, left = pending.pop()
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)) if left else ():
                if entry.name in (".git", ".sdd") or re.fullmatch(r"__pycache__|\.\w+_cache", entry.name):
                    continue
                if (files := files + 1) > MOST_FILES:
                    return float("inf")
                newest = max(newest, _times(entry.path))
                if left > 1 and entry.is_dir() and (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    pending.append((entry.path, left - 1))
    return newest
