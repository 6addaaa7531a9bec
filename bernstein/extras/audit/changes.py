"""What git says about the commits behind a path. No setting of the user's changes the answer."""

import math
import re
from dataclasses import dataclass

from bernstein.errors import InputError
from bernstein.git.command import GitError, text
from bernstein.git.repository import RUN_TRAILER, TASK_TRAILER, Repository

_SETTINGS = {
    "log.follow": "false",
    "log.showRoot": "true",
    "diff.renameLimit": "0",
    "diff.algorithm": "myers",
    "i18n.logOutputEncoding": "UTF-8",
}
_VARIABLES = {"GIT_NO_REPLACE_OBJECTS": "1"}
# Anywhere in the message, since a squash quotes the trailers of the commits that went into it.
_CLAIM = re.compile(
    rf"^[ \t]*{TASK_TRAILER}: (.+?)\s*?(?:\n[ \t]*{RUN_TRAILER}: (\S+)[ \t\r]*)?$", re.MULTILINE
)


@dataclass(frozen=True)
class PathCommit:
    commit: str
    author: str
    subject: str
    claims: tuple[tuple[str, str], ...]
    """The runs and tasks that its message names."""


async def changes_to(repository: Repository, commit: str, path: str) -> list[PathCommit]:
    """Newest first, through renames."""
    found = await _log(repository, "--follow", "-M", commit, "--", path) if path != "." else []
    # Following a rename loses what a merged branch did under the new name.
    found += await _log(repository, "--full-history", "--no-merges", commit, "--", path)
    return list({change.commit: change for change in found}.values())


async def change_of_line(
    repository: Repository, commit: str | None, path: str, line: int
) -> PathCommit | None:
    """Without a commit, the line is counted in the working file. None if it is not committed."""
    try:
        done = await repository.git.run(
            *("blame", "--porcelain", "--no-ignore-revs-file", f"-L{line},{line}"),
            *([commit] if commit else []),
            *("--", path),
            settings=_SETTINGS,
            env=_VARIABLES,
        )
    except GitError as error:
        raise InputError(f"{path}:{line}: {error.said.removeprefix('fatal: ')}.") from None
    blamed = text(done.stdout).split()[0]
    return (await _log(repository, "-1", blamed, "--"))[0] if blamed.strip("0") else None


async def commits_between(repository: Repository, start: float, end: float) -> list[PathCommit]:
    """Those of HEAD that were committed in that time, without merges."""
    head = await repository.resolve("HEAD")
    bounds = [f"--max-age={int(start)}", *([f"--min-age={math.ceil(end) - 1}"] if end < math.inf else [])]
    return await _log(repository, "--no-merges", *bounds, head, "--") if head else []


async def is_shallow(repository: Repository) -> bool:
    return await repository.git.output("rev-parse", "--is-shallow-repository") == "true"


async def _log(repository: Repository, *arguments: str) -> list[PathCommit]:
    done = await repository.git.run(
        "log", "-z", "--topo-order", "--format=%H%n%an%n%B", *arguments, settings=_SETTINGS, env=_VARIABLES
    )
    changes = []
    for entry in filter(None, text(done.stdout).split("\0")):
        commit, author, message = entry.split("\n", 2)
        claims = dict.fromkeys((run, task) for task, run in _CLAIM.findall(message))
        changes.append(PathCommit(commit, author, message.partition("\n")[0], tuple(claims)))
    return changes
