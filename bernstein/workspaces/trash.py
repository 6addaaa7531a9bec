"""Removing folders without waiting for it. One may hold gigabytes, and a run's end should not take that long."""

import os
import secrets
from pathlib import Path

import anyio

from bernstein.folders import remove_folder
from bernstein.process.command import start_detached
from bernstein.process.identity import Identity

WAIT_SECONDS = 2
_REMOVE = 'for it; do rm -rf "$it" || { chmod -R u+rwX "$it"; rm -rf "$it"; }; done'


def put(pool: Path, *folders: Path) -> None:
    """They move beside the pool, where any repository's next run finds what a reboot has left of them."""
    for folder in folders:
        try:
            folder.rename(pool.parent / f".{secrets.token_hex(8)}.trash")
        except OSError:
            remove_folder(folder)


def contents(pool: Path) -> list[Path]:
    return list(pool.parent.glob(".*.trash"))


async def empty_in_background(pool: Path, *, wait: bool) -> None:
    """With `wait`, small folders have gone by the time that it returns."""
    if folders := contents(pool):
        script = f"({_REMOVE}) & wait" if wait else f"({_REMOVE}) &"
        argv = ["/bin/sh", "-c", script, "sh", *map(str, folders)]
        shell = start_detached(argv, cwd=Path("/"), log=Path(os.devnull))
        try:
            with anyio.move_on_after(WAIT_SECONDS):
                if process := Identity.of(shell.pid):
                    await process.exited()
        finally:
            if wait:
                shell.kill()  # The removal goes on, and is no child of ours.
            shell.wait()
