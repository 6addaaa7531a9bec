"""Puts this process on the code paths for macOS, with the faults that macOS is known to have.

It is no Mac: the kernel, the disk and the tools are still this machine's.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from importlib import import_module

import psutil

_F_FULLFSYNC = 51
_APPLES_OWN = ("/bin/", "/usr/bin/")
_BY_PLATFORM = (
    "process.command", "process.identity", "process.strays", "environments.copies",
    "sandboxes.agent_state", "sandboxes.checks", "sandboxes.dispatch",
)  # fmt: skip


class Darwin:
    """`sys` for our modules alone, since the standard library would look for macOS's own extensions."""

    platform = "darwin"

    def __getattr__(self, name):
        return getattr(sys, name)


def simulate(here):
    """The clock is corrected once `here` has a file `clock-moved`. Full syncs are noted in `full-syncs`."""
    for name in _BY_PLATFORM:
        import_module(f"bernstein.{name}").sys = Darwin()
    for name in ("fdatasync", "sched_getaffinity", "pidfd_open", "memfd_create"):
        vars(os).pop(name, None)
    _shift_start_times(here / "clock-moved")
    _hide_environments()
    _note_full_syncs(here / "full-syncs")
    _protect_the_shell()


def _shift_start_times(flag):
    create_time = psutil.Process.create_time
    psutil.Process.create_time = lambda process: create_time(process) + 3 * flag.exists()


def _hide_environments():
    environ = psutil.Process.environ

    def unreliable(process):
        if process.pid == 1:
            raise SystemError("<built-in function proc_environ> returned a result with an exception set")
        if process.pid == os.getpid():
            raise OSError(0, "Undefined error: 0")
        return {} if process.exe().startswith(_APPLES_OWN) else environ(process)

    psutil.Process.environ = unreliable


def _note_full_syncs(file):
    control = fcntl.fcntl

    def with_full_sync(descriptor, command, *rest):
        return file.touch() if command == _F_FULLFSYNC else control(descriptor, command, *rest)

    fcntl.F_FULLFSYNC, fcntl.fcntl = _F_FULLFSYNC, with_full_sync


def _protect_the_shell():
    """/bin/sh is bash, and loses DYLD_* as it starts."""
    start, bash = subprocess.Popen.__init__, shutil.which("bash", path=os.defpath)

    def protected(process, argv, **options):
        if argv[0] == "/bin/sh":
            given = os.environ if options.get("env") is None else options["env"]
            kept = {name: it for name, it in given.items() if not name.startswith("DYLD_")}
            options |= {"env": kept, "executable": bash}
        start(process, argv, **options)

    subprocess.Popen.__init__ = protected
