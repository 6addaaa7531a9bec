"""Starts `bernstein` by forking a process that has loaded it, since loading is most of a short test's time.

The result is still a process of its own, in its own session, that runs the command's real `main`.
"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

_TEMP = tempfile.gettempdir()
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


def suits(environment):
    """The interpreter reads some variables only as it starts."""
    return environment.get("LANG") == "C.UTF-8" and not any(
        it.startswith(("PYTHON", "LC_")) for it in environment
    )


class Forked:
    """As much of `subprocess.Popen` as tests use."""

    def __init__(self, args, cwd, environment, out, err):
        self._process = _CONTEXT.Process(
            target=_run, args=(args, os.path.abspath(cwd), environment, out, err)
        )
        # The first call starts the server, which must not live, or have its socket, in a test's scratch folder.
        with contextlib.chdir(Path(__file__).parents[1]), mock.patch.object(tempfile, "tempdir", _TEMP):
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("bernstein", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _run(args, cwd, environment, out, err):
    from bernstein.cli import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    tempfile.tempdir = None
    for number, (path, mode) in enumerate([(os.devnull, "rb"), (out, "ab"), (err, "ab")]):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    if "SIMULATE_MACOS" in environment:
        from tests.macos import simulate

        simulate(Path(environment["HERE"]))
    sys.argv = ["bernstein", *args]
    main()
