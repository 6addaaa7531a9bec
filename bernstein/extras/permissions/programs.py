"""What well-known programs do, going by their arguments: which files and hosts they touch, or that they only read."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, is_under, program_of

Words = Sequence[str]

_CHANGE_ALL = {"rmdir", "shred", "touch", "mkdir", "tee", "truncate"}
_CHANGE_AFTER_FIRST = {"chmod", "chown", "chgrp"}
_CHANGE_LAST = {"cp", "mv", "ln", "install", "rsync"}
_OUTPUT_OPTIONS = {"curl": "-o --output", "wget": "-O -P", "sort": "-o --output", "dd": "of", "unzip": "-d"}
_READ_FOLDERS = {"rg", "ag", "ack", "tar", "zip", "rsync", "cp", "mv", "diff", "scp"}
_PRINT_FILES = {"cat", "head", "tail", "nl", "cp", "diff", "base64", "xxd", "od", "strings", "source", "."}
_PRINT_AFTER_FIRST = {"grep", "egrep", "rg", "sed", "awk", "jq"}
_ONLY_NAMES = {"echo", "printf", "ls", "stat", "test", "which", "du", "basename", "dirname", "realpath"}
_CLIENTS = {
    "curl",
    "wget",
    "http",
    "https",
    "ssh",
    "scp",
    "sftp",
    "nc",
    "ncat",
    "socat",
    "telnet",
    "ftp",
    "gh",
}
_FETCHING = re.compile(
    r"((python[\d.]* -m |uv )?pip[\d.]* (install|download)|uv (add|sync)|(npm|pnpm|yarn) (i|install|add|ci|publish)"
    r"|(cargo|gem|brew|apt|apt-get|conda|poetry) (install|add|publish)|go (get|install)|docker (pull|push)"
    r"|twine upload) "
)
_URL = re.compile(r"(?:\w[\w+]*://(?:[^/?#]*@)?|[\w.-]+@(?=[^/]*:))(\[[^]]*\]|[^/:?#]*)")
_BARE_HOST = re.compile(r"(?:[\w.-]+@)?([\w-]+(?:\.[\w-]+)+|localhost)(?:[:/]|$)")
_LONG_WITH_A_VALUE = (
    r"--(output|header|data.*|json|form|cookie.*|request|user.*|write-out|.*-time(out)?|retry(-delay)?)"
)
_SHORT_WITH_A_VALUE = {"curl": "oHdXuAeTFwmbcD", "wget": "oOePtTwi"}

_GIT_READS = {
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

_ONLY_READ = {
    *("ls", "cat", "head", "tail", "wc", "pwd", "echo", "true", "false", ":", "cd", "pushd", "popd", "which"),
    *("grep", "egrep", "fgrep", "cut", "tr", "nl", "diff", "cmp", "stat", "du", "basename", "dirname"),
    *("realpath", "readlink", "sleep", "exit", "set", "uname", "whoami", "seq", "jq", "sha256sum", "type"),
    *("md5sum", "tac", "od", "comm", "paste", "column", "id", "nproc", "df"),
}
# Each of these only reads, unless it has such an argument.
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


def effects(words: Words, cwd: str, place: Place) -> Iterator[Action]:
    name, rest = program_of(words), words[1:]
    operands = [word for word in rest if not word.startswith("-")]
    if name == "git":
        call = git_call(words)
        for folder in call.folders:
            cwd = os.path.join(cwd, folder)
        if not is_harmless(words) and (UNKNOWN in cwd or not is_under(place.real(cwd), place.worktree)):
            yield from place.touching("write", ".", cwd, words)
    yield from _writes(name, words, operands, cwd, place)
    if name == "ln" and _links_by_name(rest):
        sources, links = _copied(name, words, operands, cwd, place)
        for source, link in zip(sources, links, strict=False):  # Such a name starts at the link's folder.
            yield from place.touching("read", source, os.path.join(cwd, os.path.dirname(link)), words)
    elif name not in _ONLY_NAMES:
        deep = name in _READ_FOLDERS or ("grep" in (name[-4:], *rest[:1]) and _recursive(name, rest))
        searches_here = deep and (name in ("rg", "ag", "ack", "git") or "grep" in name)
        named = [
            *(_without_pattern(name, rest) if rest else words),
            *(["."] if searches_here and len(operands) < 2 + (name == "git") else []),
        ]
        for path in dict.fromkeys(it for word in named for it in (word, re.split(r"[=:@]", word)[-1])):
            if path and len(path) < 1000 and UNKNOWN not in path:
                yield from place.touching("read", path, cwd, words, "*" if deep else "")
    printed = operands if name in _PRINT_FILES else operands[1:] if name in _PRINT_AFTER_FIRST else []
    if any(UNKNOWN in os.path.join(cwd, it) for it in printed):
        yield Action("read", UNKNOWN, part_of=tuple(words))
    for host in _hosts(name, words):
        yield Action("network", host, part_of=tuple(words))


def _links_by_name(rest: Words) -> bool:
    """Only the plain form: `ln -s SOURCE... TARGET`, with no option that changes what a name means."""
    options = [word for word in rest if word.startswith("-")]
    is_plain = all(re.fullmatch(r"-[sfvT]+|--(symbolic|force|verbose)", word) for word in options)
    is_symbolic = any(re.fullmatch(r"-\w*s\w*|--symbolic", word) for word in options)
    return is_plain and is_symbolic and len({*rest} - {*options}) >= 2 and UNKNOWN not in "".join(rest)


def _recursive(name: str, rest: Words) -> bool:
    return name == "git" or any(re.fullmatch(r"-\w*[rR]\w*|--.*recurs.*", word) for word in rest)


def _without_pattern(name: str, rest: Words) -> Words:
    """What a search looks for is no file, however much `../utils` looks like one."""
    at = len(list(takewhile(lambda word: re.fullmatch(r"-\w+", word), rest)))
    given_otherwise = any(re.match(r"-\w*[ef]|--(reg|file)|\0", word) for word in rest)
    is_pattern = (
        name in ("grep", "egrep", "rg")
        and not given_otherwise
        and not "".join(rest[at : at + 1]).startswith("-")
    )
    return [*rest[:at], *rest[at + 1 :]] if is_pattern else rest


def _writes(name: str, words: Words, operands: list[str], cwd: str, place: Place) -> Iterator[Action]:
    within = "" if name in ("mkdir", "touch") else "*"
    removed: list[str] = []
    written: list[str] = []
    if name in ("rm", "unlink"):
        removed = operands
    elif name in _CHANGE_LAST and operands:
        sources, written = _copied(name, words, operands, cwd, place)
        removed = sources if name == "mv" else []
    elif name == "find":
        written, within = _removed_by_find(words)
    else:
        written = _written(name, words, operands)
    for path in removed:
        yield from place.touching("write", path, cwd, words, within, follow=False)
    for path in written:
        yield from place.touching("write", path, cwd, words, within)


def _copied(
    name: str, words: Words, operands: list[str], cwd: str, place: Place
) -> tuple[list[str], list[str]]:
    """The sources, and what becomes of them."""
    folder = _values(words, "-t --target-directory") if name != "rsync" else []
    target, sources = (folder[0], operands) if folder else (operands[-1], operands[:-1])
    sources = [it for it in sources if it != target]
    if not sources:
        return [], [target if UNKNOWN in target else os.path.basename(target)]
    replaces = any(re.fullmatch(r"-\w*T\w*|--no-target-directory", word) for word in words)
    is_folder = folder or len(sources) > 1 or target.endswith(("/", "."))
    whole = os.path.join(cwd, target)
    if not replaces and (is_folder or (UNKNOWN not in whole and place.is_folder(whole))):
        return sources, [os.path.join(target, os.path.basename(it)) for it in sources]
    return sources, [target]


def _removed_by_find(words: Words) -> tuple[list[str], str]:
    """The folders, and a pattern for the names of the files in them."""
    if "-delete" not in words and not any(
        re.match("-(exec|ok)", it) and then == "rm" for it, then in pairwise(words)
    ):
        return [], ""
    if {"-L", "-H", "-P", "-follow", "-files0-from"} & set(words):
        return [UNKNOWN], ""
    names = _values(words, "-name")
    is_narrowed = (
        len(names) == 1 and UNKNOWN not in names[0] and not {"-o", "-or", "!", "-not", ","} & set(words)
    )
    folders = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), words[1:]))
    return folders or ["."], names[0] if is_narrowed else "*"


def _written(name: str, words: Words, operands: list[str]) -> list[str]:
    if name in _CHANGE_ALL:
        return operands
    if name in _CHANGE_AFTER_FIRST:
        return operands[1:] or operands
    if name in ("sed", "perl") and any(re.match(r"-[\da-zE]*i|--in-place", word) for word in words):
        scripts = _values(words, "-e --expression -f -pe") or [it for it in operands if it][:1]
        return [it for it in operands if it and it not in scripts]
    if name == "git" and (call := git_call(words)).command in ("rm", "mv", "restore", "checkout"):
        paths = [it for it in call.arguments if not it.startswith("-")]
        return paths if call.command != "checkout" or "--" in call.arguments else []
    if name == "apply_patch":
        return [UNKNOWN]
    return [path for path in _values(words, _OUTPUT_OPTIONS.get(name, "")) if path != "-"]


def _values(words: Words, options: str) -> list[str]:
    found = []
    for option in options.split():
        for word, following in zip(words[1:], [*words[2:], ""], strict=False):
            if word == option or (len(option) == 2 and re.fullmatch(rf"-[a-zA-Z]+{option[1]}", word)):
                found.append(following)
            elif word.startswith(option + "="):
                found.append(word.partition("=")[2])
    return found


def host_of(url: str) -> str:
    found = None if "\\" in url else _URL.match(url) or _BARE_HOST.match(url)
    return (found[1].lower().strip("[].") if found else "") or UNKNOWN


def _hosts(name: str, words: Words) -> list[str]:
    by_git = name == "git" and git_call(words).command in ("clone", "fetch", "pull", "ls-remote", "push")
    remote_copy = name == "rsync" and any(":" in word for word in words)
    if not (name in _CLIENTS or by_git or remote_copy or _FETCHING.match(" ".join([name, *words[1:], ""]))):
        return []
    if list(words[1:]) in (["--version"], ["--help"]):
        return []
    hosts, takes_a_value = [], rf"-\w*[{_SHORT_WITH_A_VALUE.get(name, 'oOHdXuAeTFwmi')}]|{_LONG_WITH_A_VALUE}"
    for before, word in pairwise(words):
        operand = not word.startswith("-") and not re.fullmatch(takes_a_value, before)
        if _URL.match(value := word.partition("=")[2] if word.startswith("--") else word):
            hosts.append(host_of(value))
        elif operand and name in _CLIENTS and (name in ("curl", "wget") or _BARE_HOST.match(word)):
            hosts.append(host_of(word))
        elif name in ("curl", "wget") and re.match(r"-[xK]|--(proxy|config|connect-to|resolve|input)", word):
            hosts.append(UNKNOWN)
    return hosts or [UNKNOWN]


@dataclass(frozen=True)
class GitCall:
    command: str
    arguments: Sequence[str]
    folders: Sequence[str]
    configured: bool
    """It has options that can make any command run a program."""

    @property
    def only_reads(self) -> bool:
        asks_a_host = self.command == "remote" and "show" in self.arguments
        return not self.configured and not asks_a_host and (self.command in _GIT_READS or self._lists)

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


def is_harmless(words: Sequence[str]) -> bool:
    """It only reads, which every mode allows."""
    name, rest = words[0], words[1:]
    if os.path.dirname(name) in ("/bin", "/usr/bin"):
        name = os.path.basename(name)
    if name in _ONLY_READ or (_HARMLESS_SETTING.match(name) and not _ACTING_SETTING.match(name)):
        return True
    if name == "command":
        return bool(rest) and rest[0] in ("-v", "-V")
    if name == "sed":
        return bool(re.fullmatch(r"-n [\d,$;p]+p( [^-\0\s]\S*)*", " ".join(rest)))
    if name == "uniq":
        return all(word.startswith("-") for word in rest)
    if name not in _UNLESS or any(it.startswith(UNKNOWN) or re.fullmatch(_UNLESS[name], it) for it in rest):
        return False
    return name != "git" or git_call(words).only_reads
