"""Runs a package manager in a project's folder, and says in one line why it failed."""

import re
import shlex
from dataclasses import dataclass

from bernstein.environments.contract import SetupFailed, Shell
from bernstein.text import clean, one_line

# Settings of the user's that would leave out development packages or choose another environment.
_PRELUDE = "unset NODE_ENV VIRTUAL_ENV UV_FROZEN UV_LOCKED UV_NO_DEV; export HUSKY=0 NO_COLOR=1"
_NOISE = (
    r"npm (?:error|ERR!)(?: code \w+| A complete log.*| path .*| errno .*| syscall .*)?$"
    r"|(?i:npm warn|warning|\[notice\]|info |hint:|note:)|at |.*YN00(?:00|85)|.*YN0028:(?!.* The )|.*option is deprecated"
)
_LAST_WORD = (
    r"ERROR: (?!Failed (?:to build|building))|[\w.]+(?:Error|Exception): |.*: (?:command )?not found$"
)
_FIRST_WORD = r"(?i:\berror\b|ERR[_!])|×|YN00(?:01|09|28|35|82)"


@dataclass(frozen=True)
class CommandFailure:
    command: str
    code: int | None
    output: str

    @property
    def ending(self) -> str:
        return "ran out of time" if self.code is None else f"exited with {self.code}"

    def __str__(self) -> str:
        return f"`{self.command}` {self.ending}: {cause(self.output)}"

    def error(self, mend: str = "Mend that") -> SetupFailed:
        setting = "raise quality_gates.timeout_s" if self.code is None else "set worktree_setup.setup_command"
        return SetupFailed(f"{self}. {mend}, or {setting}.", self.output)


def cause(output: str) -> str:
    """Python's tools end with the cause, and the others begin with it."""
    said = list(filter(None, map(one_line, clean(output).splitlines())))
    lines = [line for line in said if not re.match(_NOISE, line)] or said
    if last := [line for line in lines if re.match(_LAST_WORD, line)]:
        lines = last[-1:]
    else:
        first = next((n for n, line in enumerate(lines) if re.search(_FIRST_WORD, line)), None)
        lines = lines[-3:] if first is None else lines[first : first + 4]
    return re.sub(r"npm (?:error|ERR!) |[×╰─▶├│➤]+ ", "", " ".join(lines))[:400].rstrip(".") or "no output"


def brief(command: str) -> str:
    """For a message: without the check before it, and the options that only make it quiet or quick."""
    return re.sub(
        r"^.* && |\b[A-Z_]+=\w+ | \$\(.*\)| --(?:no-(?:audit|fund|update-\w+)|prefer-offline)", "", command
    )


async def run_in(shell: Shell, folder: str, command: str, name: str = "") -> CommandFailure | None:
    """`name` is what to call the command in a message."""
    enter = f"cd {shlex.quote(f'./{folder}')}"
    # Poetry and PDM would install into an active conda environment.
    conda = "; unset CONDA_PREFIX" if re.search(r"\b(?:poetry|pdm) ", command) else ""
    code, output = await shell(f"{_PRELUDE}{conda}; {enter} || exit; {command}", "")
    if code == 0:
        return None
    return CommandFailure(
        (f"cd {shlex.quote(folder)} && " if folder else "") + (name or command), code, output
    )
