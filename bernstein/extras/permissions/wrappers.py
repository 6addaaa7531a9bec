"""Programs that run other commands."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.extras.permissions.actions import UNKNOWN, program_of
from bernstein.extras.permissions.programs import is_harmless

Words = Sequence[str]

IN_THIS_SHELL = ("eval", "builtin", "command", "time")
_RESERVED = {
    *"{}!",
    "if",
    "then",
    "else",
    "elif",
    "fi",
    "for",
    "while",
    "until",
    "do",
    "done",
    "case",
    "esac",
}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
# What may stand between each wrapper and its command, with a space after each word.
_WRAPPERS = {
    "env": r"(-i |-u \S+ |--unset=\S+ |-- )*",
    "command": r"(-p )?",
    "exec": r"(-[cl] |-a \S+ )*",
    "time": r"(-[pv] )*",
    "nice": r"(-n \S+ |-n?-?\d+ )?",
    "timeout": r"(-[sk] \S+ |--(foreground|preserve-status|\S+=\S+) )*[\d.]+[smhd]? ",
    "stdbuf": r"(-[ioe]\w+ |-[ioe] \w+ )*",
    "setsid": r"(-[fw] )*",
    "xargs": r"(-[0rtx]+ |-[nPLdI] \S+ |-[nPLdI]\S+ |--(null|no-run-if-empty|max-\w+=\d+) )*",
    **dict.fromkeys(("nohup", "builtin", "busybox", "coproc"), ""),
}
_LAUNCHERS = {
    *("sudo", "doas", "flock", "strace", "ltrace", "ionice", "chrt", "taskset", "unshare", "chroot", "watch"),
    *("uv", "uvx", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "npx", "pnpm", "yarn", "bundle"),
    *("parallel", "script", "xvfb-run", "caffeinate", "direnv"),
}


@dataclass(frozen=True)
class Unwrapped:
    commands: Sequence[Words] = ()
    scripts: Words = ()
    guesses: Sequence[Words] = ()
    """Commands that it may run. They can be denied, but need not be allowed."""
    transparent: bool = False
    """It does nothing but run these."""
    unreadable: str = ""


def unwrapped(words: Words) -> Unwrapped:
    name, rest = program_of(words), words[1:]
    ours = os.path.dirname(words[0]) in ("", "/bin", "/usr/bin")
    if re.search(r"[*?\[]", words[0]) and "=" not in words[0] and name != "[":
        return Unwrapped(unreadable="its program is a pattern")
    if words[0] in _RESERVED:  # The grammar takes these for programs after `!` or `time`.
        return Unwrapped(unreadable="it cannot be parsed")
    if name in _SHELLS and list(rest) != ["--version"]:
        return _shell(rest, ours)
    if name in ("eval", "trap", "alias"):
        texts = {"eval": [" ".join(rest)], "trap": rest[:1], "alias": [it.partition("=")[2] for it in rest]}
        return Unwrapped(scripts=[it for it in texts[name] if it != "-"], transparent=name != "alias")
    if name in _WRAPPERS and rest and not is_harmless(words):
        return _wrapper(name, rest, ours)
    if name == "find":
        found = re.findall(
            r"\n-(?:exec|ok)(?:dir)?\n(.*?)(?=\n[;+]\n|\n$)", "\n" + "\n".join(rest) + "\n", re.S
        )
        # What it hands to `rm` counts among the effects of `find` itself.
        commands = (re.sub(r"^(rm(\n-\w+)*)\n\{\}$", r"\1", it) for it in found)
        return Unwrapped([it.replace("{}", UNKNOWN).split("\n") for it in commands])
    if name == "pnpm" and list(rest[:1]) == ["run"]:  # It takes a script's name, and never a program's.
        return Unwrapped()
    if name in _LAUNCHERS:
        # Its command is its first or second operand, and any word after an option may be neither.
        plain = [at for at, word in enumerate(rest[:24]) if re.fullmatch(r"[\w./][\w./ -]*", word)]
        second = [at for at in plain if not words[at].startswith("-")][1:2]
        starts = [at for at in plain if not second or at <= second[0]]
        return Unwrapped(guesses=[[*rest[at].split(), *rest[at + 1 :]] for at in starts])
    if re.fullmatch(r"python[\d.]*", name) and "-m" in rest[:4]:
        return Unwrapped(guesses=[rest[rest.index("-m") + 1 :]])
    if name == "git" and any(re.match(r"(--config-env=)?alias\.", word) for word in rest):
        return Unwrapped(unreadable="it defines an alias for git")
    return Unwrapped()


def _shell(rest: Words, ours: bool) -> Unwrapped:
    at, inline = 0, False
    while at < len(rest) and rest[at].startswith(("-", "+")):
        inline |= bool(re.fullmatch(r"-\w*c\w*", rest[at]))
        at += 2 if re.fullmatch(r"[-+]\w*[oO]", rest[at]) else 1
    if inline and at < len(rest):
        plain = not any(word.startswith("--") for word in rest[:at])
        return Unwrapped(scripts=[rest[at]], transparent=ours and plain)
    from_input = at >= len(rest) or "-s" in rest[:at] or re.match(r"\0|/dev/|/proc/", rest[at])
    return Unwrapped(unreadable="a shell takes its commands from its input" if from_input else "")


def _wrapper(name: str, rest: Words, ours: bool) -> Unwrapped:
    options = re.match(_WRAPPERS[name], "".join(re.sub(r"\s", "_", it) + " " for it in rest))
    inner = list(rest[options[0].count(" ") :] if options else rest)
    if not options or (inner and inner[0].startswith("-")):
        return Unwrapped(unreadable=f"{name} has options that hide its command")
    settings = []
    while inner and re.match(r"\w+=", inner[0]):
        settings.append([inner.pop(0)])
    if any(UNKNOWN in it for [it] in settings):  # Here, unlike before a command, it may be several words.
        return Unwrapped([*settings, inner], unreadable=f"{name} is given a value that may hide its command")
    if name == "xargs" and inner:
        slot = re.search(r"-I ?(\S+)", options[0])
        inner = [it.replace(slot[1], UNKNOWN) for it in inner] if slot else [*inner, UNKNOWN]
    return Unwrapped([*settings, inner], transparent=ours and bool(inner))
