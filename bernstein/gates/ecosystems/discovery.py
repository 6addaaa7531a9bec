"""Finds the repository's projects, and asks each one's ecosystem for its offers."""

import posixpath
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

from bernstein.environments.discovery import deep_projects, is_deep
from bernstein.gates.contract import Tree
from bernstein.gates.ecosystems import compiled, node, python, scripting
from bernstein.gates.ecosystems.project import NOT_A_PROJECT, DetectedGate, ProjectFolder, offer
from bernstein.gates.files import AUTOMATION, PYTHON_TESTS
from bernstein.gates.pre_commit_config import CONFIG, commit_hooks, is_plain_hook
from bernstein.gates.shell import Which


@dataclass(frozen=True)
class _Ecosystem:
    offers: Callable[[ProjectFolder], AsyncIterator[DetectedGate]]
    manifests: tuple[str, ...]
    standalone: tuple[str, ...] = ()
    """A project covers those below it, unless they have one of these files."""
    bins: tuple[str, ...] = ()


_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_NODE_LOCKS = tuple(name for names in node.LOCKS.values() for name in names)
_ECOSYSTEMS = {
    "python": _Ecosystem(
        python.python,
        python.MANIFESTS,
        ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"),
        (".venv/bin",),
    ),
    "node": _Ecosystem(node.node, ("package.json",), _NODE_LOCKS, ("node_modules/.bin",)),
    "go": _Ecosystem(compiled.go, ("go.mod",), ("go.mod",)),
    "rust": _Ecosystem(compiled.rust, ("Cargo.toml",), ("Cargo.lock",)),
    "c": _Ecosystem(compiled.cmake_or_meson, ("CMakeLists.txt", "meson.build")),
    "jvm": _Ecosystem(
        compiled.maven_or_gradle, ("pom.xml", "build.gradle", "build.gradle.kts", *_GRADLE_SETTINGS)
    ),
    "dotnet": _Ecosystem(compiled.dotnet, ()),
    "ruby": _Ecosystem(scripting.ruby, ("Gemfile", "Rakefile"), ("Gemfile.lock",)),
    "php": _Ecosystem(scripting.php, ("composer.json",), ("composer.lock",)),
    "deno": _Ecosystem(scripting.deno, ("deno.json", "deno.jsonc"), ("deno.lock",)),
    "elixir": _Ecosystem(scripting.elixir, ("mix.exs",), ("mix.lock",)),
}
# Code that shows a project at the root, where there is no manifest.
_WITHOUT_MANIFEST = {
    "python": r"(?:tests?/(?:.*/)?test_|tests?/|src/)?[^/]*\.py",
    "dotnet": r".*\.[cfv][sb]proj",
}


def is_below(folder: str, other: str) -> bool:
    return folder != other and (not other or folder.startswith(f"{other}/"))


class Repository:
    def __init__(self, tree: Tree, tracked: frozenset[str], which: Which) -> None:
        self.root = ProjectFolder(tree, tracked, which)
        deep = deep_projects(tracked)
        self._in_reach = [it for it in tracked if it.count("/") <= 2 or it.rpartition("/")[0] in deep]

    async def read_automation(self) -> None:
        texts = [await self.root.text(path) for path in self.root.matching(AUTOMATION)[:40]]
        if self.root.has(CONFIG):
            # Run directly, the tool of a hook with its own files or arguments would judge differently.
            hooks = commit_hooks(await self.root.text(CONFIG))
            texts += [f"- {hook['id']} {hook.get('entry', '')}" for hook in hooks if is_plain_hook(hook)]
        not_run = r"(?m)(?:^|\s)#.*|\b(?:install|add|echo|name:|description\b|components:).*|^\s*[\w.-]+\s*$"
        self.root.automation = re.sub(not_run, "", "\n".join(texts))

    def folders_with(self, names: tuple[str, ...]) -> list[str]:
        """At most two deep, unless the folder is a project by itself."""
        paths = (path for path in self._in_reach if path.rpartition("/")[2] in names)
        others = rf"{NOT_A_PROJECT}|(?:^|/)_?tests?/"
        return sorted({posixpath.dirname(path) for path in paths if not re.search(others, path)})

    def project(
        self, path: str, bins: tuple[str, ...] | None = None, nested: tuple[str, ...] = ()
    ) -> ProjectFolder:
        """Unless told otherwise, it has the installed programs of every ecosystem in that folder."""
        if bins is None:
            here = [it for it in _ECOSYSTEMS.values() if self.root.at(path).has(*it.manifests)]
            bins = tuple(folder for ecosystem in here for folder in ecosystem.bins)
        project = self.root.at(path)
        project.bins, project.nested = bins, nested
        return project

    def _projects(self, name: str) -> list[str]:
        ecosystem = _ECOSYSTEMS[name]
        folders = self.folders_with(ecosystem.manifests)
        if name in _WITHOUT_MANIFEST and all(map(is_deep, folders)):
            has_code = self.project("", nested=tuple(folders)).own(_WITHOUT_MANIFEST[name])
            return ["", *folders] if has_code else folders
        return [
            folder
            for folder in folders
            if self.root.at(folder).has(*ecosystem.standalone)
            or not any(is_below(folder, it) for it in folders)
        ]

    async def _offers_in(self, name: str, path: str, others: list[str]) -> list[DetectedGate]:
        nested = tuple(other.removeprefix(f"{path}/") for other in others if is_below(other, path))
        project = self.project(path, _ECOSYSTEMS[name].bins, nested)
        return [project.placed(found, name) async for found in _ECOSYSTEMS[name].offers(project)]

    async def _packages(self, name: str, path: str, projects: list[str]) -> list[str]:
        """The members of a Node or Python workspace."""
        manifests = {"node": ("package.json",), "python": ("pyproject.toml", "setup.py")}.get(name, ())
        declared = list(await node.workspace_packages(self.root.at(path))) if name == "node" else []
        packages = declared or [it for it in self.folders_with(manifests) if is_below(it, path)]
        inner = [it for it in projects if is_below(it, path)]
        return [it for it in packages if not any(it == other or is_below(it, other) for other in inner)]

    async def _offers_with_packages(self, name: str, path: str, projects: list[str]) -> list[DetectedGate]:
        """A workspace whose root has no gate of a kind leaves that kind to its packages."""
        own, packages = (
            await self._offers_in(name, path, projects),
            await self._packages(name, path, projects),
        )
        if name == "python" and packages:
            # Each package's tests may need that package's settings.
            inner = tuple(it.removeprefix(f"{path}/") for it in [*packages, *projects])
            if not self.project(path, (), inner).own(PYTHON_TESTS):
                own = [it for it in own if not it.is_guess]
        covered = {(it.kind, it.check) for it in own if it.configured} | {("dep_audit", "")}
        for package in packages:
            found = [it for it in await self._offers_in(name, package, packages) if it.configured]
            included = frozenset().union(*(it.includes for it in found))
            own += [
                it
                for it in found
                if (it.kind, it.check) not in covered and not (it.check and it.tools & included)
            ]
        return own

    async def offers(self) -> list[DetectedGate]:
        offers = []
        for name in _ECOSYSTEMS:
            projects = self._projects(name)
            for path in projects:
                offers += await self._offers_with_packages(name, path, projects)
        rules = self.root.matching(r"\.semgrep\.ya?ml|\.semgrep/.*")
        scanners = [it for it in offers if it.kind == "security_scan"]
        if rules or all(it.missing for it in scanners):
            source = rules[0].partition("/")[0] if rules else "p/default"
            command = f"semgrep scan --error --quiet --metrics=off --disable-version-check --config {source}"
            semgrep = self.project("").placed(offer("security_scan", command, configured=rules), "")
            offers.insert(0, replace(semgrep, project=scanners[0].project if scanners else ""))
        return offers
