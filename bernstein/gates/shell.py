"""Reads what a shell command runs, as far as that can be told without running it."""

import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bernstein.gates.files import belongs_to_tests
from bernstein.shell_syntax import UNKNOWN, parse, text_of, words_of

if TYPE_CHECKING:
    from tree_sitter import Node

Which = Callable[[str], str | None]

_BUILT_IN = (
    r"[.:\[]|\[\[|alias|break|command|continue|declare|eval|exec|exit|export|false|getopts|hash|kill|let|local|popd"
    r"|printf|pushd|pwd|read|readonly|return|shift|shopt|source|test|time|times|trap|type|ulimit|umask|unset|wait"
)
_INTERPRETER = r"(?:ba|da|z|k)?sh|python[\d.]*|node|ruby|perl|php|tsx|ts-node|source|\."
_TEST_RUNNER = (
    r"(?:\S*/)?(?:python[\d.]* (?:-\w+ )*-\w*m )?(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats"
    r"|node --test|(?:go|cargo|dotnet|mix|deno|swift|make|just|mvnw?|gradlew?|npm|pnpm|yarn|bun) (?:run )?test)\b"
)
_ASSIGNMENT = r"[A-Za-z_]\w*="
_PREPARES = ("cd", "export", "set", "source", ".", "unset")
_SIMPLE = ("command", "declaration_command", "unset_command", "test_command")
_ALWAYS_RUN = ("program", "list", "pipeline", "redirected_statement")
_OWN_FOLDER = ("subshell", "command_substitution", "process_substitution")


@dataclass(frozen=True)
class SimpleCommand:
    """One simple command."""

    words: tuple[str, ...]
    folder: str
    """Where earlier `cd`s have led, from the repository's root."""
    is_certain: bool
    """It runs unless an earlier step has failed, with the usual PATH, and its failure is not passed over."""
    is_last: bool
    """Words that were added to the command would be its arguments."""

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    def resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))


def steps(command: str) -> list[SimpleCommand]:
    found: list[SimpleCommand] = []
    root, end = parse(command), len(command.rstrip().encode(errors="replace"))
    sets_path = False

    def walk(node: "Node", folder: str, is_certain: bool) -> str:
        """Returns the folder that the shell is in afterwards."""
        nonlocal sets_path
        sets_path |= node.type == "variable_assignment" and text_of(node).startswith("PATH=")
        here = folder
        for child in node.named_children:
            is_passed_over = child.next_sibling is not None and child.next_sibling.type in ("||", "&")
            here = walk(child, here, is_certain and node.type in _ALWAYS_RUN and not is_passed_over)
        if node.type in _SIMPLE and (words := _words(node)):
            ends = node.parent if node.parent and node.parent.type == "redirected_statement" else node
            found.append(SimpleCommand(words, here, is_certain and not sets_path, ends.end_byte >= end))
            if words[0] == "cd" and len(words) > 1:
                return found[-1].resolve(words[-1])
        return folder if node.type in _OWN_FOLDER else here

    try:
        walk(root, ".", not root.has_error)
    except RecursionError:
        return []
    return found


def _words(command: "Node") -> tuple[str, ...]:
    """One that depends on a variable is kept as it was written, without its quotes."""
    words: list[str] = []
    for part in command.children:
        if not part.type.endswith("redirect") and (words or part.type != "variable_assignment"):
            known = words_of(part, {})
            words += [re.sub("[\"']", "", text_of(part))] if UNKNOWN in "".join(known) else known
    return tuple(words)


def working_steps(command: str) -> list[SimpleCommand]:
    """The steps that do more than prepare the shell."""
    return [step for step in steps(command) if step.program not in _PREPARES]


def unwrapped(words: tuple[str, ...]) -> tuple[str, ...]:
    """The command behind `env`, `timeout 60`, `uv run` and the like."""
    while words:
        if words[0] in ("uv", "poetry", "pdm", "pipenv", "hatch") and words[1:2] == ("run",):
            words = words[2:]
        elif re.fullmatch(rf"env|exec|time|timeout|nice|npx|-.*|[\d.]+[smh]|\d+|{_ASSIGNMENT}.*", words[0]):
            words = words[1:]
        else:
            break
    return words


def scripts(command: str) -> set[str]:
    """The paths that a command runs as a program or hands to an interpreter."""
    found = set()
    for step in steps(command):
        program, *arguments = unwrapped(step.words) or ("",)
        if "/" in program:
            found.add(step.resolve(program))
        if not re.fullmatch(_INTERPRETER, posixpath.basename(program)):
            continue
        for before, argument in zip(["", *arguments], arguments, strict=False):
            if argument.startswith("-") or before in ("-o", "-eo", "-euo", "-W", "-X", "--import", "-r"):
                continue
            if program.endswith("sh") and re.fullmatch(r"-\w*c", before):
                found |= {step.resolve(path) for path in scripts(argument)}
            elif before == "-m":
                found.add(step.resolve(argument.replace(".", "/") + ".py"))
            elif before not in ("-c", "--test"):
                found.add(step.resolve(argument))
            break
    return found


def missing_program(command: str, which: Which, tracked: Collection[str]) -> str | None:
    """The program that this command surely cannot find. In doubt, None."""
    for position, step in enumerate(steps(command)):
        program = step.program
        if not step.is_certain or re.search(r"[$`*?~{]", program):
            return None
        if program in ("cd", "echo", "set", "true"):
            continue
        if re.fullmatch(_BUILT_IN, program):
            return None
        if "/" not in program:
            return None if which(program) else program
        if posixpath.isabs(program):
            return None if which(program) else program
        # An ignored folder, such as `.venv`, may be linked or built in the worktree.
        path = step.resolve(program)
        folder = posixpath.dirname(path)
        in_tracked_folder = not folder or any(posixpath.dirname(other) == folder for other in tracked)
        return program if position == 0 and in_tracked_folder and path not in tracked else None
    return None


def _named_tests(command: str) -> set[str]:
    """The files and folders of tests among its words. A word with a space in it is code or text."""
    words = ((step, word.partition("::")[0]) for step in steps(command) for word in step.words[1:])
    paths = (step.resolve(word) for step, word in words if re.fullmatch(r"[\w./][\w./@-]*", word))
    return {path for path in paths if belongs_to_tests(path)}


def needs_missing_tests(command: str, tracked: Collection[str]) -> bool:
    """Whether it runs tests that are not there, and so would be the author's to write."""
    named = _named_tests(command) | set(filter(belongs_to_tests, scripts(command)))
    return any(it not in tracked and not any(path.startswith(f"{it}/") for path in tracked) for it in named)


def runs_own_tests(command: str, untouched: Collection[str]) -> bool:
    """Whether it may run tests that a task writes: any but the files that it names and no task touches."""
    runs = (" ".join(unwrapped(step.words)[:4]) for step in steps(command))
    if any(re.match(_TEST_RUNNER, it) for it in runs):
        return not (named := _named_tests(command)) or not all(it in untouched for it in named)
    return any(belongs_to_tests(it) and it not in untouched for it in scripts(command))
