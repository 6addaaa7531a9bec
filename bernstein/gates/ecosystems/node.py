"""The gates of a Node or Bun project."""

import posixpath
import re
import shlex
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from bernstein.gates.ecosystems.project import NOT_A_PROJECT, DetectedGate, ProjectFolder, offer
from bernstein.gates.ecosystems.tools import tools_in
from bernstein.gates.files import holds_tests
from bernstein.gates.packages import members
from bernstein.gates.tool_settings import TreeFolder, table

LOCKS = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
    "bun": ("bun.lock", "bun.lockb"),
}
_FORMAT_CHECKS = [
    separator.join(words)
    for name in ("format", "fmt", "prettier")
    for words in ((name, "check"), ("check", name), ("lint", name))
    for separator in ":-"
]
_SCRIPTS = {
    "lint": ("lint",),
    "format": _FORMAT_CHECKS,
    "type_check": ("typecheck", "type-check", "check-types", "check:types", "types", "tsc"),
    "tests": ("test", "test:unit", "test:ci"),
    "build": ("build",),
    "coverage_delta": ("coverage", "test:coverage", "test:cov"),
}
_TEST_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}
_OUTPUT_FOLDERS = ("dist", "build", "lib", "out")

Package = dict[str, Any]


async def workspace_packages(root: ProjectFolder) -> dict[str, Package]:
    """By their folders, from the repository's root."""
    if root.path not in root.workspaces:
        root.workspaces[root.path] = {
            it: await root.at(it).document("package.json")
            for it in await members(root, "package.json")
            if not re.search(NOT_A_PROJECT, f"{it.removeprefix(root.path)}/")
        }
    return root.workspaces[root.path]


async def _workspace_root(project: ProjectFolder) -> ProjectFolder:
    """The nearest folder, from the project's own upwards, that names its package manager."""
    folder = project.at(project.path)
    while folder.path and not await _package_manager(folder):
        folder = project.at(posixpath.dirname(folder.path))
    return folder


async def _package_manager(folder: TreeFolder) -> str | None:
    declared = str((await folder.document("package.json")).get("packageManager")).partition("@")[0]
    locked = next((manager for manager, locks in LOCKS.items() if folder.has(*locks)), None)
    return (
        declared if declared in LOCKS else locked or ("pnpm" if folder.has("pnpm-workspace.yaml") else None)
    )


def dependencies(package: Package) -> set[str]:
    return {*table(package, "dependencies"), *table(package, "devDependencies")}


def _scripts_named(word: str, scripts: Package) -> list[str]:
    """pnpm takes `/^test:.*/`, and npm-run-all `test:*`."""
    prefix = re.fullmatch(r"(?:/\^)?([\w:-]+)(?:\.?\*+/?|/)", word)
    return [name for name in scripts if name.startswith(prefix[1])] if prefix else [word]


def script_lines(package: Package, name: str) -> list[str]:
    """A script with those that it calls."""
    scripts, lines, pending = dict(table(package, "scripts")), [], [name]
    while pending:
        asked = pending.pop()
        for line in [str(scripts.pop(it)) for it in (f"pre{asked}", asked, f"post{asked}") if it in scripts]:
            lines.append(line)
            for names in re.findall(r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all)\b([^;&|]*)", line):
                pending += [it for word in names.split() for it in _scripts_named(word.strip("'\""), scripts)]
    return lines


def _entry_is_built(folder: TreeFolder, package: Package) -> bool:
    """Whether importing the package reaches a file that only its `build` script makes."""
    entries = repr([package.get(key) for key in ("main", "module", "exports", "bin")])
    homes = set(re.findall(r"'(?:\./)?([\w-]+)/[^']*\.[cm]?js'", entries))
    return "build" in table(package, "scripts") and any(not folder.matching(f"{home}/.*") for home in homes)


async def _tests_need_own_build(project: ProjectFolder, package: Package, script: str) -> bool:
    if "build" not in table(package, "scripts"):
        return False
    untracked = "|".join(it for it in _OUTPUT_FOLDERS if not project.matching(f"{it}/.*")) or "(?!)"
    if re.search(rf"(?<![\w/-])(?:\./)?(?:{untracked})/", script):
        return True
    imports = rf"(?:\.\.?/)+(?:{untracked})\b[^'\"]*"
    if _entry_is_built(project, package):
        name = re.escape(str(package.get("name")))
        settings = [
            await project.text(it)
            for it in project.matching(r"tsconfig\.json|(?:vite|vitest|jest)\.config\.\w+")
        ]
        is_mapped_to_source = re.search(rf"['\"^]{name}\b", "".join(settings))
        imports += r"|\.\./?" if is_mapped_to_source else rf"|\.\./?|{name}"
    for path in [path for path in project.own(r".*\.[cm]?[jt]sx?") if holds_tests(path)][:20]:
        if re.search(rf"['\"](?:{imports})['\"]", await project.text(path)):
            return True
    return False


async def _packages_to_build(project: ProjectFolder, root: ProjectFolder) -> list[str]:
    """The workspace's packages that the project imports in built form, each after those that it imports."""
    packages = await workspace_packages(root)
    homes = {str(package.get("name")): path for path, package in packages.items()}
    seen, ordered = set(), []

    def visit(package: Package) -> None:
        for path in sorted(homes[name] for name in dependencies(package) if name in homes):
            if path not in seen:
                seen.add(path)
                visit(packages[path])
                if _entry_is_built(root.at(path), packages[path]):
                    ordered.append(path)

    for path, package in packages.items():
        if project.path in (root.path, path):
            visit(package)
    return ordered


async def builds(project: ProjectFolder, root: ProjectFolder, manager: str, kind: str, script: str) -> str:
    """What has to run first, since a clean checkout has no build output."""
    if kind not in ("tests", "type_check") or re.search(r"\b(?:build(?!/)|turbo|nx)\b|\btsc -b", script):
        return ""
    paths = [
        posixpath.relpath(f"/{it}", f"/{project.path}") for it in await _packages_to_build(project, root)
    ]
    steps = [f"(cd {shlex.quote(path)} && {manager} run build) && " for path in paths]
    package = await project.document("package.json")
    if (
        kind == "tests"
        and "tsc" not in tools_in(script)
        and await _tests_need_own_build(project, package, script)
    ):
        steps.append(f"{manager} run build && ")
    return "".join(steps)


async def _tools(project: ProjectFolder, package: Package) -> AsyncIterator[tuple[str, str]]:
    """Installed tools that the project configures, for where it has no script."""
    declared = dependencies(package)
    if "eslint" in declared and project.matching(r"eslint\.config\.\w+|\.eslintrc(?:\.\w+)?"):
        yield "lint", "eslint ."
    if "@biomejs/biome" in declared and (biome := await project.settings("biome")):
        for kind, section in (("lint", "linter"), ("format", "formatter")):
            if table(biome.values, section).get("enabled") is not False:
                yield kind, f"biome {kind} ."
    if "prettier" in declared:
        # The project's own script knows which files are meant.
        scripts = [str(table(package, "scripts").get(name)) for name in ("format", "fmt", "prettier")]
        if script := next((it for it in scripts if re.fullmatch(r"prettier [^;&|$]*", it)), None):
            yield (
                "format",
                re.sub(r" (?:--write|-w|--check|-c|--list-different|-l)(?= |$)", "", script) + " --check",
            )
        elif "prettier" in package or project.matching(r"\.prettierrc(?:\.\w+)?|prettier\.config\.\w+"):
            yield "format", "prettier --check ."
    if "typescript" in declared and project.has("tsconfig.json"):
        # One that only refers to others, as Vite's does, has no files for a plain `tsc` to check.
        only_refers = (await project.document("tsconfig.json")).get("files") == []
        yield "type_check", "tsc --build" if only_refers else "tsc --noEmit"
    if "jest" in declared:
        yield "coverage_delta", "jest --coverage --coverageReporters=text"
    if {"@vitest/coverage-v8", "@vitest/coverage-istanbul"} & declared:
        yield "coverage_delta", "vitest run --coverage --coverage.reporter=text"


async def _test_runner(project: ProjectFolder, package: Package, manager: str) -> str | None:
    tests = [path for path in project.own(r".*\.[cm]?[jt]sx?") if holds_tests(path)]
    if not tests:
        return None
    if runner := next((it for name, it in _TEST_RUNNERS.items() if name in dependencies(package)), None):
        return runner
    texts = "".join([await project.text(path) for path in tests[:5]])
    return "node --test" if "node:test" in texts else "bun test" if manager == "bun" else None


async def node(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    package, root = await project.document("package.json"), await _workspace_root(project)
    manager = await _package_manager(root) or "npm"
    hides_programs = manager == "yarn" and root.has(".yarnrc.yml")  # It may have no node_modules.
    scripted = set()

    async def prepared(kind: str, command: str, script: str, *needs: str) -> DetectedGate:
        # Without CI, some test runners watch for changes and never end.
        prefix = await builds(project, root, manager, kind, script) + ("CI=true " if kind == "tests" else "")
        return offer(kind, prefix + command, *needs)

    for kind, names in _SCRIPTS.items():
        scripts = table(package, "scripts")
        name = next(
            (it for it in names if scripts.get(it) and "no test specified" not in str(scripts[it])), None
        )
        if name:
            scripted.add(kind)
            lines = script_lines(package, name)
            # Bun stands in for node, and a workspace's root lends its programs to its packages.
            lacking = (
                ()
                if hides_programs or manager == "bun" or root.path != project.path
                else project.lacks(lines)
            )
            found = await prepared(kind, f"{manager} run {name}", "\n".join(lines), manager, *lacking)
            yield replace(found, includes=tools_in("\n".join(lines)))
    tools = [pair async for pair in _tools(project, package)]
    if "tests" not in scripted and (runner := await _test_runner(project, package, manager)):
        tools.append(("tests", runner))
    for kind, command in tools:
        program = command.split()[0]
        if kind not in scripted:
            yield await prepared(kind, command, "", program)
            if program not in ("node", "bun") and (hides_programs or root.path not in ("", project.path)):
                launcher = {"npm": "npx --no --", "pnpm": "pnpm exec"}.get(manager, f"{manager} run")
                yield await prepared(kind, f"{launcher} {command}", "", manager)
    if manager == "yarn":
        yield offer("dep_audit", "yarn npm audit" if project.has(".yarnrc.yml") else "yarn audit")
    elif project.has(*LOCKS[manager]):
        yield offer("dep_audit", f"{manager} audit --audit-level=high")
