"""The command that runs only the tests that have just failed."""

import re
import shlex
from collections.abc import Sequence

from bernstein.gates.suites import MOST_SELECTED, find_runner

_NAME = r"(?P<name>\w+)"
_FILE = r"(?:\./)?(?P<file>[\w@][^\s>›]*\.[cm]?[jt]sx?)"
# A failed test of each runner, as `failed_tests` names it.
# Jest and vitest rerun whole files, since their tests often rest on those before them.
_FAILED = {
    "pytest": rf"[^\[]*::{_NAME}(?:\[.*\])?",
    "unittest": rf"{_NAME} \(.*",
    "go": r"\S*?\.(?P<name>(?:Test|Example|Fuzz)\w*)(?:/\S*)?",
    "cargo": r"(?!Doc-tests )\S+ \S+: (?P<name>[\w:]+)",
    "jest": rf"{_FILE} › .*",
    "vitest": rf"{_FILE} > .*",
}


def command_for_failed(command: str, failed: Sequence[str] | None, package_json: str = "") -> str | None:
    """None unless it surely runs them all. `package_json` is the text of the one where the command runs."""
    if not failed or len(failed) > MOST_SELECTED or not (found := find_runner(command, package_json)):
        return None
    runner, arguments, separator = found
    parts = [re.fullmatch(_FAILED.get(runner.name, "(?!)"), re.sub(r" #\d+$", "", it)) for it in failed]
    if not all(parts):
        return None
    names, files = (
        sorted({it[group] for it in parts if it and group in it.re.groupindex}) for group in ("name", "file")
    )
    more = runner.select(arguments, names, files)
    return f"{command.rstrip()}{separator} {shlex.join(more)}" if more else None
