"""The agent with no model behind it, for the demo, benchmarks and replays. The `generic` adapter runs it.

It is `sh`, which starts in a millisecond, where Python would distort a benchmark, and is in every sandbox.
"""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bernstein.config.model import GenericAgent

PROGRAM = "scripted_agent"
NO_SCRIPT = "the recording has no such attempt"


class Script(NamedTuple):
    """Shell commands, and the sessions that run them. What is left out matches any."""

    commands: str
    task: str | None = None
    attempt: int | None = None
    role: str | None = None


def write_agent(folder: Path, scripts: Iterable[Script]) -> GenericAgent:
    """A session runs the first script that matches it, and refuses its task if none does."""
    folder.mkdir(exist_ok=True)
    lines = ['case "$BERNSTEIN_TASK_ID\t$BERNSTEIN_ATTEMPT\t$BERNSTEIN_ROLE" in']
    for number, (commands, *session) in enumerate(scripts):
        (file := folder / f"{number}.sh").write_bytes(commands.encode())
        pattern = "'\t'".join("*" if it is None else shlex.quote(str(it)) for it in session)
        lines.append(f"{pattern}) . {shlex.quote(str(file))} ;;")
    lines += [f'*) echo "BERNSTEIN:REFUSED {NO_SCRIPT}" ;;', "esac\n"]
    (folder / PROGRAM).write_bytes("\n".join(lines).encode())
    return GenericAgent(command=f". {shlex.quote(str(folder / PROGRAM))}")
