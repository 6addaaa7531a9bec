"""What well-known programs do with their arguments: run other commands, change files, reach hosts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bernstein.permissions.actions import UNKNOWN, Action, Place, is_under
from bernstein.permissions.harmless import git_call, is_harmless

Words = Sequence[str]

IN_THIS_SHELL = ("eval", "builtin", "command", "time")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
# What may stand between each wrapper and its command, with a space after each word.
_WRAPPERS = {
    "env": r"(-i |-u \S+ |-- )*",
    "command": r"(-p )?",
    "exec": r"(-[cl] |-a \S+ )*",
    "time": r"(-[pv] )*",
    "nice": r"(-n \S+ |-n?-?\d+ )?",
    "timeout": r"(-[sk] \S+ |--(foreground|preserve-status|\S+=\S+) )*[\d.]+[smhd]? ",
    "stdbuf": r"(-[ioe]\w+ |-[ioe] \w+ )*",
    "setsid": r"(-[fw] )*",
    "xargs": r"(-[0rtx]+ |-[nPLdI] \S+ |-[nPLdI]\S+ |--(null|no-run-if-empty) )*",
    **dict.fromkeys(("nohup", "builtin", "busybox", "coproc"), ""),
}
_LAUNCHERS = {
    *("sudo", "doas", "flock", "strace", "ltrace", "ionice", "chrt", "taskset", "unshare", "chroot", "watch"),
    *("uv", "uvx", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "npx", "pnpm", "yarn", "bundle"),
    *("parallel", "script", "xvfb-run", "caffeinate", "direnv"),
}
_CHANGE_ALL = {"rm", "rmdir", "unlink", "shred", "mv", "touch", "mkdir", "tee", "truncate"}
_CHANGE_AFTER_FIRST = {"chmod", "chown", "chgrp"}
_CHANGE_LAST = {"cp", "ln", "install", "rsync"}
_OUTPUT_OPTIONS = {"curl": "-o --output", "wget": "-O -P", "sort": "-o --output", "dd": "of", "unzip": "-d"}
_READ_FOLDERS = {"rg", "ag", "ack", "tar", "zip", "rsync", "cp", "mv", "diff", "scp"}
_ONLY_NAMES = {"ls", "stat", "test", "which", "du", "basename", "dirname", "realpath"}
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
_TAKES_A_VALUE = re.compile(r"-\w*[oOHdXuAeTFwmi]|--(output|header|data.*|request|user.*|max-time|retry)")


@dataclass(frozen=True)
class Inner:
    commands: Sequence[Words] = ()
    scripts: Words = ()
    guesses: Sequence[Words] = ()
    """Commands that it may run. They can be denied, but need not be allowed."""
    transparent: bool = False
    """It does nothing but run these."""
    unreadable: str = ""


def unwrapped(words: Words) -> Inner:
    name, rest = os.path.basename(words[0]), words[1:]
    ours = os.path.dirname(words[0]) in ("", "/bin", "/usr/bin")
    if re.search(r"[*?\[]", words[0]) and "=" not in words[0] and name != "[":
        return Inner(unreadable="its program is a pattern")
    if name in _SHELLS:
        return _shell(rest, ours)
    if name in ("eval", "trap", "alias"):
        texts = {"eval": [" ".join(rest)], "trap": rest[:1], "alias": [it.partition("=")[2] for it in rest]}
        return Inner(scripts=[it for it in texts[name] if it != "-"], transparent=name != "alias")
    if name in _WRAPPERS and rest and not is_harmless(words):
        return _wrapper(name, rest, ours)
    if name == "find":
        found = re.findall(
            r"\n-(?:exec|ok)(?:dir)?\n(.*?)(?=\n[;+]\n|\n$)", "\n" + "\n".join(rest) + "\n", re.S
        )
        return Inner([it.replace("{}", UNKNOWN).split("\n") for it in found])
    if name in _LAUNCHERS:
        # Its command is its first or second operand, and any word after an option may be neither.
        plain = [at for at, word in enumerate(rest[:24]) if re.fullmatch(r"[\w./][\w./ -]*", word)]
        second = [at for at in plain if not words[at].startswith("-")][1:2]
        starts = [at for at in plain if not second or at <= second[0]]
        return Inner(guesses=[[*rest[at].split(), *rest[at + 1 :]] for at in starts])
    if re.fullmatch(r"python[\d.]*", name) and "-m" in rest[:4]:
        return Inner(guesses=[rest[rest.index("-m") + 1 :]])
    if name == "git" and any(re.match(r"(--config-env=)?alias\.", word) for word in rest):
        return Inner(unreadable="it defines an alias for git")
    return Inner()


def _shell(rest: Words, ours: bool) -> Inner:
    at, inline = 0, False
    while at < len(rest) and rest[at].startswith(("-", "+")):
        inline |= bool(re.fullmatch(r"-\w*c\w*", rest[at]))
        at += 2 if re.fullmatch(r"[-+]\w*[oO]", rest[at]) else 1
    if inline and at < len(rest):
        plain = not any(word.startswith("--") for word in rest[:at])
        return Inner(scripts=[rest[at]], transparent=ours and plain)
    from_input = at >= len(rest) or "-s" in rest[:at] or re.match(r"\0|/dev/|/proc/", rest[at])
    return Inner(unreadable="a shell takes its commands from its input" if from_input else "")


def _wrapper(name: str, rest: Words, ours: bool) -> Inner:
    options = re.match(_WRAPPERS[name], "".join(re.sub(r"\s", "_", it) + " " for it in rest))
    inner = list(rest[options[0].count(" ") :] if options else rest)
    if not options or (inner and inner[0].startswith("-")):
        return Inner(unreadable=f"{name} has options that hide its command")
    settings = []
    while inner and re.match(r"\w+=", inner[0]):
        settings.append([inner.pop(0)])
    if name == "xargs" and inner:
        slot = re.search(r"-I ?(\S+)", options[0])
        inner = [it.replace(slot[1], UNKNOWN) for it in inner] if slot else [*inner, UNKNOWN]
    return Inner([*settings, inner], transparent=ours and bool(inner))


def effects(words: Words, cwd: str, place: Place) -> Iterator[Action]:
    name, rest = os.path.basename(words[0]), words[1:]
    operands = [word for word in rest if not word.startswith("-")]
    if name == "git":
        call = git_call(words)
        for folder in call.folders:
            cwd = os.path.join(cwd, folder)
        if not is_harmless(words) and (UNKNOWN in cwd or not is_under(os.path.realpath(cwd), place.worktree)):
            yield from place.touching("write", ".", cwd, words)
    for path in _written(name, words, operands):
        yield from place.touching(
            "write", path, cwd, words, "" if name in ("mkdir", "touch", "find") else "*"
        )
    if name not in _ONLY_NAMES:
        deep = name in _READ_FOLDERS or ("grep" in (name[-4:], *rest[:1]) and _recursive(name, rest))
        searches_here = deep and (name in ("rg", "ag", "ack", "git") or "grep" in name)
        named = [*(rest or words), *(["."] if searches_here and len(operands) < 2 + (name == "git") else [])]
        for path in dict.fromkeys(it for word in named for it in (word, re.split(r"[=:@]", word)[-1])):
            if path and len(path) < 1000 and UNKNOWN not in path:
                yield from place.touching("read", path, cwd, words, "*" if deep else "")
    for host in _hosts(name, words):
        yield Action("network", host, part_of=tuple(words))


def _recursive(name: str, rest: Words) -> bool:
    return name == "git" or any(re.fullmatch(r"-\w*[rR]\w*|--.*recurs.*", word) for word in rest)


def _written(name: str, words: Words, operands: list[str]) -> list[str]:
    if name in _CHANGE_ALL:
        return operands + _values(words, "-t --target-directory" if name == "mv" else "")
    if name in _CHANGE_AFTER_FIRST:
        return operands[1:] or operands
    if name in _CHANGE_LAST and operands:
        folder = _values(words, "-t --target-directory") if name != "rsync" else []
        target, sources = (folder[0], operands) if folder else (operands[-1], operands[:-1])
        if folder or len(sources) > 1 or target.endswith(("/", ".")):
            return [os.path.join(target, os.path.basename(it)) for it in sources if it != target]
        return [target if sources else os.path.basename(target)]
    if name in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words):
        scripts = _values(words, "-e --expression -f -pe") or [it for it in operands if it][:1]
        return [it for it in operands if it and it not in scripts]
    if name == "find" and "-delete" in words:
        return operands[:1] if not words[1].startswith("-") else ["."]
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
    hosts = []
    for before, word in pairwise(words):
        operand = not word.startswith("-") and not _TAKES_A_VALUE.fullmatch(before)
        if _URL.match(value := word.partition("=")[2] if word.startswith("--") else word):
            hosts.append(host_of(value))
        elif operand and name in _CLIENTS and (name in ("curl", "wget") or _BARE_HOST.match(word)):
            hosts.append(host_of(word))
        elif name in ("curl", "wget") and re.match(r"-[xK]|--(proxy|config|connect-to|resolve|input)", word):
            hosts.append(UNKNOWN)
    return hosts or [UNKNOWN]
