"""A systemd or launchd unit that keeps a repository's server up."""

import hashlib
import plistlib
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bernstein.errors import InputError

# A unit is not a place for a key: those come from the keychain, or from each agent's own login.
_VARIABLES = ("PATH", "LANG", "BERNSTEIN_AUDIT_KEY_PATH")
LOG = ".sdd/server.log"


@dataclass(frozen=True)
class Unit:
    path: Path
    text: str
    start: str
    """The command that starts it, now and at each login."""
    remove: str


def unit_for(platform: str, root: Path, command: Sequence[str], environment: Mapping[str, str]) -> Unit:
    variables = {name: environment[name] for name in _VARIABLES if environment.get(name)}
    for text in (str(root), *command, *variables.values()):
        if not text.isprintable():
            raise InputError(f"{text!r} has a character that cannot be written in a unit.")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", root.name).strip("-")[:40] or "repository"
    name = f"bernstein-{readable}-{hashlib.sha256(bytes(root)).hexdigest()[:6]}"
    home = Path(environment.get("HOME") or Path.home())
    if platform == "darwin":
        return _launchd(home / f"Library/LaunchAgents/local.{name}.plist", root, command, variables)
    folder = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    return _systemd(folder / f"systemd/user/{name}.service", root, command, variables)


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemd(path: Path, root: Path, command: Sequence[str], variables: Mapping[str, str]) -> Unit:
    # The last slash keeps a space or a backslash from ending the line.
    folder = f"{root}/".replace("%", "%%")
    words = [command[0], *(word.replace("$", "$$") for word in command[1:])]
    lines = [
        "[Unit]",
        f"Description=Bernstein task server for {folder}",
        "",
        "[Service]",
        f"WorkingDirectory={folder}",
        f"ExecStart={' '.join(map(_quoted, words))}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        "# Agents outlive a crash, and the next start adopts them.",
        "KillMode=process",
        "Restart=on-failure",
        "RestartSec=5",
        "# 3 and 130 are orderly ends with tasks left. 2 is a mistake that a restart would not mend.",
        "SuccessExitStatus=3 130",
        "RestartPreventExitStatus=2",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return Unit(
        path,
        "\n".join(lines) + "\n",
        f"systemctl --user daemon-reload && systemctl --user enable --now {path.name}",
        f"systemctl --user disable --now {path.name} && rm {shlex.quote(str(path))}",
    )


def _launchd(path: Path, root: Path, command: Sequence[str], variables: Mapping[str, str]) -> Unit:
    job = {
        "Label": path.stem,
        "ProgramArguments": list(command),
        "WorkingDirectory": str(root),
        "EnvironmentVariables": dict(variables),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,
        "StandardOutPath": str(root / LOG),
        "StandardErrorPath": str(root / LOG),
    }
    file = shlex.quote(str(path))
    return Unit(
        path,
        plistlib.dumps(job).decode(),
        f"launchctl bootstrap gui/$(id -u) {file}",
        f"launchctl bootout gui/$(id -u) {file} && rm {file}",
    )
