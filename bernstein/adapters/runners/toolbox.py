"""The tools that we give a bare model. Each works on the current directory, which is the worktree."""

import inspect
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from bernstein.adapters.parsing.fields import decode
from bernstein.adapters.parsing.tools import tool_call, tool_result
from bernstein.adapters.runners.wire import emit

INSTRUCTIONS = (
    "You are a software engineer working alone in a git repository. Use the tools to look at it and, where "
    "they allow, to change it. Paths are relative to its root. When you are done, answer without a tool call."
)
MAX_TURNS = 200
_OUTPUT_LIMIT = 30_000
_COMMAND_SECONDS = 540


def list_files() -> str:
    """Lists the files of the repository."""
    return _run("git", "ls-files", "--cached", "--others", "--exclude-standard")


def search(pattern: str) -> str:
    """Finds the lines in the repository that match an extended regular expression."""
    return _run("git", "grep", "--untracked", "-InE", "-e", pattern)


def read_file(path: str, first_line: int = 1) -> str:
    """Reads a text file, from a line onwards. A long file is cut short."""
    lines = _inside(path).read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
    text = "".join(lines[max(0, first_line - 1) :])
    if len(text) <= _OUTPUT_LIMIT:
        return text
    return f"{text[:_OUTPUT_LIMIT]}\n[Cut in line {first_line + text.count(chr(10), 0, _OUTPUT_LIMIT)}.]"


def write_file(path: str, content: str) -> str:
    """Creates a file, or replaces all of one."""
    file, data = _inside(path), content.encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return f"Wrote {path}."


def edit_file(path: str, old: str, new: str) -> str:
    """Replaces text that occurs exactly once in a file."""
    content = _inside(path).read_bytes().decode()
    if (count := content.count(old)) != 1:
        raise ValueError(f"That text occurs {count} times in {path}.")
    return write_file(path, content.replace(old, new))


def shell(command: str) -> str:
    """Runs a shell command."""
    return _run("sh", "-c", command)


class Toolbox:
    def __init__(self, *, read_only: bool, guard: Path | None = None) -> None:
        """`guard` is the signal folder, if the run must be asked before each call."""
        self._guard = guard
        tools: list[Callable[..., str]] = [list_files, search, read_file]
        if not read_only:
            tools += [write_file, edit_file, shell]
        self._tools = {tool.__name__: tool for tool in tools}

    def schemas(self) -> list[tuple[str, str, dict[str, object]]]:
        """Each tool's name, description and parameters."""
        return [(name, tool.__doc__ or "", _parameters(tool)) for name, tool in self._tools.items()]

    def call(self, name: str, arguments: str) -> str:
        """A mistake of the model's is an answer to it, so that it can try again."""
        values = decode(arguments)
        emit(tool_call(name, values))
        given = values.value if isinstance(values.value, dict) else {}
        if self._guard and (refusal := _refusal(self._guard, name, given)):
            emit(tool_result(refusal, ran=False))
            return refusal
        try:
            if name not in self._tools:
                raise ValueError(f"There is no tool named {name}.")
            output = self._tools[name](**given)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            output = f"Error: {error}"
        emit(tool_result(output))
        return output


def _refusal(folder: Path, name: str, arguments: dict[str, object]) -> str | None:
    from bernstein.adapters.hook_program import ask

    return ask(str(folder), name, arguments)


def _parameters(tool: Callable[..., str]) -> dict[str, object]:
    parameters = inspect.signature(tool).parameters.values()
    return {
        "type": "object",
        "properties": {p.name: {"type": "integer" if p.annotation is int else "string"} for p in parameters},
        "required": [p.name for p in parameters if p.default is p.empty],
    }


def _inside(path: str) -> Path:
    root, file = Path.cwd().resolve(), Path(os.path.realpath(path))
    if not file.is_relative_to(root) or ".git" in file.relative_to(root).parts:
        raise ValueError(f"{path} is not one of the repository's files.")
    return file


def _run(*argv: str) -> str:
    """Output goes to a file, because a command's background child would hold a pipe open."""
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            ending = f"[Exit code {code}.]" if (code := process.wait(_COMMAND_SECONDS)) else ""
        except psutil.TimeoutExpired:
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            ending = f"[Stopped after {_COMMAND_SECONDS} seconds.]"
        skipped = output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_LIMIT))
        start = f"[{skipped} bytes left out.]\n" if skipped else ""
        return start + output.read(_OUTPUT_LIMIT).decode(errors="replace") + ending
