"""Why a gate fails on the target in a workspace, when it may well pass in the user's checkout."""

import posixpath
import re
from collections.abc import Collection

from bernstein.core.verdicts import CHANGED_BY_THE_GATE

_NOT_FOUND = (
    r"No such file|ENOENT|[Nn]ot found|does not exist|[Cc]an(?:no|')t (?:find|open|read)|[Mm]issing|NotFound"
)
_PACKAGE = (
    r"ModuleNotFoundError: No module named '(\w+)|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)"
)
_MADE_BY_SETUP = frozenset({".sdd", ".venv", "venv", "node_modules", "__pycache__"})


def what_is_missing(
    output: str, withheld: Collection[str], untracked: Collection[str], tracked: Collection[str]
) -> str | None:
    """The cause and the setting that mends it. `untracked` are the checkout's, and `tracked` the commit's."""
    if CHANGED_BY_THE_GATE in output:
        return (
            "it rewrites tracked files even on the target. Commit what it writes, or list those files in "
            "quality_gates.may_change"
        )
    words = set(re.findall(r"\w+", output))
    if name := min((it for it in withheld if it in words and not it.startswith("BERNSTEIN_")), default=None):
        return f"it seems to need {name}, which is kept from gates as a secret. Name it in quality_gates.pass_env"
    complaints = "\n".join(filter(re.compile(_NOT_FOUND).search, output.splitlines()))
    # Only what is written as a path or quoted, since a folder may well be called `build` or `file`.
    paths = re.findall(r"""[\w.@+-]*[./][\w./@+-]*\w|(?<=['"])[\w@+-]+(?=['"])""", complaints)
    parts = {part for path in paths for part in path.split("/")}
    for path in untracked:
        if (name := posixpath.basename(path)) in parts and name not in _MADE_BY_SETUP:
            return (
                f"it seems to need {path}, which your checkout has and git does not track. Commit it, or name it "
                "in worktree_setup.copy_files"
            )
    if package := missing_package(output, tracked):
        return (
            f"it needs the package {package}, which a fresh clone does not get. Declare it as a dependency, "
            "or install it with worktree_setup.setup_command"
        )
    return None


def missing_package(output: str, tracked: Collection[str]) -> str | None:
    """One that could not be imported, and that is not the project's own."""
    own = {name for path in tracked for part in path.split("/") for name in (part, part.partition(".")[0])}
    packages = ("".join(groups) for groups in re.findall(_PACKAGE, output))
    return next((package for package in packages if package not in own), None)
