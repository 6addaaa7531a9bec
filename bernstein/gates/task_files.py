"""Reads what the targets of a Makefile, a justfile, tox's settings or a noxfile run."""

import ast
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from bernstein.gates.tool_settings import parse, table

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
JUSTFILES = ("justfile", "Justfile", "JUSTFILE", ".justfile")
TOX_FILES = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")


@dataclass
class Recipe:
    lines: list[str] = field(default_factory=list)
    """Shell commands. One that starts with `-` may fail, or may not be run at all."""
    prerequisites: list[str] = field(default_factory=list)
    has_own_setup: bool = False
    """It has variables that the same commands would lack if they were run directly."""
    packages: list[str] = field(default_factory=list)
    """Those that it installs by name."""
    needs_arguments: bool = False
    names_pythons: bool = False


Recipes = dict[str, Recipe]


def reachable(recipes: Recipes, name: str, up_to_date: Collection[str] = ()) -> list[str]:
    """The recipes that asking for this one runs."""
    found: list[str] = []
    pending = [name]
    while pending:
        if (next_name := pending.pop(0)) in recipes and next_name not in found:
            found.append(next_name)
            pending += [it for it in recipes[next_name].prerequisites if it not in up_to_date]
    return found


def _expander(reference: str, definitions: list[tuple[str, str]]) -> Callable[[str], str]:
    """A variable whose value is in doubt becomes `$NAME`."""
    values: dict[str, str] = {}
    for name, value in definitions:
        values[name] = f"${name}" if name in values else value

    def expand(text: str) -> str:
        for _ in range(5):
            text = re.sub(reference, lambda it: values.get(it[1], f"${it[1]}"), text[:4000])
        return text

    return expand


def _add_line(recipe: Recipe, line: str, runner: str, is_certain: bool) -> None:
    line = line.strip().lstrip("@+ ")
    if call := re.fullmatch(rf"{runner}(?: -s| --no-print-directory)*((?: \w[\w:-]*)+)", line):
        recipe.prerequisites += call[1].split()
    elif line and not line.startswith("#"):
        recipe.lines.append(line if is_certain else f"-{line}")


def _without_functions(line: str) -> str:
    """make works out `$(shell ...)` and the like before the shell sees the line."""
    kept = ""
    while call := re.search(r"(?<!\$)\$\((info |warning )?", line):
        depths = accumulate({"(": 1, ")": -1}.get(it, 0) for it in line[call.start() + 1 :])
        length = next((at for at, depth in enumerate(depths) if depth == 0), len(line))
        kept += line[: call.start()] + ("" if call[1] else "$VALUE")
        line = line[call.start() + length + 2 :]
    return kept + line


def make_includes(text: str) -> list[str]:
    return [path for paths in re.findall(r"(?m)^[-s]?include +(.*)", text) for path in paths.split()]


def make_recipes(text: str) -> Recipes:
    text = re.sub(r"(?ms)^define .*?^endef", "", re.sub(r"\\\r?\n", " ", text))
    assignment = r"(?:export +|override +)?(\w+)[ \t]*(?::{1,2}|[?+!])?=[ \t]*([^#\r\n]*)"
    definitions = [(name, value.strip()) for name, value in re.findall(f"(?m)^{assignment}", text)]
    expand = _expander(r"\$[({](\w+)[)}]", [("MAKE", "make"), *definitions])
    exports = bool(re.search(r"(?m)^export\b", text))
    is_plain = not re.search(r"(?m)^\.ONESHELL|^(?:export +)?PATH\b", text)
    recipes: Recipes = {}
    current: list[Recipe] = []
    conditions = 0
    for line in text.splitlines():
        if line.startswith("\t"):
            for recipe in current:
                _add_line(recipe, _without_functions(expand(line)), "make", is_plain and not conditions)
        elif re.match(r" *(?:ifn?(?:eq|def)|endif)\b", line):
            conditions += -1 if "endif" in line else 1
        elif re.match(assignment, line):
            current = []
        elif rule := re.match(r"([^\s:=#][^:=#]*)::?([^;#]*)(?:;(.*))?", _without_functions(expand(line))):
            current = [recipes.setdefault(name, Recipe(has_own_setup=exports)) for name in rule[1].split()]
            for recipe in current:
                if "=" in rule[2]:
                    recipe.has_own_setup = True
                else:
                    recipe.prerequisites += rule[2].split()
                    _add_line(recipe, rule[3] or "", "make", is_plain and not conditions)
    return recipes


def just_recipes(text: str) -> Recipes:
    text = re.sub(r"\\\r?\n", " ", text)
    definitions = re.findall(r"""(?m)^(?:export +)?([\w-]+) *:= *["']([^"'\n]*)["']\s*$""", text)
    expand = _expander(r"\{\{ *([\w-]+) *\}\}", definitions)
    exports = bool(re.search(r"(?m)^(?:export |set +(?:export|dotenv|working-directory))", text))
    is_plain = not re.search(r"(?m)^(?:export +PATH\b|set +shell|\[(?:script|windows|macos|linux))", text)
    recipes: Recipes = {}
    current, is_certain = None, True
    for line in text.splitlines():
        if line[:1] in (" ", "\t"):
            is_certain &= not line.strip().startswith("#!")
            if current:
                _add_line(current, expand(line), "just", is_certain)
        elif alias := re.match(r"alias +([\w-]+) *:= *([\w-]+)", line):
            recipes[alias[1]] = Recipe(prerequisites=[alias[2]])
        elif head := re.match(r"""@?([\w-]+)((?:"[^"]*"|'[^']*'|[^:#"'])*+):(?!=)([^#]*)""", line):
            current, is_certain = recipes.setdefault(head[1], Recipe(has_own_setup=exports)), is_plain
            parameters = re.sub(r""""[^"]*"|'[^']*'|\(.*\)""", "", head[2]).split()
            current.needs_arguments = any("=" not in it and it[0] != "*" for it in parameters)
            current.prerequisites += re.findall(r"[\w-]+", head[3])
        elif line.strip() and not line.startswith("#"):
            current = None
    return recipes


def _matter(variables: list[str]) -> bool:
    return any(not re.match(r"COVERAGE_|PIP_|PYTHON(?!PATH)|\w*COLOR", name) for name in variables)


def _names(requirements: list[str]) -> list[str]:
    """Without options, files, and those for only some interpreters."""
    found = (re.fullmatch(r"(\w[\w-]*)(?:[ \[<>=~!].*)?", it.strip()) for it in requirements)
    return [it[1] for it in found if it]


def _tox_commands(commands: Any) -> list[str]:
    if isinstance(commands, list):
        lists = [command for command in commands if isinstance(command, list)]
        return [" ".join(word for word in command if isinstance(word, str)) for command in lists]
    lines = str(commands or "").replace("\\\n", " ").splitlines()
    return [re.sub(r"\{env_?python\}", "python", line.strip()) for line in lines if line.strip()]


def tox_recipes(name: str, text: str) -> Recipes:
    """The environment that every interpreter shares is named `py`."""
    document = parse(name, text)
    if name.endswith(".toml"):
        tox = document if name == "tox.toml" else table(document, "tool", "tox")
        if "legacy_tox_ini" in tox:
            return tox_recipes("tox.ini", str(tox["legacy_tox_ini"]))
        sections = {"py": table(tox, "env_run_base")} | {
            it: table(tox, "env", it) for it in table(tox, "env")
        }
    else:
        named = {it.partition(":")[2] or "py": it for it in document if re.match(r"testenv(?::|$)", it)}
        sections = {environment: document[section] for environment, section in named.items()}
    recipes = {}
    for environment, settings in sections.items():
        if lines := _tox_commands(settings.get("commands")):
            deps = settings.get("deps") or ""
            packages = list(map(str, deps)) if isinstance(deps, list) else str(deps).splitlines()
            variables = re.findall(
                r"\b[A-Z][A-Z_\d]+(?=\W{0,2}[=:])", str(settings.get("setenv") or settings.get("set_env"))
            )
            has_setup = _matter(variables) or bool({"changedir", "change_dir"} & {*settings})
            recipes[environment] = Recipe(lines, has_own_setup=has_setup, packages=_names(packages))
    return recipes


def _words(call: ast.Call) -> list[str]:
    return [str(it.value) if isinstance(it, ast.Constant) else "$VALUE" for it in call.args]


def nox_recipes(text: str) -> Recipes:
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    recipes = {}
    for function in module.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        if not re.search(r"\bsession\b", decorators):
            continue
        recipe = Recipe(names_pythons=bool(re.search(r"\bpy(?:thon)?=(?!False)", decorators)))
        for call in ast.walk(function):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                if call.func.attr == "run":
                    recipe.lines.append(shlex.join(_words(call)))
                    given = " ".join(ast.unparse(it.value) for it in call.keywords if it.arg == "env")
                    recipe.has_own_setup |= _matter(re.findall(r"'(\w+)':", given))
                elif call.func.attr == "install":
                    recipe.packages += _names(_words(call))
        recipe.lines = recipe.lines or [function.name]  # Its work is done in a helper function.
        renamed = re.search(r"\bname='([^']+)'", decorators)
        recipes[renamed[1] if renamed else function.name] = recipe
    return recipes
