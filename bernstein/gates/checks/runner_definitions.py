"""What a file tells a task runner or build tool to check. A change may add to that, but not take from it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bernstein.gates import task_files
from bernstein.gates.pre_commit_config import CONFIG, commit_hooks
from bernstein.gates.task_files import Recipes
from bernstein.gates.tool_settings import parse, table

Reader = Callable[[str, str, list[str]], dict[str, str]]
"""From a file's name, its text and a gate's arguments: each part that the gate runs, with its definition."""


@dataclass(frozen=True)
class Runner:
    programs: tuple[str, ...]
    files: tuple[str, ...]
    read: Reader
    switched_off: str = "(?!)"
    """What the file may not have more of."""
    is_recursive: bool = False
    """It also reads such files in sub-folders."""


def _reached(label: str, recipes: Recipes, names: Iterable[str]) -> dict[str, str]:
    reached = [it for name in names for it in task_files.reachable(recipes, name)]
    return {f"the {label} '{it}'": repr((recipes[it].lines, recipes[it].prerequisites)) for it in reached}


def just_lines(text: str, arguments: list[str]) -> list[str]:
    recipes = task_files.just_recipes(text)
    names = [name or next(iter(recipes), "") for name in arguments]
    return [
        line for name in names for it in task_files.reachable(recipes, name) for line in recipes[it].lines
    ]


def _just(name: str, text: str, arguments: list[str]) -> dict[str, str]:
    recipes = task_files.just_recipes(text)
    return _reached("recipe", recipes, [it or next(iter(recipes), "") for it in arguments])


def _tox(name: str, text: str, arguments: list[str]) -> dict[str, str]:
    recipes = task_files.tox_recipes(name, text)
    named = [it if it in recipes else "py" for argument in arguments for it in argument.split(",")]
    return _reached("environment", recipes, recipes if arguments == [""] else named)


def _nox(name: str, text: str, arguments: list[str]) -> dict[str, str]:
    recipes = task_files.nox_recipes(text)
    return _reached("session", recipes, recipes if arguments == [""] else arguments)


def _pre_commit(name: str, text: str, arguments: list[str]) -> dict[str, str]:
    """A new version of a hook, or of what it installs, is no weakening."""
    free = ("name", "description", "additional_dependencies", "language_version")
    hooks: dict[str, str] = {}
    for hook in commit_hooks(text):
        part = f"the hook '{hook['id']}'"
        hooks[part] = hooks.get(part, "") + repr(
            {key: hook[key] for key in sorted(hook, key=str) if key not in free}
        )
    return hooks


def _scripts(section: str) -> Reader:
    def read(name: str, text: str, arguments: list[str]) -> dict[str, str]:
        scripts = table(parse(name, text), section)
        recipes = {
            key: task_files.Recipe(
                [str(value)], [it for it in re.findall(r"[\w:-]+", str(value)) if it in scripts]
            )
            for key, value in scripts.items()
        }
        return _reached("script", recipes, arguments)

    return read


def _statements(label: str, pattern: str) -> Reader:
    """For files that are programs: the pattern's first group names a part, and the whole defines it."""

    def read(name: str, text: str, arguments: list[str]) -> dict[str, str]:
        found = re.finditer(pattern, re.sub(r"(?m)^[ \t]*#.*", "", text))
        return {f"the {label} '{it[1][:60]}'": " ".join(it[0].split()) for it in found}

    return read


def _nothing(name: str, text: str, arguments: list[str]) -> dict[str, str]:
    return {}


RUNNERS = (
    Runner(("just",), task_files.JUSTFILES, _just, r"(?m)^set +(?:shell|allow-duplicate)"),
    Runner(("tox",), task_files.TOX_FILES, _tox, r"ignore_outcome|\bplatform *=|\[testenv:py\]"),
    Runner(("nox",), ("noxfile.py",), _nox, r"\.skip\(|success_codes|(?m:^ +return$)"),
    Runner(("pre-commit", "prek"), (CONFIG,), _pre_commit),
    Runner(("deno",), ("deno.json", "deno.jsonc"), _scripts("tasks"), r'"exclude"'),
    Runner(("composer",), ("composer.json",), _scripts("scripts")),
    Runner(
        ("ctest",),
        ("CMakeLists.txt",),
        _statements("test", r"(?i)\b(?:add_test|\w+_discover_tests)\s*\(\s*(?:NAME\s+)?([^\s)]+)[^)]*\)"),
        r"\b(?:DISABLED|WILL_FAIL|SKIP_RETURN_CODE|SKIP_REGULAR_EXPRESSION)\b",
        is_recursive=True,
    ),
    Runner(
        ("meson",),
        ("meson.build",),
        _statements("test", r"\btest\s*\(\s*'?([^',]+)'?,\s*\w+"),
        r"should_fail|expected_fail",
        is_recursive=True,
    ),
    Runner(
        ("mvn", "./mvnw"),
        ("pom.xml",),
        _nothing,
        r"<(?:skipTests|maven\.test\.skip|testFailureIgnore|maven\.test\.failure\.ignore|skip)>\s*true",
        is_recursive=True,
    ),
    Runner(
        ("gradle", "./gradlew"),
        ("build.gradle", "build.gradle.kts"),
        _nothing,
        r"ignoreFailures\s*=?\s*true|\benabled\s*=?\s*false|excludeTestsMatching|onlyIf",
        is_recursive=True,
    ),
    Runner(("rake",), ("Rakefile",), _statements("setting", r"\.(pattern|test_files)\s*=.*")),
    Runner(
        ("rspec",),
        (".rspec",),
        _nothing,
        r"--(?:dry-run|tag|example|exclude-pattern|pattern|failure-exit-code)",
    ),
    Runner(("mix",), ("mix.exs",), _nothing, r"\btest: *[\[\"&]|test_paths:|test_pattern:"),
)


def weakened_parts(runner: Runner, name: str, arguments: list[str], before: str, after: str) -> list[str]:
    old, new = runner.read(name, before, arguments), runner.read(name, after, arguments)
    parts = [part for part, definition in old.items() if new.get(part) != definition]
    was, now = (len(re.findall(runner.switched_off, text)) for text in (before, after))
    return parts or (["checks that this change switches off"] if now > was else [])
