"""A backend as a third party would write one. Its machine is another folder, $FARAWAY, and it shares no files.

A file named `unplugged` there breaks the connection once, and one named `down` until it is removed.
Its `bin` and `home` folders stand for what an image holds.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from bernstein.sandboxes.contract import Disconnected


def _machine():
    machine = Path(os.environ["FARAWAY"])
    with contextlib.suppress(FileNotFoundError):
        (machine / "unplugged").unlink()
        raise Disconnected("the connection broke")
    if (machine / "down").exists():
        raise ConnectionError("the service is down")
    return machine


class Process:
    def __init__(self, folder):
        self._folder, self._offsets = folder, {"stdout": 0, "stderr": 0}

    def read(self, stream):
        _machine()
        data = (self._folder / stream).read_bytes()[self._offsets[stream] :][:50]
        self._offsets[stream] += len(data)
        return data

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while not (code := (self._folder / "code").read_text()):
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.01)
        return int(code.split()[0])

    def terminate(self):
        self._signal(signal.SIGTERM)

    def kill(self):
        if self.wait(0) is None:
            self._signal(signal.SIGKILL)
            (self._folder / "code").write_text("137")

    def _signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(int((self._folder / "pid").read_text()), number)


class Sandbox:
    def __init__(self, folder):
        self._folder, self.root = folder, str(folder / "disk")

    def put(self, path, data):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        (self._folder / "upload").write_bytes(data)
        (self._folder / "upload").replace(path)

    def get(self, path):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            return Path(path).read_bytes()

    def remove(self, path):
        Path(path).unlink(missing_ok=True)

    def listing(self, folder):
        stamps = {}
        for path in Path(folder).glob("*"):
            with contextlib.suppress(FileNotFoundError):
                stamps[path.name] = f"{path.stat().st_mtime_ns} {path.stat().st_size}"
        return stamps

    def run(self, name, command):
        folder = self._folder / "commands" / name
        folder.mkdir(parents=True)
        for file in ("stdout", "stderr", "code"):
            (folder / file).touch()
        (folder / "stdin").write_text(command.stdin)
        errors = "stdout" if command.merge_output else "stderr"
        script = f'trap : TERM; echo $$; exec >&-; "$@" <"$0/stdin" >>"$0/stdout" 2>>"$0/{errors}"; echo $? >"$0/code"'
        # An orphan in a session of its own, so that no signal to the bridge's family reaches it.
        pid = subprocess.check_output(
            ["setsid", "--fork", "sh", "-c", script, folder, *command.argv],
            cwd=command.cwd,
            env={
                "PATH": f"{self._folder.parent}/bin:/usr/bin:/bin",
                "HOME": str(home) if (home := self._folder.parent / "home").exists() else self.root,
                **command.environment,
            },
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        (folder / "pid").write_bytes(pid)
        return Process(folder)

    def attach(self, name):
        folder = self._folder / "commands" / name
        return Process(folder) if (folder / "pid").exists() else None


class Faraway:
    shares_files = shares_programs = False
    honours = ()

    def create(self, spec):
        (_machine() / spec.name / "disk").mkdir(parents=True)
        return self.attach(spec)

    def attach(self, spec):
        folder = _machine() / spec.name
        return Sandbox(folder) if folder.exists() else None

    def destroy(self, spec):
        folder = _machine() / spec.name
        for pid in folder.glob("commands/*/pid"):
            Process(pid.parent).kill()
        shutil.rmtree(folder, ignore_errors=True)


BACKEND = Faraway()
