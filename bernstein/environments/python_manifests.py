"""What the manifests in one folder declare, whichever tool they were written for."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from bernstein.environments.files import document, items, strings, table, text

DEVELOPMENT = (
    r"(?:.*[-_.])?(?:dev|develop(?:ment)?|tests?|testing|lint(?:ing|ers?)?|typing|types|type-?check\w*|mypy)"
)
_BUILD_TOOLS = (
    "uv",
    "poetry",
    "pdm",
    "hatch",
    "setuptools",
    "setuptools_scm",
    "flit",
    "maturin",
    "scikit-build",
)
_NATIVE = r"ext[-_]modules|Extension\(|[cC]ython|maturin|setuptools[-_]rust|scikit[-_]build|mesonpy|mypyc|cffi_modules"


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def names_in(requirements: Collection[str], *, conditional: bool = True) -> set[str]:
    """Without `conditional`, those with a marker are left out."""
    named = r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@#\\])"
    found = (re.match(named, each) for each in requirements if conditional or ";" not in each)
    return {normal(each[1]) for each in found if each and not each[1].endswith((".whl", ".tar.gz"))}


def requirement_lines(path: Path) -> list[str]:
    lines = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in text(path).splitlines())
    return [line for line in lines if line]


def values_under(value: object, keys: Collection[str]) -> Iterator[str]:
    """The strings under these keys, at any depth."""
    for key, inner in table(value).items():
        if key in keys:
            yield from strings(inner)
        for each in (inner, *items(inner)):
            yield from values_under(each, keys)


def for_installing(pyproject: dict[str, Any]) -> dict[str, Any]:
    """Without the settings of linters and the like."""
    return pyproject | {"tool": {k: v for k, v in table(pyproject, "tool").items() if k in _BUILD_TOOLS}}


class PythonManifest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        parsed = document(folder / "pyproject.toml")
        self._malformed = parsed is None
        self.pyproject = for_installing(parsed or {})
        self.project = table(parsed, "project")
        self.poetry = table(parsed, "tool", "poetry")
        self._setup = text(folder / "setup.py") + "\n" + text(folder / "setup.cfg")
        self._has_setup = bool(re.search(r"\bsetup\s*\(", self._setup))
        self.name = normal(str(self.project.get("name") or self.poetry.get("name") or self._setup_name()))

    def _setup_name(self) -> str:
        found = re.search(r"""\bname\s*=\s*["']([\w.-]+)["']|^name\s*=\s*([\w.-]+)$""", self._setup, re.M)
        return found[1] or found[2] if found else ""

    @property
    def declares(self) -> bool:
        lists = self.project.keys() & {"dependencies", "optional-dependencies"} or self.groups or self.poetry
        members = table(self.pyproject, "tool", "uv", "workspace")
        return bool(self._malformed or self.is_package or lists or members)

    @property
    def is_package(self) -> bool:
        """Whether the project itself is installed. A bare `[project]` is often an application."""
        if self._has_setup or ("build-system" in self.pyproject and self.name):
            return self.poetry.get("package-mode") is not False
        return bool(
            self.name and self.project and (self.project.get("scripts") or (self.folder / "src").is_dir())
        )

    @property
    def compiles(self) -> bool:
        build = (self.pyproject.get("build-system"), self.pyproject["tool"].get("setuptools"), self._setup)
        return "build" in self.poetry or bool(re.search(_NATIVE, str(build)))

    @cached_property
    def dependencies(self) -> list[str]:
        listed = re.search(
            r"install_requires\s*=\s*(?:\[(.*?)\]\s*[,)]|((?:\n[ \t]+[^\n]+)+))", self._setup, re.S
        )
        legacy = (
            re.findall(r"""["']([^"']+)["']""", listed[1] or "") + (listed[2] or "").split("\n")
            if listed
            else []
        )
        return [*strings(self.project.get("dependencies")), *_poetry_names(self.poetry), *legacy]

    @cached_property
    def extras(self) -> dict[str, list[str]]:
        found = table(self.poetry, "extras") | table(self.project, "optional-dependencies")
        # What a setup.py declares is known only by running it. pip ignores an extra that does not exist.
        _, _, rest = self._setup.partition("extras_require")
        guessed = (a or b for a, b in re.findall(r"""["']([\w-]+)["']\s*:|([\w-]+)\s*=""", rest))
        legacy: dict[str, list[str]] = {name: [] for name in guessed if re.fullmatch(DEVELOPMENT, name)}
        return legacy | {name: strings(value) for name, value in found.items()}

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        found = {name: self._group(name, ()) for name in table(self.pyproject, "dependency-groups")}
        for name, group in table(self.poetry, "group").items():
            found.setdefault(name, []).extend(_poetry_names(table(group)))
        for name, group in table(self.pyproject, "tool", "pdm", "dev-dependencies").items():
            found.setdefault(name, []).extend(strings(group))
        legacy = strings(table(self.pyproject, "tool", "uv").get("dev-dependencies"))
        if legacy := legacy + list(table(self.poetry, "dev-dependencies")):
            found.setdefault("dev", []).extend(legacy)
        return found

    def _group(self, name: str, including: tuple[str, ...]) -> list[str]:
        entries = [] if name in including else items(table(self.pyproject, "dependency-groups").get(name))
        included = [str(each.get("include-group")) for each in entries if isinstance(each, dict)]
        return strings(entries) + [r for each in included for r in self._group(each, (*including, name))]

    @property
    def requirements(self) -> list[str]:
        optional = (*self.extras.values(), *self.groups.values())
        return [*self.dependencies, *(each for listed in optional for each in listed)]

    def local_dependencies(self) -> Iterator[tuple[str, str, bool]]:
        """The name and path of each, and whether it is editable."""
        groups = [self.poetry, *table(self.poetry, "group").values()]
        tables = [table(self.pyproject, "tool", "uv", "sources"), *(table(g, "dependencies") for g in groups)]
        for name, value in (pair for each in tables for pair in each.items()):
            for source in map(table, (value, *items(value))):
                if isinstance(source.get("path"), str):
                    yield name, source["path"], bool(source.get("editable") or source.get("develop"))
        for line in self.requirements:
            if local := local_requirement(line):
                yield "", *local
        for path in strings(table(self.pyproject, "tool", "uv").get("find-links")):
            yield "", path, False

    def named_paths(self) -> set[str]:
        """What a build fails without."""
        keys = ("readme", "file", "license-files", "packages", "only-include", "path")
        modules = [*values_under(self.pyproject, ["py-modules"]), self.name.replace("-", "_")]
        return {*values_under(self.pyproject, keys), *(f"{name}.py" for name in modules)}

    def generated_paths(self) -> set[str]:
        return set(values_under(self.pyproject["tool"], ("version-file", "version_file", "write_to")))


def local_requirement(line: str) -> tuple[str, bool] | None:
    """The path that a requirement names, and whether it is editable."""
    found = re.match(
        r"(?:(?P<editable>-e|--editable)[ =]*|(?:-f|--find-links)[ =]*(?P<links>))?(?:[\w.\[\],-]+\s*@\s*)?"
        r"(?P<url>file:(?:///?\$\{PROJECT_ROOT\}/|//)?|\{root:uri\}/)?(?P<path>[^\s;#\[]+)",
        line,
    )
    if not found or ":" in (path := found["path"]) or path.startswith("-"):
        return None
    marked = found["editable"] or found["url"] or found["links"] is not None
    is_path = marked or "/" in path or path.startswith(".") or path.endswith((".whl", ".tar.gz", ".zip"))
    return (path, bool(found["editable"])) if is_path else None


def _poetry_names(group: dict[str, Any]) -> list[str]:
    listed = table(group, "dependencies")
    return [name for name, value in listed.items() if name != "python" and not table(value).get("optional")]
