"""Reads what a shell command runs, as far as that can be told without running it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass

from bernstein.gates.files import belongs_to_tests

Which = Callable[[str], str | None]

_BUILT_IN = (
    r"[.:!\[{}]|\[\[|alias|break|case|cd|command|continue|declare|do|done|echo|elif|else|esac|eval|exec|exit"
    r"|export|false|fi|for|function|getopts|hash|if|kill|let|local|popd|printf|pushd|pwd|read|readonly|return"
    r"|set|shift|shopt|source|test|then|time|times|trap|true|type|ulimit|umask|unset|until|wait|while"
)
_INTERPRETER = r"(?:ba|da|z|k)?sh|python[\d.]*|node|ruby|perl|php|tsx|ts-node|source|\."
_TEST_RUNNER = (
    r"(?:\S*/)?(?:python[\d.]* (?:-\w+ )*-\w*m )?(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats"
    r"|node --test|(?:go|cargo|dotnet|mix|deno|swift|make|just|mvnw?|gradlew?|npm|pnpm|yarn|bun) (?:run )?test)\b"
)
_ASSIGNMENT = r"[A-Za-z_]\w*="
_PREPARES = ("cd", "export", "set", "source", ".", "unset")


@dataclass(frozen=True)
class Step:
    """One simple command."""

    words: tuple[str, ...]
    folder: str
    """Where earlier `cd`s have led, from the repository's root."""
    then: str
    """The operator after it, if any."""
    sets_path: bool

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    def resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))


def steps(command: str) -> list[Step]:
    """Empty for a command that cannot be read."""
    command = re.sub(r"(?m)^[ \t]*#.*", "", command).replace("\\\n", " ")  # A comment may hold a lone quote.
    lexer = shlex.shlex(command.strip() + "\n", posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter(list(lexer))
    except ValueError:
        return []
    found: list[Step] = []
    words: list[str] = []
    folders, sets_path = ["."], False  # One folder for each open subshell.
    for token in tokens:
        if not token or token.strip(";&|()<>\n"):
            if not words and re.match(_ASSIGNMENT, token):
                sets_path |= token.startswith("PATH=")
            else:
                words.append(token)
        elif "<" in token or ">" in token:
            next(tokens, None)
            if words and words[-1] in ("1", "2"):
                words.pop()
        else:
            if words and not words[0].startswith("#"):
                found.append(Step(tuple(words), folders[-1], token.strip(), sets_path))
                if words[0] == "cd" and len(words) > 1:
                    folders[-1] = found[-1].resolve(words[-1])
            words = []
            for bracket in re.findall(r"[()]", token):
                folders = [*folders, folders[-1]] if bracket == "(" else folders[:-1] or folders
    return found


def working_steps(command: str) -> list[Step]:
    """The steps that do more than prepare the shell."""
    return [step for step in steps(command) if step.program not in _PREPARES]


def unwrapped(words: tuple[str, ...]) -> tuple[str, ...]:
    """The command behind `env`, `timeout 60`, `uv run` and the like."""
    while words:
        if words[0] in ("uv", "poetry", "pdm", "pipenv", "hatch") and words[1:2] == ("run",):
            words = words[2:]
        elif re.fullmatch(
            rf"env|exec|time|timeout|nice|npx|if|then|!|-.*|[\d.]+[smh]|\d+|{_ASSIGNMENT}.*", words[0]
        ):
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
        if step.sets_path or step.then not in ("", "&&", ";", "|") or re.search(r"[$`*?~{]", program):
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
