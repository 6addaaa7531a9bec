"""Short commands of our own, such as git."""

import contextlib
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from bernstein import system
from bernstein.folders import nameless_file
from bernstein.process.identity import wait_for_exit


@dataclass(frozen=True)
class Completed:
    code: int
    stdout: bytes
    stderr: bytes


async def run(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: bytes = b"", timeout: float
) -> Completed:
    """Raises TimeoutError. Output goes to files, so a grandchild that keeps them open holds nothing up."""
    with contextlib.ExitStack() as files:
        out, err = files.enter_context(nameless_file()), files.enter_context(nameless_file())
        given = files.enter_context(nameless_file()) if stdin else None
        if given:
            given.write(stdin)
            given.seek(0)
        # In its own session, Ctrl-C does not reach it, and it cannot prompt on the terminal.
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=given or subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        try:
            with anyio.fail_after(timeout):
                code = await _reap(process)
        finally:
            await _end(process)
        out.seek(0)
        err.seek(0)
        return Completed(code, out.read(), err.read())


def run_blocking(
    argv: Sequence[str], *, env: Mapping[str, str], stdin: bytes = b"", timeout: float
) -> Completed:
    """For a program of ours that has no event loop. Raises TimeoutError."""
    try:
        done = subprocess.run(
            argv, env=env, input=stdin, capture_output=True, timeout=timeout, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{argv[0]} gave no answer in {timeout:g} s") from None
    return Completed(done.returncode, done.stdout, done.stderr)


async def _reap(process: "subprocess.Popen[bytes]") -> int:
    await wait_for_exit(process.pid)
    pause = 0.001
    while (code := process.poll()) is None:
        await anyio.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return code


async def _end(process: "subprocess.Popen[bytes]") -> None:
    """Until we reap a child its pid stays ours. TERM comes first, so that git removes its lock files."""
    for number in (signal.SIGTERM, system.KILL):
        if process.poll() is None:
            system.send_signal(process.pid, number, group=True)
            with anyio.move_on_after(1, shield=True):
                await _reap(process)


def start_detached(
    argv: Sequence[str], *, cwd: Path, log: Path, env: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    """Start something that goes on after the terminal has closed."""
    with log.open("wb") as output:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
