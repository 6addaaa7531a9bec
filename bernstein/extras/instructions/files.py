"""Finding a commit's AGENTS.md files, and telling whether a CLI's own file brings one in."""

import json
import posixpath
import re

from bernstein.runtime.ports import Repository

AGENTS_MD = "AGENTS.md"
_LINK = "120000"
_MOST_LINKS = 8
_CODE_OR_COMMENT = re.compile(r"(?s)```.*?```|`[^`\n]*`|<!--.*?-->")


async def find(repository: Repository, commit: str, known: dict[str, list[str]]) -> list[str]:
    """The shallowest first. `known` holds those of each tree, so a later commit costs only its changed folders."""

    async def below(tree: str) -> list[str]:
        if tree not in known:
            found = []
            for entry in await repository.entries(tree):
                if entry.is_folder:
                    found += [f"{entry.name}/{it}" for it in await below(entry.id)]
                elif entry.name == AGENTS_MD:
                    found.append(AGENTS_MD)
            known[tree] = found
        return known[tree]

    if not known:  # One listing rules out most folders, which is much faster than opening each.
        entries = await repository.all_entries(commit)
        paths = [it.name.split("/") for it in entries if it.name.endswith(f"/{AGENTS_MD}")]
        above = {"/".join(parts[:depth]) for parts in paths for depth in range(1, len(parts))}
        known.update({it.id: [] for it in entries if it.is_folder and it.name not in above})
    return sorted(await below(await repository.tree_of(commit)), key=lambda it: (it.count("/"), it))


def decoded(data: bytes) -> str:
    """With plain line feeds, whether an editor saved it as UTF-8 or UTF-16, with a byte order mark or without."""
    return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))


async def committed(repository: Repository, commit: str, path: str) -> str | None:
    """Its text, through any links within the repository."""
    for _ in range(_MOST_LINKS):
        if (data := await repository.read(commit, path)) is None:
            return None
        folder, name = posixpath.split(path)
        if b"\n" in data or await _mode(repository, commit, folder, name) != _LINK:
            return decoded(data)
        path = posixpath.normpath(posixpath.join(folder, data.decode(errors="replace")))
        if path.startswith("/"):
            break
    return None


async def _mode(repository: Repository, commit: str, folder: str, name: str) -> str:
    tree, mode = await repository.tree_of(commit), ""
    for part in filter(None, (*folder.split("/"), name)):
        _, mode, tree = next(it for it in await repository.entries(tree) if it.name == part)
    return mode


async def text_of(repository: Repository, commit: str, path: str) -> str | None:
    """As committed, or else as the user has written it."""
    if await repository.read(commit, path) is not None:
        return await committed(repository, commit, path)
    data = await repository.read_for_prompt(commit, path)
    return None if data is None else decoded(data)


def is_copy(text: str, instructions: str) -> bool:
    """Whether it holds them whole, as lines of their own."""
    return f"\n{instructions.strip()}\n" in f"\n{text.strip()}\n"


def refers(name: str, text: str) -> bool:
    """Whether a CLI's own file, such as `.claude/CLAUDE.md`, makes it load the AGENTS.md of that folder."""
    if not name.endswith(".md"):  # Settings, which name the files to load.
        return bool(re.search(r"""(?m)^(?:(?!#|//).)*[\s"'\[,](?:\./)?AGENTS\.md(?![\w.])""", text))
    imported = re.findall(r"(?<!\S)@(\S+)", _CODE_OR_COMMENT.sub("", text))
    return any(
        posixpath.normpath(posixpath.join(posixpath.dirname(name), it)) == AGENTS_MD for it in imported
    )
