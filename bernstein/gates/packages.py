"""The packages that a repository states, and the names by which other code can reach each."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bernstein.core.paths import matches
from bernstein.gates.tool_settings import TreeFolder, table

_OWN_MODULES = r"tests?|testing|docs?|examples?|scripts?|conftest|setup|src|bench\w*"
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_MAY_BUILD = r"build|tsc|gen\b|generate|\b(?:pnpm|npm|yarn|turbo|nx|lerna|make|just) "
_FOUND_BY_ITS_NAME = (
    r"@types/|\b(?:eslint|stylelint|babel|jest)-(?:config|plugin|preset|environment|runner)\b"
)


def _texts(value: object) -> list[str]:
    return [str(it) for it in value] if isinstance(value, list) else []


def _matching(root: TreeFolder, manifest: str, globs: Sequence[str], excluded: Sequence[str]) -> list[str]:
    def is_named(path: str, patterns: Sequence[str]) -> bool:
        return any(matches(posixpath.normpath(f"{glob}/{manifest}"), path) for glob in patterns)

    return [
        posixpath.join(root.path, posixpath.dirname(path))
        for path in (root.matching(rf".*/{re.escape(manifest)}") if globs else ())
        if is_named(path, globs) and not is_named(path, excluded)
    ]


async def node_globs(root: TreeFolder) -> list[str]:
    declared = (await root.document("package.json")).get("workspaces")
    globs = _texts(declared.get("packages") if isinstance(declared, dict) else declared)
    if listed := re.search(r"(?m)^packages:(.*(?:\n[ \t#-].*|\n$)*)", await root.text("pnpm-workspace.yaml")):
        globs += re.findall(r"""[^\s,'"\[\]-][^\s,'"\[\]]*""", re.sub("#.*", "", listed[1]))
    return globs


async def members(root: TreeFolder, manifest: str) -> list[str]:
    """The folders of the npm, pnpm, uv or Cargo workspace that starts there, from the repository's root."""
    if manifest == "package.json":
        globs = await node_globs(root)
        return _matching(root, manifest, globs, [it[1:] for it in globs if it.startswith("!")])
    keys = ("workspace",) if manifest == "Cargo.toml" else ("tool", "uv", "workspace")
    workspace = table(await root.document(manifest), *keys)
    return _matching(root, manifest, _texts(workspace.get("members")), _texts(workspace.get("exclude")))


async def stated_packages(root: TreeFolder) -> set[str]:
    """Members of workspaces, and Go modules below the root."""
    found = {posixpath.dirname(path) for path in root.matching(r".*/go\.mod")}
    # As with projects, a workspace starts at most two folders down.
    for path in root.matching(r"(?:[^/]*/){0,2}(?:package\.json|pyproject\.toml|Cargo\.toml)"):
        folder, manifest = posixpath.split(path)
        found.update(await members(root.at(folder), manifest))
    return found


def above(path: str) -> Iterator[str]:
    """The folders that hold it, up to the root, which is the empty path."""
    while path:
        yield (path := posixpath.dirname(path))


@dataclass
class Layout:
    """A commit in parts. A part is a package with any inside it, or a file or folder that holds no package."""

    packages: set[str]
    others: set[str]
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The paths that each name stands for."""
    modules: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The same, for everyday words that count only in a Python import."""
    everyones: set[str] = field(default_factory=set)
    """Paths that every package uses without naming them."""
    shared_settings: dict[str, str] = field(default_factory=dict)
    """Of each file above the packages that lists them all, the text that applies within each."""
    checks_others: set[str] = field(default_factory=set)
    """Packages whose compiler takes its list of files from above."""

    def parts_at(self, path: str) -> set[str]:
        """The part that holds the path, or else those that it may stand for: an import has no extension."""
        parts = self.packages | self.others
        if holder := parts.intersection([path, *above(path)]):
            return holder
        if not path or any(it.startswith(f"{path}/") for it in parts):
            return {it for it in parts if path in above(it)}
        stem = re.sub(r"(?<=[^/])\.\w+$", "", path)
        return {it for it in parts if it.startswith(stem)}


async def read_layout(root: TreeFolder) -> Layout:
    stated = await stated_packages(root)
    packages = {it for it in stated if stated.isdisjoint(above(it))}
    holders = {"", *(folder for it in packages for folder in above(it))}
    files: dict[str, list[str]] = defaultdict(list)
    for path in root.matching("(?s).*"):
        end = path.find("/")
        while end > 0 and path[:end] in holders:
            end = path.find("/", end + 1)
        files[path[:end] if end > 0 else path].append(path)
    layout = Layout(packages, files.keys() - packages)
    for folder in stated:
        (part,) = layout.parts_at(folder)
        for name in (folder, "/".join(folder.split("/")[-2:]), *await _names(root.at(folder))):
            layout.names[name].add(part)
        for name in _python_modules(folder, files[part]):
            (layout.modules if re.fullmatch(_OWN_MODULES, name) else layout.names)[name].add(part)
        if await _acts_on_all(root.at(folder)):
            layout.everyones.add(part)
    for folder in holders:
        await _add_holder(layout, root.at(folder), files)
    return layout


async def _names(folder: TreeFolder) -> list[str]:
    """Those of the package and of its programs."""
    node, cargo = await folder.document("package.json"), await folder.document("Cargo.toml")
    python = table(await folder.document("pyproject.toml"), "project")
    found = [node.get("name"), table(cargo, "package").get("name"), python.get("name")]
    found += [*table(node, "bin"), *table(python, "scripts")]
    if isinstance(node.get("bin"), str):
        found.append(str(node.get("name")).rpartition("/")[2])
    if isinstance(programs := cargo.get("bin"), list):
        found += [it.get("name") for it in programs if isinstance(it, dict)]
    if isinstance(name := python.get("name"), str):
        found += [re.sub(r"[-_.]+", it, name).lower() for it in "-_"]
    found += re.findall(r'(?m)^\s*module\s+"?([^\s"]+)', await folder.text("go.mod"))
    return [it for it in found if isinstance(it, str) and it.strip()]


def _python_modules(folder: str, paths: Iterable[str]) -> set[str]:
    top = re.compile(rf"{re.escape(folder)}/?(?:(?:src|lib|python)/)?(\w+)(?:/.*)?\.pyi?")
    return {found[1] for path in paths if (found := top.fullmatch(path))}


async def _acts_on_all(folder: TreeFolder) -> bool:
    """It runs when packages are installed, or as a plugin, or a tool loads it by a part of its name."""
    node = await folder.document("package.json")
    plugins = table(await folder.document("pyproject.toml"), "project", "entry-points")
    is_found = re.search(_FOUND_BY_ITS_NAME, str(node.get("name")))
    return bool(plugins or is_found or table(node, "scripts").keys() & _INSTALL_SCRIPTS)


async def _add_holder(layout: Layout, folder: TreeFolder, files: dict[str, list[str]]) -> None:
    """What a folder above packages adds: its own project's names, its aliases and its settings."""

    def here(name: str) -> str:
        return posixpath.normpath(posixpath.join(folder.path, name)).removesuffix(".")

    inside = {it for it in layout.others if folder.path in above(it)}
    for name in await _names(folder):
        layout.names[name] |= inside
    for part in inside:
        for name in _python_modules(folder.path, files[part]):
            layout.modules[name].add(part)
    node, cargo = await folder.document("package.json"), await folder.document("Cargo.toml")
    tool = table(await folder.document("pyproject.toml"), "tool")
    installs = [str(table(node, "scripts").get(it)) for it in _INSTALL_SCRIPTS]
    if re.search(_MAY_BUILD, " ".join(installs)):
        layout.everyones.add(folder.path)
    settings = [node.get(it) for it in ("jest", "eslintConfig", "prettier", "babel", "mocha", "ava")]
    settings += [cargo.get("patch"), table(tool, "mypy").get("plugins")]
    settings += [it.get("addopts") for it in (table(tool, "pytest"), table(tool, "pytest", "ini_options"))]
    layout.shared_settings[here("package.json")] = json.dumps([*settings, *installs], indent=0, default=str)
    for name, source in table(cargo, "workspace", "dependencies").items():
        if isinstance(source, dict) and "path" in source:
            layout.names[name].add(here(str(source["path"])))
    for part in sorted(inside):
        if re.fullmatch(rf"{re.escape(here(''))}/?[jt]sconfig[^/]*\.json", part):
            await _add_tsconfig(layout, folder, part, await folder.at("").document(part))


async def _add_tsconfig(layout: Layout, folder: TreeFolder, path: str, config: dict[str, Any]) -> None:
    options = dict(table(config, "compilerOptions"))
    aliases, base = table(options, "paths"), str(options.get("baseUrl", "."))
    for alias, targets in [*aliases.items(), *([("*", ["*"])] if "baseUrl" in options else [])]:
        for target in _texts(targets):
            start = posixpath.normpath(posixpath.join(folder.path, base, target)).partition("*")[0]
            name, is_open, _ = alias.partition("*")
            below = [it for it in layout.packages | layout.others if is_open and it.startswith(start)]
            for part in below:
                layout.names[name + re.sub(r"\.[jt]sx?$", "", part[len(start) :])].add(part)
            if not below and (name.endswith("/") or not is_open) and name.strip("/"):
                layout.names[name.rstrip("/")].add(start.rstrip("/"))
            elif not below:
                layout.everyones.add(start.rstrip("/"))
    rest = {key: it for key, it in options.items() if key not in ("paths", "baseUrl", "rootDir", "outDir")}
    layout.shared_settings[path] = json.dumps([config.get("extends"), rest], indent=0)
    for package in (it for it in layout.packages if folder.path in above(it)):
        own = folder.at(package)
        lists_files = {"include", "files"}.intersection
        inherits = lists_files(config) and not lists_files(await own.document("tsconfig.json"))
        if "tsc" in await own.text("package.json") and (inherits or not own.has("tsconfig.json")):
            layout.checks_others.add(package)
