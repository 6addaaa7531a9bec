"""The gates of a Python project."""

import json
import posixpath
import re
import shlex
from collections.abc import AsyncIterator
from dataclasses import replace

from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder, offer
from bernstein.gates.files import PYTHON_TESTS
from bernstein.gates.tool_settings import ToolSettings, table

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "pytest.ini")


def _unittest(python: str, project: ProjectFolder, tests: list[str]) -> str | None:
    """Discovery enters only packages, so a plain folder of tests has to be named."""
    homes = {posixpath.dirname(path) for path in tests}
    if all(not home or project.has(f"{home}/__init__.py") for home in homes):
        return f"{python} -m unittest discover"
    return f"{python} -m unittest discover -s {shlex.quote(homes.pop())}" if len(homes) == 1 else None


async def _tests(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    python = "python" if project.which("python") else "python3"
    tests = project.own(PYTHON_TESTS)
    uses_pytest = bool(await project.settings("pytest")) or project.has("conftest.py", "tests/conftest.py")
    if project.has("manage.py") and not uses_pytest:
        yield offer("tests", f"{python} manage.py test")
        return
    # Both forms put the project's root on the import path. The first needs pytest in that very Python.
    beside = posixpath.dirname(project.which("pytest") or "") == posixpath.dirname(
        project.which(python) or ""
    )
    pytest = f"{python} -m pytest" if beside else 'PYTHONPATH=".${PYTHONPATH:+:$PYTHONPATH}" pytest'
    pytest += "".join(f" --ignore={shlex.quote(folder)}" for folder in project.nested)
    is_stray = not uses_pytest and not project.has(*MANIFESTS)
    found = offer("tests", pytest, "pytest", configured=uses_pytest or tests)
    yield replace(found, is_guess=not uses_pytest, is_secondary=is_stray)
    runner = "pytest -q"
    if tests and not uses_pytest and not project.which("pytest"):
        texts = [await project.text(path) for path in tests[:20]]
        plain = all("TestCase" in text and "pytest" not in text for text in texts)
        if plain and (unittest := _unittest(python, project, tests)):
            yield replace(offer("tests", unittest), is_guess=True)
            runner = unittest.partition(" -m ")[2]
    has_scope = await project.settings("coverage")
    scope = "" if has_scope else " --source=. --omit='test*/*,*/tests/*,test_*,*venv/*'"
    yield offer("coverage_delta", f"coverage run{scope} -m {runner} && coverage report --precision=2")


def _left_out(settings: ToolSettings | None, key: str, *more: str) -> str:
    """flake8 and pylint would enter `.venv`. Their option replaces the setting, so it repeats its values."""
    top = settings.values if settings else {}
    sections = [top, *(table(top, name) for name in top if re.fullmatch("(?i)flake8|ma(?:in|ster)", name))]
    values = [it for section in sections for name, it in section.items() if name.replace("_", "-") == key]
    names = re.findall(
        r"[^\s,]+", " ".join(" ".join(map(str, it)) if isinstance(it, list) else str(it) for it in values)
    )
    return shlex.quote(",".join(dict.fromkeys([*names, ".venv", "node_modules", *more])))


async def _lint(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    ruff, flake8 = await project.settings("ruff"), await project.settings("flake8")
    # `fix-only` would hide what is found, and `fix` would mend it.
    no_fix = "--no-fix --no-fix-only" if ruff and ruff.values.get("fix-only") else "--no-fix"
    submodules = await project.submodules()
    # Older versions of `ruff format` have no --extend-exclude.
    skip = f" --config {shlex.quote(f'extend-exclude={json.dumps(submodules)}')}" if submodules else ""
    yield offer("lint", f"ruff check {no_fix}{skip} .", configured=ruff)
    left_out = _left_out(flake8, "extend-exclude", *submodules)
    yield offer("lint", f"flake8 --extend-exclude={left_out}", configured=flake8)
    if pylint := await project.settings("pylint"):
        yield offer("lint", f"pylint --recursive=y --ignore={_left_out(pylint, 'ignore')} .")
    uses_black = project.uses(r"(?<!profile )(?<!profile = )black|psf/black@\S+")
    if project.uses("ruff[ -]format") or (ruff and "format" in ruff.values and not uses_black):
        yield offer("format", f"ruff format --check{skip} {project.paths_given_to('ruff format')}")
    elif uses_black or "black" in table(await project.document("pyproject.toml"), "tool"):
        yield offer("format", f"black --check {project.paths_given_to('black')}")


async def python(project: ProjectFolder) -> AsyncIterator[DetectedGate]:
    async for found in _lint(project):
        yield found
    mypy = await project.settings("mypy")
    names_targets = mypy and {"files", "packages", "modules"} & {*mypy.values, *table(mypy.values, "mypy")}
    target = "" if names_targets else " src" if project.matching(r"src/.*\.py") else " ."
    others = [*(project.nested if target == " ." else ()), *await project.submodules()]
    target += "".join(f" --exclude {shlex.quote(f'^{re.escape(it)}/')}" for it in others)
    yield offer("type_check", f"mypy{target}", configured=mypy)
    yield offer("type_check", "pyright", configured=await project.settings("pyright"))
    async for found in _tests(project):
        yield found
    if project.has("setup.py") or "build-system" in await project.document("pyproject.toml"):
        yield offer("build", "pyproject-build --wheel")
    bandit = await project.settings("bandit")
    options = "-c pyproject.toml" if bandit and bandit.path.endswith(".toml") else "-ll"
    skipped = "./.git,./.venv,./venv,./node_modules,./tests"
    command = "bandit -q -r ." if project.has(".bandit") else f"bandit -q -r . {options} -x {skipped}"
    yield offer("security_scan", command, configured=bandit)
    yield offer(
        "dep_audit", "pip-audit -r requirements.txt" if project.has("requirements.txt") else "pip-audit ."
    )
