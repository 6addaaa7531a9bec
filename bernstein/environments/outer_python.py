"""A Python outside the checkout, and a virtualenv that sees its packages but never writes to them."""

import json
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from bernstein.environments.contract import Shell
from bernstein.environments.copies import Relocation, split_script
from bernstein.environments.files import content, text
from bernstein.environments.virtualenvs import copy_script, distributions, editable_source, site_folders

_MARK = "python is "
_QUESTION = f"""import sys; sys.path[:] = filter(None, sys.path)
import json, os, site
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
sites = [path for path in sys.path if path in user + site.getsitepackages()]
programs = [os.path.dirname(sys.executable)] + [os.path.join(site.getuserbase(), "bin") for _ in user]
print({_MARK!r} + json.dumps([sys.executable, sys.version, sites, programs]))"""


@dataclass(frozen=True)
class OuterPython:
    executable: str
    version: str
    sites: list[Path]
    programs: list[Path]

    @classmethod
    async def ask(cls, shell: Shell, folder: str, program: str) -> "OuterPython | None":
        """In the project's folder, since a version manager chooses by the files there."""
        command = f"cd {shlex.quote(f'./{folder}')} && {shlex.join([program, '-B', '-c', _QUESTION])}"
        code, output = await shell(command, "")
        if code != 0 or _MARK not in output:
            return None
        executable, version, sites, programs = json.loads(output.rpartition(_MARK)[2].splitlines()[0])
        return cls(executable, version, list(map(Path, sites)), list(map(Path, programs)))

    def lend(self, virtualenv: Path, moves: dict[str, str], first: list[Path]) -> None:
        """Python reads no `.pth` file in a folder that is only on its path, so mended copies stand in."""
        own = site_folders(virtualenv)[0]
        unmoved = {str(site): str(site) for site in self.sites}  # A conda prefix may lie in the checkout.
        relocation = Relocation(moves | unmoved)
        (own / "00-outer-packages.pth").write_text("".join(f"{path}\n" for path in (*first, *self.sites)))
        for site in reversed(self.sites):
            for file in site.glob("*.pth"):
                lines = [
                    line if line.startswith(("#", "import ", "import\t")) else os.path.normpath(site / line)
                    for line in text(file).splitlines()
                    if line.strip()
                ]
                (own / file.name).write_bytes(relocation.text(os.fsencode("\n".join([*lines, ""]))))
            for file in site.glob("_*.py"):
                if (mended := relocation.text(data := content(file) or b"")) != data:
                    (own / file.name).write_bytes(mended)
        for metadata in distributions(self.sites).values():
            source = editable_source(metadata)
            if source and relocation.path(source) != source and metadata.is_dir():
                shutil.copytree(metadata, own / metadata.name)
                relocation.mend(metadata, own / metadata.name)
        self._lend_scripts(virtualenv)

    def _lend_scripts(self, virtualenv: Path) -> None:
        python = os.path.realpath(self.executable)
        for folder in self.programs:
            if folder in (Path("/usr/bin"), Path("/bin")):  # The system's own tools keep their own Python.
                programs = [*folder.glob("py*"), *folder.glob("flake8"), *folder.glob("mypy*")]
                programs += Path("/usr/local/bin").glob("*")
            else:
                programs = list(folder.glob("*"))
            for program in programs:
                parts = split_script(_head(program))
                # A tool of pipx has the same Python, by way of a virtualenv of its own.
                ours = parts and Path(parts[0]).parent == Path(self.executable).parent
                if parts and ours and os.path.realpath(parts[0]) == python:
                    copy_script(program, virtualenv)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError:
        return b""
