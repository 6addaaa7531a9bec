"""A command as it was put together on this machine, and as it must read in a sandbox that is unlike it."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bernstein.sandboxes.bridge_config import INSIDE, SandboxBridgeConfig
from bernstein.sandboxes.contract import Command, Mount

_PYTHON = "python3"
_SEARCH_PATHS = ("PATH", "PYTHONPATH")
_ABOUT_THIS_MACHINE = ("PYENV_VERSION", "HOSTNAME", "OLDPWD", "PWD", "_")


class Renaming:
    """Replaces the paths of folders, wherever they stand in a text."""

    def __init__(self, pairs: Mapping[str, str]) -> None:
        self._pairs, self._names = pairs, list(map(os.fsencode, pairs))
        choices = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))
        self._pattern = re.compile(f"(?:{choices})(?![\\w-])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._pairs[found[0]], text)

    def in_bytes(self, data: bytes) -> bytes:
        return os.fsencode(self(os.fsdecode(data))) if any(it in data for it in self._names) else data


def command_of(config: SandboxBridgeConfig, folder: Path, environment: Mapping[str, str]) -> Command:
    variables = {name.removeprefix(INSIDE): it for name, it in environment.items() if name.startswith(INSIDE)}
    stdin = (folder / config.stdin).read_bytes().decode() if config.stdin else ""
    return Command(config.argv, config.places["work"], variables, stdin, config.merge_output)


def nameless_files(config: SandboxBridgeConfig) -> dict[str, bytes]:
    folder = Path(config.places["scratch"])
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def for_an_image(command: Command, config: SandboxBridgeConfig, mounts: Sequence[Mount]) -> Command:
    """Paths of this machine mean nothing there, and our bundled programs need the image's Python."""
    there = [*config.places.values(), *(mount.path for mount in mounts if not mount.source)]

    def is_there(path: str) -> bool:
        return any(Path(path).is_relative_to(folder) for folder in there)

    variables = {}
    for name, value in command.environment.items():
        if name in _SEARCH_PATHS:
            if kept := list(filter(is_there, value.split(os.pathsep))):
                variables[name] = os.pathsep.join(kept)
        elif name == "HOME":
            variables |= {name: value} if mounts else {}
        elif name == "BERNSTEIN_COMMAND":
            variables[name] = value if is_there(value) else "bernstein"
        elif name not in _ABOUT_THIS_MACHINE and (is_there(value) or not _is_local_path(value)):
            variables[name] = value
    if is_there(sys.executable):
        return replace(command, environment=variables)
    for name, data in nameless_files(config).items():
        if name != "prompt":
            Path(config.places["scratch"], name).write_bytes(
                data.replace(os.fsencode(sys.executable), _PYTHON.encode())
            )
    argv = [word.replace(sys.executable, _PYTHON) for word in command.argv]
    variables = {name: value.replace(sys.executable, _PYTHON) for name, value in variables.items()}
    return replace(command, argv=argv, environment=variables)


def renamed(command: Command, rename: Callable[[str], str]) -> Command:
    variables = {name: rename(value) for name, value in command.environment.items()}
    argv = list(map(rename, command.argv))
    return Command(argv, rename(command.cwd), variables, rename(command.stdin), command.merge_output)


def _is_local_path(value: str) -> bool:
    return len(value) > 1 and os.path.isabs(value) and os.path.exists(value)
