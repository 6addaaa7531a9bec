"""Reads what a shell command runs, as far as that can be told without running it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass

Which = Callable[[str], str | None]

_BUILT_IN = (
    r"[.:!\[{}]|\[\[|alias|break|case|cd|command|continue|declare|do|done|echo|elif|else|esac|eval|exec|exit"
    r"|export|false|fi|for|function|getopts|hash|if|kill|let|local|popd|printf|pushd|pwd|read|readonly|return"
    r"|set|shift|shopt|source|test|then|time|times|trap|true|type|ulimit|umask|unset|until|wait|while"
)
_INTERPRETER = r"(?:ba|da|z|k)?sh|python[\d.]*|node|ruby|perl|php|tsx|ts-node|source|\."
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
