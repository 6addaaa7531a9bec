"""The targets of make, just, tox and nox that check a project."""

import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace

from bernstein.environments.python_manifests import normal
from bernstein.gates import task_files
from bernstein.gates.ecosystems.project import DetectedGate, ProjectFolder, offer
from bernstein.gates.ecosystems.tools import kinds_of, tools_in
from bernstein.gates.shell import scripts, steps, unwrapped
from bernstein.gates.task_files import Recipe, Recipes

# Of each kind's names, the first that exists is used. What `check` is depends on what it runs.
_NAMES = {
    "tests": ("py", "test", "tests", "test-unit", "unit-test", "unit-tests", "unittest", "unit"),
    "lint": ("lint", "linting", "linters", "style", "flake8"),
    "format": ("format-check", "fmt-check", "check-format", "check-fmt", "fmtcheck", "checkfmt"),
    "type_check": ("typecheck", "type-check", "check-types", "types", "typing", "type", "mypy"),
    "build": ("build", "all"),
    "check": ("check",),
}
_CHECKS_NOTHING = r"echo|printf|cd|mkdir|rm|touch|cp|true|:|set|export|source|\.|\[|exit|command|which"
# These reach beyond the workspace, or build an environment of their own.
_SETS_UP = (
    r"\b(?:docker|podman|docker-compose|sudo|vagrant|kubectl|tox|nox|hatch|pipenv|virtualenv|venv)(?:\s|$)"
    r"|\b(?:pip3?|poetry|pdm|uv|npm|pnpm|yarn|bun|go|cargo|gem|bundle|apt-get|brew|rustup)\b(?: -\S+)* "
    r"(?:install|sync|ci|get|pip|component)\b|(?:pre-commit|prek) (?:run|install)"
)
_PLAIN_WORD = (
    r"-[vq]+|--(?:verbose|quiet|check|diff|all|workspace|locked|no-fix|fix)|-m|--|\.|\./\.\.\.|\$\w*(?:ARGS|OPTS|FLAGS|args)"
    r"|run|check|format|fmt|test|lint|vet|clippy|pytest|mypy|ruff|black|flake8"
)


@dataclass(frozen=True)
class Target:
    offer: DetectedGate
    lines: frozenset[str]
    work: tuple[str, ...]
    """Its simple commands, without those that only print, tidy or install."""
    is_plain: bool
    """It gives its tools no arguments or variables that matter."""
    sets_up: bool
    is_isolated: bool
    """It installs its tools itself, as tox and nox do."""


async def _makefile(project: ProjectFolder) -> Recipes:
    text = await project.text(next(filter(project.has, task_files.MAKEFILES), "Makefile"))
    if re.search(r"(?i)generated (?:file|by (?:automake|qmake))", text[:500]):
        return {}  # It holds the paths of the machine that it was made on.
    included = [await project.text(path.removeprefix("./")) for path in task_files.make_includes(text)]
    return task_files.make_recipes("\n".join([text, *included]))


async def recipes_in(project: ProjectFolder) -> AsyncIterator[tuple[str, Recipes]]:
    yield "make", await _makefile(project)
    yield (
        "just",
        task_files.just_recipes(await project.text(next(filter(project.has, task_files.JUSTFILES), ""))),
    )
    for name in task_files.TOX_FILES:
        yield "tox", task_files.tox_recipes(name, await project.text(name))
    yield "nox", task_files.nox_recipes(await project.text("noxfile.py"))


def _command(project: ProjectFolder, runner: str, recipes: Recipes, name: str) -> str:
    if runner == "tox":
        return f"tox -e {name}"
    if runner == "nox":  # One interpreter, the project's own, and not all that the session lists.
        return f"nox -s {name}" + (" --force-python python3" if recipes[name].names_pythons else "")
    # make would take a file or folder of the target's name for its finished result.
    is_phony = ".PHONY" in recipes and name in recipes[".PHONY"].prerequisites
    forced = runner == "make" and not is_phony and project.matching(rf"{name}(?:/.*)?")
    return f"{runner}{' -B' if forced else ''} {name}"


async def _declared(project: ProjectFolder) -> set[str]:
    """Every word of the project's manifests, and so every package that they name."""
    manifests = project.matching(
        r"pyproject\.toml|setup\.py|Pipfile|[^/]*requirements[^/]*(?:/[^/]*)?\.(?:txt|in)"
    )
    text = " ".join(["pytest coverage", *[await project.text(path) for path in manifests]])
    return set(re.findall(r"\w(?:[\w.-]*\w)?", text))


def _installs_only(known: Iterable[str], recipes: list[Recipe]) -> bool:
    installed = (name for recipe in recipes for name in recipe.packages)
    return set(map(normal, installed)) <= set(map(normal, known))


def _simple_commands(commands: list[str]) -> list[tuple[str, ...]]:
    """One that cannot be read is kept whole."""
    found = [[unwrapped(step.words) for step in steps(command)] or [(command,)] for command in commands]
    return [
        words for each in found for words in each if words and not re.fullmatch(_CHECKS_NOTHING, words[0])
    ]


def _kind_of_check(tools: frozenset[str]) -> str:
    kinds = kinds_of(tools)
    return next((kind for kind in ("tests", "lint", "type_check") if kind in kinds), "tests")


async def _target(
    project: ProjectFolder, runner: str, recipes: Recipes, kind: str, name: str
) -> Target | None:
    tracked = [it for it in recipes if runner == "make" and project.has(it)]
    used = [recipes[it] for it in task_files.reachable(recipes, name, tracked)]
    lines = [line for recipe in used for line in recipe.lines]
    commands = [line.lstrip("-@ ") for line in lines]
    simple = _simple_commands(commands)
    # Pattern rules and computed lists make prerequisites that have no rule of their own.
    simple = simple or [(it,) for recipe in used for it in recipe.prerequisites if it not in recipes]
    if not simple:
        return None
    called = [await project.text(path) for command in commands for path in sorted(scripts(command))]
    tools = tools_in("\n".join([*commands, *called]))
    is_isolated = runner in ("tox", "nox")
    has_own_setup = any(recipe.has_own_setup for recipe in used)
    if is_isolated and kind == "tests":
        is_plain = not has_own_setup and _installs_only(await _declared(project), used)
    elif is_isolated:  # Any plugin, stub or optional package can change a linter's or type checker's verdict.
        is_plain = _installs_only(tools, used)
    else:
        has_own_setup |= any(re.search(r"(?:^|\s)\w+=", command) for command in commands)
        is_plain = not has_own_setup and all(
            re.fullmatch(_PLAIN_WORD, it) for words in simple for it in words[1:]
        )
    finds_its_own = is_isolated or any(
        re.search(r"\b(?:install|sync|PATH)\b|activate", it) for it in commands
    )
    needs = (runner, *(() if finds_its_own else project.lacks(lines)))
    found = offer(
        _kind_of_check(tools) if kind == "check" else kind, _command(project, runner, recipes, name), *needs
    )
    if kind == "check" and any(it in recipes for it in _NAMES[found.kind]):
        found = replace(found, check="check")
    work = tuple(it for it in map(" ".join, simple) if not re.search(_SETS_UP, it))
    placed = project.placed(replace(found, includes=tools, purpose=f"`{found.command}`"), runner)
    return Target(placed, frozenset(commands), work, is_plain, len(work) < len(simple), is_isolated)


async def targets_in(project: ProjectFolder) -> AsyncIterator[Target]:
    async for runner, recipes in recipes_in(project):
        for kind, names in _NAMES.items():
            for name in names:
                is_there = (
                    name in recipes
                    and not recipes[name].needs_arguments
                    and (name != "py" or runner == "tox")
                )
                if is_there and (target := await _target(project, runner, recipes, kind, name)):
                    yield target
                    break
