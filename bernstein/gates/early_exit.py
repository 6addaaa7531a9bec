"""Finds test runs that exit with 0 but give no result, as when the code under test calls `os._exit(0)`.

Some projects' runners never print one, so what is found here counts only where the target differs.
"""

import re
from collections.abc import Collection

from bernstein.gates.failed_tests import LEFT_OUT, plain
from bernstein.gates.files import belongs_to_tests

WHOLE_RUN = "the tests"
_RUNNER = (
    r"(?<![\w-])(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit|cargo test)(?![\w/-])|\bnode .*--test\b"
)
_RESULT = (
    r"(?m)\b\d+ (?:tests? )?(?:passed|passing|failed|failing|skipped|xfailed|xpassed|deselected|failures?)\b|\[100%\]$"
    r"|^Ran \d+ test|^OK\b|^[#ℹ] pass +\d|Failures: 0,|(?i:\bno test(?:s| files) (?:ran|found))|^(?:=+ )?\d+ warnings? in "
)
# Node runs each file in a process of its own, and lists one that reported no test as a test that passed.
_NODE_FILE = r"(?m)^(?:ok \d+ - |✔ )(.*\.[cm]?[jt]s)(?: \([\d.]+ms\))?$"


def has_result(output: str) -> bool:
    return bool(re.search(_RESULT, plain(output)))


def without_result(command: str, output: str) -> set[str]:
    """`WHOLE_RUN`, or the names that node gave to files."""
    text = plain(output)
    if not re.search(_RUNNER, f"{command}\n{text[:2000]}"):  # npm, make and tox print what they run.
        return set()
    begun, ended = (len(re.findall(it, text)) for it in (r"(?m)^running \d+ tests?$", r"test result: "))
    if not has_result(text) or (begun > ended and not re.search(f"(?m){LEFT_OUT}", text)):
        return {WHOLE_RUN}
    return set(re.findall(_NODE_FILE, text))


def among(paths: Collection[str], names: Collection[str]) -> set[str]:
    """With each file as its path among the target's tests, or else left out: a new one may be a helper."""
    files = {
        path
        for name in names
        for path in paths
        if (f"/{name}".endswith(f"/{path}") or path.endswith(f"/{name}")) and belongs_to_tests(path)
    }
    return files | {WHOLE_RUN}.intersection(names)
