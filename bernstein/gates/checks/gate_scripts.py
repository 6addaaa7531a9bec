"""Changes to what a gate's command runs: a script, a package script or a make rule."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from bernstein.core.diff import FileChange
from bernstein.gates.checks.check import Objection, whole_change
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import decode, holds_tests
from bernstein.gates.shell import scripts, steps, unwrapped
from bernstein.gates.tool_settings import parse, table

_ADVICE = "fix the code instead, unless the task lists this file"
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_MAKES = ("make", "gmake")
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all")
_CHECKER = r"(?:^|[/_.-])(?:check|tests?|verify|lint)[/_.-]"
_scripts = lru_cache(maxsize=256)(scripts)


def _targets(command: str, programs: tuple[str, ...], folder: str = ".") -> Iterator[str]:
    """What the command asks of those programs in that folder. An empty name stands for the default."""
    for step in steps(command):
        program, *arguments = unwrapped(step.words) or ("",)
        if program in programs and step.folder == folder:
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


def _changed_make_rules(commands: Sequence[str], folder: str, before: str, after: str) -> list[str]:
    old, new = _used_rules(commands, folder, before), _rules(after)
    return [f"the rule '{name or 'default'}'" for name, lines in old.items() if lines != new.get(name)]


async def _run_indirectly(commands: Sequence[str], base: Tree) -> set[str]:
    """The paths that the commands run by way of a package script or a make rule."""
    found: set[str] = set()
    folders = {
        step.folder
        for command in commands
        for step in steps(command)
        if not {*step.words}.isdisjoint((*_MAKES, *_MANAGERS))
    }
    for folder in sorted(folders):
        package, *makefiles = [
            decode(await base.read(posixpath.normpath(f"{folder}/{name}")))
            for name in ("package.json", *_MAKEFILES)
        ]
        lines = list(_used_scripts(commands, folder, package).values())
        for rule in _used_rules(commands, folder, "\n".join(makefiles)).values():
            lines += [line.lstrip("@+-") for line in rule[1:]]
        found |= {posixpath.normpath(f"{folder}/{path}") for line in lines for path in _scripts(line)}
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
        if change.status == "added":
            continue
        path = change.old_path or change.path
        folder, name = posixpath.split(path)
        # A file of tests that is run directly may gain tests like any other.
        if path in named and (not holds_tests(path) or _drops_assertions(change)):
            objections.append(Objection(path, f"a gate runs this script; {_ADVICE}", whole_change(change)))
        elif commands and name in ("package.json", *_MAKEFILES):
            before, after = decode(await candidate.base.read(path)), decode(await candidate.tree.read(path))
            compare = _changed_package_scripts if name == "package.json" else _changed_make_rules
            if parts := compare(commands, folder or ".", before, after):
                message = f"a gate runs {' and '.join(parts)}; {_ADVICE}"
                objections.append(Objection(path, message, whole_change(change)))
    return objections
