"""`--detach`: the same command in the background, once it is known to have started."""

import os
import sys
import time
from functools import partial
from pathlib import Path

import anyio

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.text import say, say_json, warn
from bernstein.journal import layout
from bernstein.journal.disk import Folder
from bernstein.process.command import start_detached


def detach(arguments: list[str], json_status: bool) -> None:
    sys.exit(in_repository(partial(_detach, arguments, json_status)))


async def _detach(arguments: list[str], json_status: bool, orchestrator: Orchestrator) -> int:
    # -P keeps a folder in the user's project from standing in for one of our modules.
    command = [sys.executable, "-P", "-m", "bernstein", arguments[0], "--non-interactive", *arguments[1:]]
    folder = Folder(orchestrator.root / layout.FOLDER)
    folder.create()
    # Its own file, so that a refused start does not wipe the live run's.
    name = f"{layout.DETACHED}/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    folder.write(name, b"")
    log = folder.path / name
    child = start_detached(command, cwd=Path.cwd(), log=log)
    try:
        while child.poll() is None and not _has_begun(log):
            await anyio.sleep(0.02)
    except BaseException:
        child.terminate()
        raise
    if child.poll() in (1, 2):
        say(log.read_text(errors="replace").rstrip(), error=True)
        return child.returncode
    report = await orchestrator.status()
    warn(report.warnings)
    say(
        f"Run {report.run_id} goes on in the background (pid {child.pid}), and writes to {log}.",
        error=json_status,
    )
    say("Watch it with `bernstein live`, or end it with `bernstein stop`.", error=json_status)
    if json_status:
        say_json(report)
    return 0


def _has_begun(log: Path) -> bool:
    """Only a run's event lines begin with the time."""
    return any(line[:2].isdigit() and line[2:3] == b":" for line in log.read_bytes().splitlines())
