"""What is installed in a Python environment, and small additions to one."""

import csv
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from bernstein.environments.copies import script, split_script
from bernstein.environments.files import content, document, remove, table, text
from bernstein.environments.python_manifests import names_in, normal
from bernstein.environments.variables import NEAREST_PROGRAMS, within

_PIP = """#!/bin/sh
# Installs into this virtualenv, which came without pip, and never into another one on PATH.
python=$(dirname "$0")/python
if "$python" -c 'import pip' 2>/dev/null || "$python" -m ensurepip --default-pip >/dev/null 2>&1; then
  exec "$python" -m pip "$@"
fi
base=$("$python" -c 'import sys; print(sys._base_executable)')
if "$base" -c 'import pip' 2>/dev/null; then exec "$base" -m pip --python "$python" "$@"; fi
UV_PYTHON=$python exec uv pip "$@"
"""
_NEAREST = """#!/bin/sh
# Runs this program from the virtualenv of the project that the current folder belongs to.
name=${{0##*/}}
case $(pwd -P)/ in
{cases}esac
for folder in "$nearest" {folders}; do
  if [ -x "$folder/$name" ]; then PATH=$folder:$PATH exec "$folder/$name" "$@"; fi
done
echo "$name: not found" >&2
exit 127
"""


def site_folders(virtualenv: Path) -> list[Path]:
    return sorted(virtualenv.glob("lib/*/site-packages"))


def distributions(sites: Iterable[Path]) -> dict[str, Path]:
    """The metadata folder of each, by name."""
    found: dict[str, Path] = {}
    for site in sites:
        for name in os.listdir(site) if site.is_dir() else ():
            if name.endswith((".dist-info", ".egg-info", ".egg-link")):
                found.setdefault(normal(name.rpartition(".")[0].partition("-")[0]), site / name)
    return found


def with_requirements(
    names: Iterable[str], installed: Mapping[str, Path], without: Collection[str] = ()
) -> set[str]:
    """Those that are installed, with all that they require other than for an extra."""
    found: set[str] = set()
    wanted = list(names)
    while wanted:
        if (name := wanted.pop()) in installed and name not in found and name not in without:
            found.add(name)
            required = re.findall(r"^Requires-Dist: (.*)", text(installed[name] / "METADATA"), re.M)
            wanted += names_in([each for each in required if not re.search(r"\bextra\s*==", each)])
    return found


def extras(metadata: Path) -> dict[str, list[str]]:
    """What a distribution requires for each."""
    found: dict[str, list[str]] = {}
    pattern = r"""^Requires-Dist: ([^;\n]+); *extra *== *["']([^"']+)["']$"""
    for requirement, name in re.findall(pattern, text(metadata / "METADATA"), re.M):
        found.setdefault(name, []).append(requirement)
    return found


def modules(metadata: Path) -> set[str]:
    """The top-level names that a distribution lets one import."""
    recorded = re.findall(r"^(\w+)(?:/|\.py,|\.[\w.-]*so,)", text(metadata / "RECORD"), re.M)
    return {*recorded, *text(metadata / "top_level.txt").split()}


def editable_source(metadata: Path) -> str | None:
    if metadata.suffix == ".egg-link":
        return os.path.normpath(os.path.join(*text(metadata).splitlines() or [""]))
    origin = table(document(metadata / "direct_url.json"))
    editable = table(origin, "dir_info").get("editable")
    return unquote(str(origin.get("url")).removeprefix("file://")) if editable else None


def has_copy_from(folder: Path, sites: Iterable[Path]) -> bool:
    """Whether a package was built from that folder's files, and is not editable."""
    for metadata in distributions(sites).values():
        url = unquote(str(table(document(metadata / "direct_url.json")).get("url")))
        if Path(url.removeprefix("file://")).is_relative_to(folder) and not editable_source(metadata):
            return True
    return False


def imported_folders(sites: Iterable[Path], checkout: Path) -> list[str]:
    """The checkout's folders from which editable installs import."""
    paths: list[str] = []
    for site in sites:
        for file in sorted(site.glob("*.pth")):
            paths += text(file).splitlines()
        for file in sorted(site.glob("_*editable*.py")):
            mapped = re.findall(r"""["']\w+["'][:,] ["'](/[^"']+?)(?:/__init__\.py)?["']""", text(file))
            paths += map(os.path.dirname, mapped)
    found = (within(checkout, path) for path in paths)
    return list(dict.fromkeys(str(path) for path in found if path is not None))


def complete(virtualenv: Path) -> None:
    """Gives it a `pip` of its own, and hides it from the tools that heed `.gitignore`."""
    if not (virtualenv / "bin").is_dir():
        return
    versions = [site.parent.name.removeprefix("python") for site in site_folders(virtualenv)]
    for suffix in ("", "3", *versions):
        if not os.path.lexists(path := virtualenv / f"bin/pip{suffix}"):
            path.write_text(_PIP)
            path.chmod(0o755)
    (virtualenv / ".gitignore").write_text("*\n")


def write_nearest_programs(virtualenvs: list[Path]) -> None:
    """One PATH cannot suit several projects, since a command may `cd` to any. Outer projects come first."""
    folders = {each.parent.resolve(): shlex.quote(str(each / "bin")) for each in virtualenvs}
    cases = [f"  {shlex.quote(str(project))}/*) nearest={folder} ;;\n" for project, folder in folders.items()]
    first = next(iter(folders.values()))
    body = _NEAREST.format(
        cases="".join([*reversed(cases), f"  *) nearest={first} ;;\n"]), folders=" ".join(folders.values())
    )
    place = virtualenvs[0] / NEAREST_PROGRAMS
    remove(virtualenvs[0], [NEAREST_PROGRAMS])
    place.mkdir()
    for program in (program for each in virtualenvs for program in each.glob("bin/*")):
        if program.is_symlink() or os.access(program, os.X_OK):
            (place / program.name).write_bytes(os.fsencode(body))
            (place / program.name).chmod(0o755)


def copy_script(source: Path, virtualenv: Path) -> None:
    """A console script, made to run this virtualenv's Python."""
    target = virtualenv / "bin" / source.name
    if not os.path.lexists(target) and source.is_file():
        data = content(source) or b""
        parts = split_script(data)
        target.write_bytes(script(str(virtualenv / "bin/python"), *parts[1:]) if parts else data)
        target.chmod(0o755)


def copy_distributions(names: Iterable[str], offered: Mapping[str, Path], virtualenv: Path) -> None:
    """With what they require, where the virtualenv lacks it and has the same version of Python."""
    sites = site_folders(virtualenv)
    versions = [site.parent.name for site in sites[:1]]
    usable = {
        name: metadata
        for name, metadata in offered.items()
        if metadata.parent.parent.name in versions and not editable_source(metadata)
    }
    for name in sorted(with_requirements(names, usable, without=distributions(sites))):
        metadata = usable[name]
        for path, *_ in filter(None, csv.reader(text(metadata / "RECORD").splitlines())):
            source, target = metadata.parent / path, sites[0] / path
            if path.startswith(("..", "/")):
                if source.parent.name == "bin":
                    copy_script(source, virtualenv)
            elif source.is_file() and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
