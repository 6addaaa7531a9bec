"""What a git command does, going by its arguments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.extras.permissions.actions import UNKNOWN

_LOOKS = {
    *("status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list"),
    *(
        "cat-file",
        "describe",
        "merge-base",
        "shortlog",
        "check-ignore",
        "diff-tree",
        "for-each-ref",
        "show-ref",
    ),
}
# A workspace has its own, but the same commands could be aimed at the user's repository.
_SHARED = {
    *("push", "send-pack", "update-ref", "stash", "worktree", "config", "remote", "branch", "tag"),
    *("gc", "prune", "filter-branch"),
}
_NAMES_A_BRANCH = {
    "checkout": r"-[qflmt]*[bB].*|--orphan.*",
    "switch": r"-[qfmt]*[cC].*|--((force-)?create|orphan).*",
}
_LAYOUT = (
    r"(--(sort|format)[= ]\S+|--(no-)?(color|column)(=\w+)?|--(all|remotes|verbose|show-current)|-[arv]+) "
)
_FILTER = r"(-[arv]*l[arv]*|-n\d*|--list|--(no-)?(contains|merged)(=\S+)?|--points-at(=\S+)?) "
# A name makes a branch or a tag, unless a filter stands before it.
_REF_LISTING = rf"({_LAYOUT})*({_FILTER}({_LAYOUT}|{_FILTER}|[^- ]\S* )*)?"
# The arguments with which these only list, with a space after each.
_LISTINGS = {
    "branch": _REF_LISTING,
    "tag": _REF_LISTING,
    "stash": r"(list|show) .*",
    "worktree": r"list .*",
    "remote": r"(-v |--verbose )?((get-url|show) .*)?",
    "config": r"(--(global|local|system|worktree|show-\w+|bool|int|type=\w+) )*"
    r"((--get[\w-]*|--list|-l|get|list) .*|\w+\.[\w.-]+ )",
    "reflog": r"(show .*|-.*)?",
}


@dataclass(frozen=True)
class GitCall:
    command: str
    arguments: Sequence[str]
    folders: Sequence[str]
    configured: bool
    """It has options that can make any command run a program."""

    @property
    def only_looks(self) -> bool:
        asks_a_host = self.command == "remote" and "show" in self.arguments
        return not self.configured and not asks_a_host and (self.command in _LOOKS or self._lists)

    @property
    def changes_what_is_shared(self) -> bool:
        if option := _NAMES_A_BRANCH.get(self.command):
            return any(re.fullmatch(option, word) for word in self.arguments)
        return self.command in _SHARED and not self._lists

    @property
    def _lists(self) -> bool:
        # Unknown text that follows a filter can only be its value, or an option that git refuses beside it.
        words = (re.sub(r"\s", "_", word).replace(UNKNOWN, "?") or "_" for word in self.arguments)
        pattern = _LISTINGS.get(self.command)
        return bool(pattern and re.fullmatch(pattern, "".join(f"{word} " for word in words)))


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
