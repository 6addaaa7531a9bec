"""Linux and macOS: `flock`, process groups, and a shell as the wrapper."""

import contextlib
import fcntl
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

KILL = signal.SIGKILL

_WRAPPER = """
_job=$1 _limit=$2 _stdin=$3 _stderr=$4 _note=; shift 4
read -r _go _tied && [ "$_go" = go ] || exit
trap '_note=" signalled"' TERM HUP
[ -z "$_tied" ] || {
  ( trap '' TERM; read -r _ <&9; kill -TERM 0; command -p sleep 10; kill -KILL 0 ) &
} 9<&0
# In steps, so that however long the machine is paused, it costs one step.
( trap '' TERM
  while [ "$_limit" -gt 0 ]; do
    command -p sleep $((_limit < 30 ? _limit : 30)) || exit
    _limit=$((_limit - 30))
  done
  : >"$_job/overdue"; kill -TERM 0; command -p sleep 10; kill -KILL 0 ) &
"$@" <"$_stdin" >>"$_job/stdout" 2>>"$_job/$_stderr"
{ echo "$?$_note"; times; } >"$_job/exit"
kill -KILL 0
"""


def lock(descriptor: int) -> None:
    """Waits for it. Closing the file releases it, and so does its holder's death."""
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def send_signal(pid: int, number: int, *, group: bool = False) -> None:
    """With `group`, also to what it started. One that has gone, or is another user's, is passed over."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        (os.killpg if group else os.kill)(pid, number)


def start_wrapper(
    name: str,
    job: Sequence[str],
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    pass_fds: Sequence[int],
) -> "subprocess.Popen[bytes]":
    """It runs `argv` once it has read the line `go`. After `go tied`, the end of its input ends the job.

    `job` is the job's folder, its limit in seconds, the path of its input, and the name of its file for errors.
    """
    exports, argv = _keeping_library_paths(argv, env)
    return subprocess.Popen(
        ["/bin/sh", "-c", exports + _WRAPPER, name, *job, *argv],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
        pass_fds=pass_fds,
    )


def _keeping_library_paths(argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, Sequence[str]]:
    """macOS removes DYLD_* as its /bin/sh starts, so each shell of ours sets them again.

    Gives what the wrapper begins with, and the command.
    """
    lost = {name: it for name, it in env.items() if re.fullmatch(r"DYLD_\w+", name, re.ASCII)}
    exports = "".join(f"export {name}={shlex.quote(it)}; " for name, it in lost.items())
    match argv:
        case ["sh" | "/bin/sh" as shell, "-c", script, *rest]:
            return exports, [shell, "-c", exports + script, *rest]
    return exports, argv
