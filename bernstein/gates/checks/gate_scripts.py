"""Changes to what a gate's command runs: a script, a package script, a make rule or another runner's definition."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.checks.runner_definitions import RUNNERS, just_lines, weakened_parts
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import decode, holds_tests
from bernstein.gates.pre_commit_config import CONFIG, commit_hooks
from bernstein.gates.shell import scripts, steps, unwrapped
from bernstein.gates.task_files import JUSTFILES, MAKEFILES, make_includes
from bernstein.gates.tool_settings import parse, table

_MAKES = ("make", "gmake")
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all")
_CHECKER = r"(?:^|[/_.-])(?:check|tests?|verify|lint)[/_.-]"
_IGNORES_ERRORS = (
    r"(?m)^(?:\.IGNORE\b|\.ONESHELL\b|(?:override +|export +)?(?:MAKEFLAGS|SHELL|\.SHELLFLAGS)\b)"
)
_C_FILE = r"\w[\w./-]*\.(?:[cho]|cc|cpp|hpp)"
_scripts = lru_cache(maxsize=256)(scripts)


def _targets(command: str, programs: tuple[str, ...], folder: str | None = ".") -> Iterator[str]:
    """What the command asks of those programs in that folder, or in any. An empty name stands for the default."""
    for step in steps(command):
        program, *arguments = unwrapped(step.words) or ("",)
        if program in ("bundle", "python", "python3") and arguments[:1] in (["exec"], ["-m"]):
            program, *arguments = arguments[1:] or [""]
        if program in programs and folder in (step.folder, None):
            yield from [word for word in arguments if not re.match(r"-|\d+$|\w+=", word)] or [""]


def _scripts_in(package: str) -> dict[str, str]:
    return {name: str(script) for name, script in table(parse("package.json", package), "scripts").items()}


def _used_scripts(commands: Sequence[str], folder: str, package: str) -> dict[str, str]:
    defined = _scripts_in(package)
    pending = [name for command in commands for name in _targets(command, _MANAGERS, folder)]
    used: dict[str, str] = {}
    while pending:
        asked = pending.pop()
        for name in (f"pre{asked}", asked, f"post{asked}"):
            if name in defined and name not in used:
                used[name] = defined[name]
                pending += _targets(used[name], _MANAGERS)
    return used


def _changed_package_scripts(commands: Sequence[str], folder: str, before: str, after: str) -> list[str]:
    new = _scripts_in(after)
    return [
        f"the script '{name}'"
        for name, script in _used_scripts(commands, folder, before).items()
        if "no test specified" not in script and not _only_adds_steps(script, new.get(name, ""))
    ]


def _only_adds_steps(old: str, new: str) -> bool:
    kept = {part.strip() for part in old.split("&&")} <= {part.strip() for part in new.split("&&")}
    return old == new or (kept and not re.search(r"[|;#]|\bexit\b", new))


def _rules(makefile: str) -> dict[str, list[str]]:
    """The lines of each rule and variable."""
    rules: dict[str, list[str]] = {}
    names: list[str] = []
    for line in makefile.replace("\\\n", " ").splitlines():
        if head := re.match(r"([\w./% -]+)(?:[:?+]?=|:)", line):
            names = head[1].split()
        elif not line.startswith("\t"):
            continue
        for name in names:
            rules.setdefault(name, []).append(line.strip())
            if not name.startswith(".") and not re.match(r"\t|[^=:]*:?=", line):
                rules.setdefault("", [name])
    return rules


def _used_rules(commands: Sequence[str], folder: str, makefile: str) -> dict[str, list[str]]:
    old = _rules(makefile)
    pending = [name for command in commands for name in _targets(command, _MAKES, folder)]
    used = set()
    while pending:
        if (name := pending.pop()) in old and name not in used:
            used.add(name)
            text = "\n".join(old[name])
            pending += re.findall(r"\$[({](\w+)", text) + re.findall(r"\$[({]MAKE[)}] +([\w-]+)", text)
            pending += old[name][0].rpartition(":")[2].split()
    return {name: old[name] for name in sorted(used)}


async def _text(tree: Tree, folder: str, name: str) -> str:
    return decode(await tree.read(posixpath.normpath(f"{folder}/{name}")))


async def _first_text(tree: Tree, folder: str, names: Sequence[str]) -> str:
    """The file that the runner would read, so that a new one which hides the old one counts as a change."""
    for name in names:
        if text := await _text(tree, folder, name):
            return text
    return ""


async def _makefile(tree: Tree, folder: str) -> str:
    text = await _first_text(tree, folder, MAKEFILES)
    paths = [path for path in make_includes(text) if not re.search(r"[$*]|^/|\.\.", path)]
    return "\n".join([text, *[await _text(tree, folder, path) for path in paths]])


async def _changed_make_rules(commands: Sequence[str], folder: str, candidate: Candidate) -> list[str]:
    before, after = await _makefile(candidate.base, folder), await _makefile(candidate.tree, folder)
    old, new = _used_rules(commands, folder, before), _rules(after)
    # A longer list of sources is how a C project gains a file.
    changed = [name for name, lines in old.items() if not _only_adds_files(lines, new.get(name, []))]
    if old and len(re.findall(_IGNORES_ERRORS, after)) > len(re.findall(_IGNORES_ERRORS, before)):
        changed = changed or list(old)[:1]
    return [f"the rule '{name or 'default'}'" for name in changed]


def _only_adds_files(old: list[str], new: list[str]) -> bool:
    before, after = (" \n ".join(lines).split(" ") for lines in (old, new))
    kept = [word for word in after if word in before or not re.fullmatch(_C_FILE, word)]
    return list(filter(None, kept)) == list(filter(None, before))


async def _changed_parts(commands: Sequence[str], path: str, is_new: bool, candidate: Candidate) -> list[str]:
    """The parts of this file that a gate runs and that the change alters."""
    folder, name = posixpath.dirname(path) or ".", posixpath.basename(path)
    parts = []
    if name == "package.json" and not is_new:
        before, after = await _text(candidate.base, ".", path), await _text(candidate.tree, ".", path)
        parts += _changed_package_scripts(commands, folder, before, after)
    elif name in MAKEFILES or name.endswith(".mk"):
        for home in dict.fromkeys((folder, "." if name.endswith(".mk") else folder)):
            parts += await _changed_make_rules(commands, home, candidate)
    for runner in RUNNERS:
        if name in runner.files:
            where = None if runner.is_recursive else folder
            if arguments := [it for command in commands for it in _targets(command, runner.programs, where)]:
                before, after = await _text(candidate.base, ".", path), await _text(candidate.tree, ".", path)
                parts += weakened_parts(runner, name, arguments, before, after)
    return parts


async def _run_indirectly(commands: Sequence[str], base: Tree) -> set[str]:
    """The paths that the commands run by way of a package script, a make rule or a just recipe."""
    found: set[str] = set()
    folders = {
        step.folder
        for command in commands
        for step in steps(command)
        if not {*step.words}.isdisjoint((*_MAKES, *_MANAGERS, "just"))
    }
    for folder in sorted(folders):
        package = await _text(base, folder, "package.json")
        lines = list(_used_scripts(commands, folder, package).values())
        for rule in _used_rules(commands, folder, await _makefile(base, folder)).values():
            lines += rule[1:]
        recipes = [name for command in commands for name in _targets(command, ("just",), folder)]
        lines += just_lines(await _first_text(base, folder, JUSTFILES), recipes)
        lines = [line.lstrip("@+-") for line in lines]
        found |= {posixpath.normpath(f"{folder}/{path}") for line in lines for path in _scripts(line)}
    if any(re.search(r"\b(?:pre-commit|prek) run", command) for command in commands):
        hooks = commit_hooks(await _text(base, ".", CONFIG))
        found |= {path for hook in hooks for path in _scripts(str(hook.get("entry", "")))}
    return found


def _drops_assertions(change: FileChange) -> bool:
    removed = sum("assert" in line for line in change.removed)
    return change.status != "modified" or removed > sum("assert" in text for _, text in change.added)


async def changed_scripts(
    gate_commands: Sequence[str], signal_commands: Sequence[str], candidate: Candidate
) -> list[Objection]:
    commands = [*gate_commands, *signal_commands]
    named = {path for command in gate_commands for path in _scripts(command)}
    # A signal or a package script often runs the very program that the task is to change.
    others = {path for command in signal_commands for path in _scripts(command)}
    if any(it.status != "added" and re.search(_CHECKER, it.old_path or it.path) for it in candidate.diff):
        others |= await _run_indirectly(commands, candidate.base)
    named |= {path for path in others if re.search(_CHECKER, path)}
    objections = []
    for change in candidate.diff:
        path, is_new = change.old_path or change.path, change.status == "added"
        # A file of tests that is run directly may gain tests like any other.
        if not is_new and path in named and (not holds_tests(path) or _drops_assertions(change)):
            objections.append(
                Objection(path, "a gate runs this script, and the change alters it", whole_change(change))
            )
        elif commands and (parts := await _changed_parts(commands, path, is_new, candidate)):
            message = f"a gate runs {' and '.join(parts)}, which the change alters"
            objections.append(Objection(path, message, whole_change(change)))
    return objections
