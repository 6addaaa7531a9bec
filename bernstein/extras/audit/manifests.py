"""The dependencies that a manifest or a lock file names.

`verify` reads the files again, so a change to what is found here needs a new `VERSION`.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

VERSION = 1
Found = Iterable[tuple[str, Any]]
"""Each name with its version, or with whatever else the file asks of it."""


def _requirements(lines: Iterable[Any]) -> Found:
    for line in (it.strip() for it in lines if isinstance(it, str)):
        if re.match(r"(?:-e|--editable)\b|[\w+]+://|[./]", line):
            yield line, ""
        elif found := re.fullmatch(r"(?s)([A-Za-z0-9][\w.-]*)(.*)", line):
            yield _python_name(found[1]), "".join(found[2].split())


def _python_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements_file(text: str) -> Found:
    return _requirements(re.sub(r"(?m)\\\r?\n|(?:^|[ \t])#.*|--hash[= ]\S+", " ", text).splitlines())


def _pyproject(text: str) -> Found:
    data = tomllib.loads(text)
    project, tool = data.get("project", {}), data.get("tool", {})
    for group in (
        project.get("dependencies", ()),
        *project.get("optional-dependencies", {}).values(),
        *data.get("dependency-groups", {}).values(),
        *tool.get("pdm", {}).get("dev-dependencies", {}).values(),
        tool.get("uv", {}).get("dev-dependencies", ()),
        data.get("build-system", {}).get("requires", ()),
    ):
        yield from _requirements(group)
    poetry = tool.get("poetry", {})
    for table in (poetry, *poetry.get("group", {}).values()):
        named = _tables(table, "dependencies", "dev-dependencies")
        yield from ((_python_name(name), it) for name, it in named if name != "python")
    yield from ((_python_name(name), it) for name, it in _tables(tool.get("uv", {}), "sources"))


def _tables(data: Any, *names: str) -> Found:
    return (item for name in names for item in (data.get(name) or {}).items())


def _toml_lock(text: str) -> Found:
    data = tomllib.loads(text)
    return ((it["name"], it.get("version", "")) for it in data.get("package") or data.get("packages", ()))


def _pipfile_lock(text: str) -> Found:
    return ((name, it.get("version") or it) for name, it in _tables(json.loads(text), "default", "develop"))


def _package_json(text: str) -> Found:
    kinds = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
    return _tables(json.loads(text), *kinds)


def _npm_lock(text: str) -> Found:
    def nested(table: Any) -> Iterator[tuple[str, Any]]:
        for name, it in _tables(table, "dependencies"):
            yield name, it["version"]
            yield from nested(it)

    if "packages" not in (data := json.loads(text)):
        return nested(data)
    installed = ((path, it) for path, it in data["packages"].items() if "node_modules/" in path)
    return (
        (it.get("name") or path.rpartition("node_modules/")[2], it.get("version", ""))
        for path, it in installed
    )


def _pnpm_lock(text: str) -> Found:
    sections = "".join(
        re.findall(r"(?m)^packages:\n((?:[ \n].*\n?)*)", text.replace("\r", "").replace("\n\n", "\n"))
    )
    return re.findall(r"""(?m)^  ['"]?/?((?:@[^/\s]+/)?[^@/\s]+)[@/]([^\s('"]+?)(?:\(.*)?['"]?:$""", sections)


def _yarn_lock(text: str) -> Found:
    return re.findall(r'(?m)^"?(@?[^@\s"]+)@.*:\r?\n(?:  .*\n)*?  version:? "?([^"\s]+)', text)


def _cargo(text: str) -> Found:
    data = tomllib.loads(text)
    for table in (data, data.get("workspace", {}), *data.get("target", {}).values()):
        yield from _tables(table, "dependencies", "dev-dependencies", "build-dependencies")


def _go(text: str) -> Found:
    directives = re.findall(r"(?ms)^(?:require|replace)\s*(?:\((.*?)^\)|([^\n]*))", re.sub(r"//.*", "", text))
    lines = (line.split() for block, single in directives for line in (block or single).splitlines())
    return ((words[0], " ".join(words[1:])) for words in lines if words)


def _composer_lock(text: str) -> Found:
    data = json.loads(text)
    return ((it["name"], it["version"]) for name in ("packages", "packages-dev") for it in data.get(name, ()))


def _nuget_lock(text: str) -> Found:
    frameworks = json.loads(text)["dependencies"].values()
    return ((name, it.get("resolved", "")) for packages in frameworks for name, it in packages.items())


# Each kind of file, with its ecosystem. One without a reader is a program, or has a form that is not known here.
_FILES: dict[str, tuple[str, Callable[[str], Found] | None]] = {
    "pyproject.toml": ("pypi", _pyproject),
    "*requirements*.txt *requirements*.in constraints*.txt": ("pypi", _requirements_file),
    "uv.lock poetry.lock pdm.lock pylock.toml": ("pypi", _toml_lock),
    "Pipfile.lock": ("pypi", _pipfile_lock),
    "package.json": ("npm", _package_json),
    "package-lock.json npm-shrinkwrap.json": ("npm", _npm_lock),
    "pnpm-lock.yaml": ("npm", _pnpm_lock),
    "yarn.lock": ("npm", _yarn_lock),
    "Cargo.toml": ("cargo", _cargo),
    "Cargo.lock": ("cargo", _toml_lock),
    "go.mod": ("golang", _go),
    "Gemfile.lock": ("gem", lambda text: re.findall(r"(?m)^    (\S+) \((\S+)\)", text)),
    "composer.json": ("composer", lambda text: _tables(json.loads(text), "require", "require-dev")),
    "composer.lock": ("composer", _composer_lock),
    "gradle.lockfile": ("maven", lambda text: re.findall(r"(?m)^([\w.-]+:[\w.-]+):([^=\s]+)=", text)),
    "packages.lock.json": ("nuget", _nuget_lock),
    "setup.py setup.cfg Pipfile environment.yml bun.lock bun.lockb deno.json deno.lock Gemfile *.gemspec pom.xml "
    "build.gradle build.gradle.kts libs.versions.toml *.csproj mix.exs mix.lock": ("", None),
}


def reader_of(path: str) -> tuple[str, Callable[[str], Found] | None] | None:
    folder, _, name = path.rpartition("/")
    if "node_modules" in folder.split("/"):
        return None
    name = f"requirements-{name}" if folder.rpartition("/")[2] == "requirements" else name
    return next(
        (it for names, it in _FILES.items() if any(fnmatchcase(name, n) for n in names.split())), None
    )


def versions(read: Callable[[str], Found], data: bytes | None) -> dict[str, list[str]] | None:
    """By name. None if the file is not well formed."""
    found: dict[str, set[str]] = {}
    try:
        for name, wanted in read(data.decode("utf-8-sig")) if data else ():
            text = wanted if isinstance(wanted, str) else json.dumps(wanted, sort_keys=True, default=str)
            found.setdefault(name.encode().decode(), set()).add(text.encode().decode())  # No half characters.
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return {name: sorted(them) for name, them in found.items()}
