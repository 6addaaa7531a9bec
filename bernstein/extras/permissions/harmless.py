"""Commands that only look, which every mode allows."""

import os
import re
from collections.abc import Sequence

from bernstein.extras.permissions.actions import UNKNOWN
from bernstein.extras.permissions.git_calls import git_call

_ALWAYS = {
    *("ls", "cat", "head", "tail", "wc", "pwd", "echo", "true", "false", ":", "cd", "pushd", "popd", "which"),
    *("grep", "egrep", "fgrep", "cut", "tr", "nl", "diff", "cmp", "stat", "du", "basename", "dirname"),
    *("realpath", "readlink", "sleep", "exit", "set", "uname", "whoami", "seq", "jq", "sha256sum", "type"),
    *("md5sum", "tac", "od", "comm", "paste", "column", "id", "nproc", "df"),
}
# Each of these only looks, unless it has such an argument.
_UNLESS = {
    "find": r"-(exec|ok)(dir)?|-(delete|fprint|fls).*",
    "rg": r"--(pre|hostname-bin)(=.*)?",
    "date": r"-\w*s.*|--s.*|\d.*",
    "sort": r"-\w*o.*|--(o|comp).*",
    "tree": r"-\w*[oR].*",
    "printf": r"-v.*",
    "test": r"-v",
    "git": r"--(out|ext|op|textc).*|-\w*O.*",
}
_HARMLESS_SETTING = re.compile(
    r"([a-z_][a-z\d_]*(?<!_proxy)|CI|LANG|LC_\w+|TZ|TERM|NO_COLOR|FORCE_COLOR)\+?="
)
_ACTING_SETTING = re.compile(r"(path|npm_config_\w+)\+?=")


def is_harmless(words: Sequence[str]) -> bool:
    name, rest = words[0], words[1:]
    if os.path.dirname(name) in ("/bin", "/usr/bin"):
        name = os.path.basename(name)
    if name in _ALWAYS or (_HARMLESS_SETTING.match(name) and not _ACTING_SETTING.match(name)):
        return True
    if name == "command":
        return bool(rest) and rest[0] in ("-v", "-V")
    if name == "sed":
        return bool(re.fullmatch(r"-n [\d,$;p]+p( [^-\0\s]\S*)*", " ".join(rest)))
    if name == "uniq":
        return all(word.startswith("-") for word in rest)
    if name not in _UNLESS or any(it.startswith(UNKNOWN) or re.fullmatch(_UNLESS[name], it) for it in rest):
        return False
    return name != "git" or git_call(words).only_looks
