"""For a program of ours that is a job's command, and runs the agent as its child."""

import signal
import subprocess
import sys
from collections.abc import Sequence


def start_inner(argv: Sequence[str], output: int | None = None) -> "subprocess.Popen[bytes]":
    """Signals go to the whole job. We stay, since the agent needs us until it has gone."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        # The job's sockets may be for a program further in.
        return subprocess.Popen(argv, stdout=output, stderr=output, close_fds=False)
    except OSError as error:
        sys.stderr.write(f"{argv[0]}: {error.strerror}\n")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def exit_code(child: "subprocess.Popen[bytes]") -> int:
    """It waits, and gives the code as a shell would."""
    code = child.wait()
    return code if code >= 0 else 128 - code
