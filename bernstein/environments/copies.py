"""Copies installed files to another place, and mends the paths in them."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from anyio import to_thread

from bernstein.environments.contract import SetupFailed
from bernstein.environments.files import content
from bernstein.process.command import run
from bernstein.text import one_line

_CLONING = {"linux": ("-a", "--no-preserve=links,ownership", "--reflink=auto"), "darwin": ("-RPpc",)}
_PLAIN = ("-RPp",)
_LARGEST_SCRIPT = 1 << 20
_LONGEST_SHEBANG = 127
# The second form is what installers write for a path that is too long or has a space.
_PYTHON_SHEBANG = re.compile(
    rb"#!(?P<plain>/[^\n]*/(?:python|pypy)[\d.]*t?)(?P<options> -\w+)?\n"
    rb"|#!/bin/sh\n'''exec' (?P<quoted>[^\n]+) \"\$0\" \"\$@\"\n' '''\n"
)


async def copy(source: Path, target: Path) -> None:
    """With reflinks where the disk has them, and never hard links. `target` must not exist."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for options in (_CLONING.get(sys.platform, _PLAIN), _PLAIN):
        argv = [shutil.which("cp", path=os.defpath) or "cp", *options, "--", str(source), str(target)]
        done = await run(argv, cwd=target.parent, env={}, timeout=float("inf"))
        if done.code == 0:
            return
        if os.path.lexists(target):  # So it was not the options that it refused.
            break
    cause = one_line(os.fsdecode(done.stderr).partition("\n")[0])
    raise SetupFailed(f"Could not copy {source}: {cause}. Mend that, or set worktree_setup.install to false.")


async def copy_relocated(source: Path, target: Path, relocation: "Relocation") -> None:
    await copy(source, target)
    await to_thread.run_sync(relocation.mend, source, target)


def script(python: str, body: bytes, options: bytes = b"") -> bytes:
    if len(python) < _LONGEST_SHEBANG - 8 and not re.search(r"\s", python):
        return b"#!%s%s\n%s" % (os.fsencode(python), options, body)
    quoted = os.fsencode(shlex.quote(python))
    return b"#!/bin/sh\n'''exec' %s%s \"$0\" \"$@\"\n' '''\n%s" % (quoted, options, body)


def split_script(data: bytes) -> tuple[str, bytes, bytes] | None:
    """The interpreter, body and options of a Python script that an installer wrote."""
    if not (found := _PYTHON_SHEBANG.match(data)):
        return None
    python = found["plain"] or found["quoted"].strip(b"'\"")
    return os.fsdecode(python), data[found.end() :], found["options"] or b""


class Relocation:
    def __init__(self, moves: Mapping[str, str]) -> None:
        """`moves` gives the new place of each old folder. The longest match counts."""
        pairs = {f"file://{quote(old)}": f"file://{quote(new)}" for old, new in moves.items()} | dict(moves)
        self._moves = {os.fsencode(old): os.fsencode(new) for old, new in pairs.items()}
        olds = b"|".join(map(re.escape, sorted(self._moves, key=len, reverse=True)))
        self._pattern = re.compile(rb"(?<![\w.])(?:%s)(?=[/\s'\":;,)\\]|$)" % olds)

    def path(self, path: str) -> str:
        data = os.fsencode(path)
        found = self._pattern.match(data)
        if not found or data[found.end() :][:1] not in (b"", b"/"):
            return path
        return os.fsdecode(self._moves[found[0]] + data[found.end() :])

    def text(self, data: bytes) -> bytes:
        if (parts := split_script(data)) and (python := self.path(parts[0])) != parts[0]:
            return script(python, self.text(parts[1]), parts[2])
        return self._pattern.sub(lambda found: self._moves[found[0]], data)

    def mend(self, origin: Path, place: Path) -> None:
        """`place` is a copy of what was made at `origin`."""
        if place.is_symlink():
            self._mend_link(str(origin), str(place))
        elif not place.is_dir():
            self._mend_file(place)
        else:
            folders = [str(place)]
            while folders:
                folder = folders.pop()
                parent = os.path.basename(folder)
                for entry in list(os.scandir(folder)):
                    if entry.is_symlink():
                        self._mend_link(f"{origin}{entry.path.removeprefix(str(place))}", entry.path)
                    elif entry.is_dir():
                        if entry.name != "__pycache__":
                            folders.append(entry.path)
                    elif _holds_paths(parent, entry.name):
                        self._mend_file(Path(entry.path))

    def _mend_link(self, origin: str, link: str) -> None:
        target = os.readlink(link)
        meant = self.path(os.path.normpath(os.path.join(os.path.dirname(origin), target)))
        if meant != os.path.normpath(os.path.join(os.path.dirname(link), target)):
            os.unlink(link)
            os.symlink(meant, link)

    def _mend_file(self, path: Path) -> None:
        status = path.stat()
        data = content(path) if status.st_size < _LARGEST_SCRIPT and path.is_file() else None
        if data and b"\0" not in data and (mended := self.text(data)) != data:
            path.unlink()
            path.write_bytes(mended)
            path.chmod(status.st_mode)
            for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                bytecode.unlink()


def _holds_paths(parent: str, name: str) -> bool:
    if name.endswith((".pth", ".egg-link")):
        return True
    if parent == "site-packages":
        return name.startswith("_") and name.endswith(".py")
    if parent == "node_modules":
        return name.startswith(".")
    return parent in ("bin", ".bin") or name in ("direct_url.json", "pyvenv.cfg", "RECORD")
