"""The commands that Python, Node, Go and Rust projects offer for each kind of gate."""

import posixpath
import re
import shlex
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, replace

from bernstein.gates.contract import Tree
from bernstein.gates.files import PYTHON_TESTS
from bernstein.gates.shell import Which
from bernstein.gates.tool_settings import TreeFolder, table


@dataclass(frozen=True)
class Offer:
    """Within one project and kind, offers come best first."""

    kind: str
    command: str
    program: str
    """What must be installed."""
    configured: bool = True
    """The project uses this tool. Otherwise it is a default for a user who asks for the kind."""
    project: str = ""


_LOCKS = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock", "npm": "package-lock.json"}
_NOT_A_PROJECT = (
    r"(?:^|/)(?:\.[^/]*|_?(?:examples?|samples?|docs?|website|tests?|testdata|fixtures?|templates?|vendor"
    r"|third_party|node_modules|bench\w*|fuzz))/"
)


def _unittest(python: str, folder: TreeFolder, tests: list[str]) -> str | None:
    """Discovery enters only packages, so a plain folder of tests has to be named."""
    homes = {posixpath.dirname(path) for path in tests}
    if all(not home or folder.has(f"{home}/__init__.py") for home in homes):
        return f"{python} -m unittest discover"
    return f"{python} -m unittest discover -s {shlex.quote(homes.pop())}" if len(homes) == 1 else None


async def _python_tests(folder: TreeFolder, which: Which) -> AsyncIterator[Offer]:
    python = "python" if which("python") else "python3"
    tests = folder.matching(PYTHON_TESTS)
    uses_pytest = bool(await folder.settings("pytest")) or folder.has("conftest.py", "tests/conftest.py")
    if folder.has("manage.py") and not uses_pytest:
        yield Offer("tests", f"{python} manage.py test", python)
        return
    # Both forms put the project's root on the import path. The first needs pytest in that very Python.
    beside = posixpath.dirname(which("pytest") or "") == posixpath.dirname(which(python) or "")
    pytest = f"{python} -m pytest" if beside else 'PYTHONPATH=".${PYTHONPATH:+:$PYTHONPATH}" pytest'
    yield Offer("tests", pytest, "pytest", uses_pytest or bool(tests))
    runner = "pytest -q"
    if tests and not uses_pytest and not which("pytest"):
        texts = [await folder.text(path) for path in tests[:20]]
        plain = all("TestCase" in text and "pytest" not in text for text in texts)
        if plain and (unittest := _unittest(python, folder, tests)):
            yield Offer("tests", unittest, python)
            runner = unittest.partition(" -m ")[2]
    scope = (
        "" if await folder.settings("coverage") else " --source=. --omit='test*/*,*/tests/*,test_*,*venv/*'"
    )
    yield Offer(
        "coverage_delta", f"coverage run{scope} -m {runner} && coverage report --precision=2", "coverage"
    )


async def _python(folder: TreeFolder, which: Which) -> AsyncIterator[Offer]:
    yield Offer("lint", "ruff check .", "ruff", bool(await folder.settings("ruff")))
    yield Offer("lint", "flake8", "flake8", bool(await folder.settings("flake8")))
    if await folder.settings("pylint"):
        yield Offer("lint", "pylint --recursive=y .", "pylint")
    mypy = await folder.settings("mypy")
    names_targets = mypy and {"files", "packages", "modules"} & {*mypy.values, *table(mypy.values, "mypy")}
    target = "" if names_targets else " src" if folder.matching(r"src/.*\.py") else " ."
    yield Offer("type_check", f"mypy{target}", "mypy", bool(mypy))
    yield Offer("type_check", "pyright", "pyright", bool(await folder.settings("pyright")))
    async for offer in _python_tests(folder, which):
        yield offer
    if folder.has("setup.py") or "build-system" in await folder.document("pyproject.toml"):
        yield Offer("build", "pyproject-build --wheel", "pyproject-build")
    bandit = await folder.settings("bandit")
    options = "-c pyproject.toml" if bandit and bandit.path.endswith(".toml") else "-ll"
    skipped = "./.git,./.venv,./venv,./node_modules,./tests"
    command = "bandit -q -r ." if folder.has(".bandit") else f"bandit -q -r . {options} -x {skipped}"
    yield Offer("security_scan", command, "bandit", bool(bandit))
    source = "-r requirements.txt" if folder.has("requirements.txt") else "."
    yield Offer("dep_audit", f"pip-audit {source}", "pip-audit")


async def _package_manager(folder: TreeFolder) -> str | None:
    declared = str((await folder.document("package.json")).get("packageManager")).partition("@")[0]
    return declared if declared in _LOCKS else next((m for m in _LOCKS if folder.has(_LOCKS[m])), None)


async def _node(folder: TreeFolder, which: Which) -> AsyncIterator[Offer]:
    package = await folder.document("package.json")
    scripts = table(package, "scripts")
    dependencies = {*table(package, "dependencies"), *table(package, "devDependencies")}
    manager = await _package_manager(folder) or await _package_manager(folder.root) or "npm"
    for kind, names in {
        "lint": ("lint",),
        "type_check": ("typecheck", "type-check", "check-types", "check:types", "types", "tsc"),
        "tests": ("test",),
        "build": ("build",),
        "coverage_delta": ("coverage", "test:coverage", "test:cov"),
    }.items():
        for name in names:
            if scripts.get(name) and "no test specified" not in str(scripts[name]):
                # Without CI, some test runners watch for changes and never end.
                yield Offer(kind, f"{'CI=true ' if kind == 'tests' else ''}{manager} run {name}", manager)

    def installed(kind: str, command: str) -> Offer:
        if folder.path:
            return Offer(kind, f"node_modules/.bin/{command}", "node")
        return Offer(kind, command, command.split()[0])

    if "eslint" in dependencies and folder.matching(r"eslint\.config\.\w+|\.eslintrc(?:\.\w+)?"):
        yield installed("lint", "eslint .")
    if "typescript" in dependencies and folder.has("tsconfig.json"):
        # One that only refers to others, as Vite's does, has no files for a plain `tsc` to check.
        only_refers = (await folder.document("tsconfig.json")).get("files") == []
        yield installed("type_check", "tsc --build" if only_refers else "tsc --noEmit")
    if "jest" in dependencies:
        yield installed("coverage_delta", "jest --coverage --coverageReporters=text")
    if {"@vitest/coverage-v8", "@vitest/coverage-istanbul"} & dependencies:
        yield installed("coverage_delta", "vitest run --coverage --coverage.reporter=text")
    if manager == "yarn":
        yield Offer("dep_audit", "yarn npm audit" if folder.has(".yarnrc.yml") else "yarn audit", manager)
    elif folder.has(_LOCKS[manager]):
        yield Offer("dep_audit", f"{manager} audit --audit-level=high", manager)


async def _go(folder: TreeFolder, which: Which) -> AsyncIterator[Offer]:
    has_code = bool(folder.matching(r".*\.go"))
    if folder.matching(r"\.golangci\.\w+"):
        yield Offer("lint", "golangci-lint run", "golangci-lint")
    else:
        yield Offer("lint", "go vet ./...", "go", has_code)
    yield Offer("type_check", "go build ./...", "go", configured=False)
    yield Offer("tests", "go test ./...", "go", has_code)
    yield Offer("build", "go build ./...", "go")
    yield Offer("dep_audit", "govulncheck ./...", "govulncheck")
    yield Offer("coverage_delta", "go test -coverprofile=.cover ./... && go tool cover -func=.cover", "go")


async def _rust(folder: TreeFolder, which: Which) -> AsyncIterator[Offer]:
    clippy = "cargo clippy --workspace --all-targets"
    yield Offer("lint", clippy, "cargo-clippy", bool(await folder.settings("clippy")))
    yield Offer("type_check", "cargo check --workspace --all-targets", "cargo", configured=False)
    yield Offer("tests", "cargo test --workspace --no-fail-fast", "cargo")
    yield Offer("build", "cargo build --workspace", "cargo")
    yield Offer("dep_audit", "cargo audit", "cargo-audit")
    yield Offer("coverage_delta", "cargo llvm-cov --workspace --summary-only", "cargo-llvm-cov")


_ECOSYSTEMS = {
    "python": (_python, ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini")),
    "node": (_node, ("package.json",)),
    "go": (_go, ("go.mod",)),
    "rust": (_rust, ("Cargo.toml",)),
}


def _projects(language: str, tracked: Collection[str]) -> list[str]:
    """The folders, at most two deep, that hold a project. One covers those below it, except in Go."""
    markers = _ECOSYSTEMS[language][1]
    folders = {
        posixpath.dirname(path)
        for path in tracked
        if path.endswith(markers)
        and posixpath.basename(path) in markers
        and path.count("/") <= 2
        and not re.search(_NOT_A_PROJECT, path)
    }
    if language == "go":
        return sorted(folders)
    if not folders and language == "python":
        loose = re.compile(r"(?:tests?/|src/)?[^/]*\.py").fullmatch
        return [""] if any(map(loose, tracked)) else []
    return [""] if "" in folders else sorted(f for f in folders if posixpath.dirname(f) not in folders)


async def _offers_in(language: str, folder: TreeFolder, which: Which) -> list[Offer]:
    enter = f"cd {shlex.quote(folder.path)} && " if folder.path else ""
    project = f"{language}:{folder.path}" if folder.path else language
    found = [offer async for offer in _ECOSYSTEMS[language][0](folder, which)]
    return [replace(offer, command=enter + offer.command, project=project) for offer in found]


async def find_offers(tree: Tree, which: Which) -> list[Offer]:
    tracked = frozenset(await tree.paths())
    offers = []
    for language in _ECOSYSTEMS:
        for path in _projects(language, tracked):
            offers += await _offers_in(language, TreeFolder(tree, tracked, path), which)
    if "package.json" in tracked:
        # A workspace whose root has no script for a kind leaves it to its packages.
        covered = {offer.kind for offer in offers if offer.project == "node"} | {"dep_audit"}
        for path in _projects("node", tracked - {"package.json"}):
            found = await _offers_in("node", TreeFolder(tree, tracked, path), which)
            offers += [offer for offer in found if offer.kind not in covered and offer.program != "node"]
    rules = TreeFolder(tree, tracked).matching(r"\.semgrep\.ya?ml|\.semgrep/.*")
    if rules or not any(offer.kind == "security_scan" and which(offer.program) for offer in offers):
        source = rules[0].partition("/")[0] if rules else "p/default"
        command = f"semgrep scan --error --quiet --metrics=off --disable-version-check --config {source}"
        project = next((offer.project for offer in offers if offer.kind == "security_scan"), "")
        offers.insert(0, Offer("security_scan", command, "semgrep", bool(rules), project))
    return offers
