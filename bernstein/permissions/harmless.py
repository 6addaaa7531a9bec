"""Commands that only look, which every mode allows."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.permissions.actions import UNKNOWN

_ALWAYS = {
    *("ls", "cat", "head", "tail", "wc", "pwd", "echo", "true", "false", ":", "cd", "pushd", "popd", "which"),
    *("grep", "egrep", "fgrep", "cut", "tr", "nl", "diff", "cmp", "stat", "du", "basename", "dirname"),
    *("realpath", "readlink", "sleep", "exit", "set", "uname", "whoami", "seq", "jq", "sha256sum", "type"),
}
# Each of these only looks, unless it has such an argument.
_UNLESS = {
    "find": r"-(exec|ok|delete|fprint|fls).*",
    "rg": r"--(pre|hostname-bin).*",
    "sort": r"-\w*o.*|--(o|comp).*",
    "tree": r"-\w*[oR].*",
    "printf": r"-v.*",
    "test": r"-v",
    "git": r"--(out|ext|op|textc).*|-\w*O.*",
}
_GIT_LOOKS = {
    *("status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list"),
    *("cat-file", "describe", "merge-base", "shortlog", "check-ignore"),
}
_GIT_LISTS = re.compile(
    r"branch( (-[arv]+|--list|--show-current))*|(stash|worktree) list|remote( -v)?|tag( -l| --list)?"
    r"|config( --\w+)? (--get\S* \S+|--list|-l|\w+\.[\w.-]+)"
)
_HARMLESS_SETTING = re.compile(
    r"([a-z_][a-z\d_]*(?<!_proxy)|CI|LANG|LC_\w+|TZ|TERM|NO_COLOR|FORCE_COLOR)\+?="
)
_ACTING_SETTING = re.compile(r"(path|npm_config_\w+)\+?=")


@dataclass(frozen=True)
class GitCall:
    command: str
    arguments: Sequence[str]
    folders: Sequence[str]
    configured: bool
    """It has options that can make any command run a program."""


def git_call(words: Sequence[str]) -> GitCall:
    at, folders, configured = 1, [], False
    while at < len(words) and words[at].startswith("-"):
        option, _, value = words[at].partition("=")
        if not value and option in ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"):
            at += 1
            value = words[at] if at < len(words) else ""
        folders += [value] if option in ("-C", "--git-dir", "--work-tree") else []
        configured |= option not in ("-C", "--no-pager", "-P", "--no-optional-locks")
        at += 1
    return GitCall(words[at] if at < len(words) else "", words[at + 1 :], folders, configured)


def is_harmless(words: Sequence[str]) -> bool:
    name, rest = words[0], words[1:]
    if os.path.dirname(name) in ("/bin", "/usr/bin"):
        name = os.path.basename(name)
    if name in _ALWAYS or (_HARMLESS_SETTING.match(name) and not _ACTING_SETTING.match(name)):
        return True
    if name == "command":
        return rest[:1] in (["-v"], ("-v",))
    if name == "sed":
        return bool(re.fullmatch(r"-n [\d,$;p]+p( [^-\0\s]\S*)*", " ".join(rest)))
    if name == "uniq":
        return all(word.startswith("-") for word in rest)
    if name not in _UNLESS or any(it.startswith(UNKNOWN) or re.fullmatch(_UNLESS[name], it) for it in rest):
        return False
    if name != "git":
        return True
    call = git_call(words)
    lists = _GIT_LISTS.fullmatch(" ".join([call.command, *call.arguments]))
    return not call.configured and (call.command in _GIT_LOOKS or bool(lists))
