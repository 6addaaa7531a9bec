"""The files and hosts that well-known programs touch, going by their arguments."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, is_under, program_of
from bernstein.extras.permissions.git_calls import git_call
from bernstein.extras.permissions.harmless import is_harmless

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
