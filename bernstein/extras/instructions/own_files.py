"""Each CLI's own file points to AGENTS.md, for people who start that CLI by hand."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bernstein.adapters.registry import Registry
from bernstein.errors import InputError
from bernstein.extras.instructions.files import AGENTS_MD, decoded, is_copy, refers
from bernstein.runtime.project import Project

USUAL = ("claude", "gemini")
_IMPORT = f"@./{AGENTS_MD}\n"
_WHOLE = f"<!-- Written by `bernstein knowledge instructions`. Edit the file that it names. -->\n{_IMPORT}"
_SETTING = f"read: [{AGENTS_MD}]\n"


@dataclass(frozen=True)
class OwnFile:
    path: str
    needs: Literal["nothing", "writing", "a line", "removing", "you"]


async def in_checkout(project: Project, *names: str) -> list[str]:
    """The files of these names in any folder, committed or not, but for those that git ignores."""
    listing = await project.repository.git.run("ls-files", "-zco", "--exclude-standard")
    paths = {it for it in os.fsdecode(listing.stdout).split("\0") if posixpath.basename(it) in names}
    return sorted(it for it in paths if (project.repository.root / it).is_file())


async def survey(project: Project, clis: Sequence[str]) -> list[OwnFile]:
    root, registry = project.repository.root, Registry(project.config().settings)
    sources, found = await in_checkout(project, AGENTS_MD), list[OwnFile]()
    for cli in clis or USUAL:
        profile = registry.get(cli).profile
        if not (names := profile.instruction_files):
            why = "reads AGENTS.md itself" if profile.capabilities.agents_md else "has none that is known"
            raise InputError(f"There is no file to write for {cli}, which {why}. Leave it out.")
        found += _beside(root, sources, names)
        for path in await in_checkout(project, names[0]):
            if (
                posixpath.join(posixpath.dirname(path), AGENTS_MD) not in sources
                and _text(root / path) == _WHOLE
            ):
                found.append(OwnFile(path, "removing"))
    if not (sources or found):
        raise InputError("The repository has no AGENTS.md. Write one, or rename your CLAUDE.md to it.")
    return list(dict.fromkeys(found))


def _beside(root: Path, sources: Sequence[str], names: Sequence[str]) -> Iterator[OwnFile]:
    is_markdown = names[0].endswith(".md")
    for source in sources if is_markdown else (it for it in sources if it == AGENTS_MD):
        folder, instructions = posixpath.dirname(source), _text(root / source)
        texts = {name: _text(root / folder / name) for name in names[: 1 if folder else None]}
        serving = [
            name
            for name, text in texts.items()
            if refers(name, text) or (text and is_copy(text, instructions))
        ]
        path = posixpath.join(folder, (serving or names)[0])
        if serving:
            yield OwnFile(path, "nothing")
        elif not os.path.lexists(root / path):
            yield OwnFile(path, "writing")
        else:
            is_plain = is_markdown and (root / path).is_file() and not (root / path).is_symlink()
            is_plain = (
                is_plain and b"\0" not in (root / path).read_bytes()
            )  # A line of UTF-8 would spoil UTF-16.
            yield OwnFile(
                path, "a line" if is_plain and refers(names[0], f"{texts[names[0]]}\n{_IMPORT}") else "you"
            )


def mend(root: Path, file: OwnFile) -> None:
    """What a person wrote stays as it is."""
    path = root / file.path
    if file.needs == "removing":
        path.unlink()
    elif file.needs == "writing":
        path.write_text(_WHOLE if path.suffix == ".md" else _SETTING)
    elif file.needs == "a line":
        with path.open("a") as opened:
            opened.write(("\n" if _text(path).endswith("\n") else "\n\n") + _IMPORT)


def _text(path: Path) -> str:
    return decoded(path.read_bytes()) if path.is_file() else ""
