"""The bridge to a sandbox, which runs a job's command through a backend. Jobs' records name this module."""

import contextlib
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bernstein import system
from bernstein.process.bridge import FETCH_EVERY, TERM_GRACE, OutputRelay, error_line
from bernstein.process.jobs import DETACHED, OUTAGE, QUEUED, RELEASED, UNFETCHED
from bernstein.process.note import announce_paths, known_to_rules
from bernstein.retry import Retry
from bernstein.sandboxes import bridge_config, translation
from bernstein.sandboxes.contract import (
    Command,
    Disconnected,
    Mount,
    Process,
    Sandbox,
    SandboxError,
    SandboxSpec,
    Stream,
)
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.remote import RemoteBackend
from bernstein.sandboxes.shared_mounts import pinned_submodules
from bernstein_supervisors import Backoff

if TYPE_CHECKING:
    from bernstein.sandboxes.copying import Copier

_T = TypeVar("_T")

FAILED = 125
MAIN = "main"
POLL_SECONDS, SLOWEST_REMOTE_POLL = 0.05, 1.0
QUEUED_EVERY = 0.5
_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
_CONNECT = Retry(Disconnected, Backoff(initial=0.5, maximum=2), tries=3)
_RECONNECT = Retry(Disconnected, Backoff(initial=0.1, maximum=60, factor=4), tries=8)


class _Unavailable(SandboxError):
    """A machine elsewhere could not be had, or was lost."""


class SandboxBridge:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = bridge_config.SandboxBridgeConfig.decode((folder / bridge_config.FILE).read_bytes())
        self._backend = backend_named(self._config.backend)
        self._copier: Copier | None = None
        self._outputs: list[OutputRelay] = []
        self._asked_to_end: float | None = None
        self._pause = POLL_SECONDS
        self._is_waiting = True
        self._reconnect = _RECONNECT
        if isinstance(self._backend, RemoteBackend):
            self._reconnect = Retry(
                Disconnected, Backoff(initial=0.1, maximum=10), adjust=self._while_it_lasts
            )

    def run(self, *, again: bool = False) -> int:
        """`again`, it takes the place of a bridge that was killed."""
        signal.signal(signal.SIGTERM, self._ask_to_end)
        if not self._backend.shares_files:
            threading.Thread(target=self._mark_as_queued, daemon=True).start()
        try:
            self._process = self._reconnect.call_blocking(self._take_over) if again else self._start()
            if self._copier:
                (self._folder / DETACHED).touch()
            code = self._follow()
            if self._copier:
                self._connected(self._copier.exchange_signals)
                self._connected(self._copier.fetch)
                (self._folder / UNFETCHED).unlink()
            return code
        except (Disconnected, _Unavailable) as error:
            (self._folder / OUTAGE).write_text(f"The {self._config.backend} sandbox failed. {error}")
            raise
        finally:
            (self._folder / DETACHED).unlink(missing_ok=True)
            with contextlib.suppress(Exception):  # It stays due, and is tried again when the job ends.
                self.release()

    def release(self) -> None:
        spec = replace(self._config.spec, state=self._folder / self._config.spec.state.name)
        with (self._folder / bridge_config.FILE).open() as lock:
            system.lock(lock.fileno())
            if (self._folder / RELEASED).exists():
                return
            # Once a job's folder has been put aside, its worktree is someone else's.
            if (self._folder / UNFETCHED).exists() and spec == self._config.spec:
                self._salvage()
            self._backend.destroy(spec)
            (self._folder / RELEASED).touch()

    def _salvage(self) -> None:
        if sandbox := self._backend.attach(self._config.spec):
            if process := sandbox.attach(MAIN):
                process.kill()
            try:
                self._copier_for(sandbox).fetch(while_running=True)
            except Disconnected:
                raise
            except (SandboxError, OSError) as error:
                sys.stderr.write(f"{error}\n")
            else:
                (self._folder / UNFETCHED).unlink()

    def _start(self) -> Process:
        config, spec = self._config, self._config.spec
        for folder in (spec.state, Path(config.places["scratch"])):
            folder.mkdir(exist_ok=True)
        command = translation.command_of(config, self._folder, os.environ)
        if self._backend.shares_files:
            spec = replace(spec, mounts=[*spec.mounts, *self._own_mounts(command.environment["HOME"])])
        if not self._backend.shares_programs:
            command = translation.for_an_image(command, config, spec.mounts)
        sandbox = self._create(spec)
        if not self._backend.shares_files:
            self._copier = self._copier_for(sandbox)
            _RECONNECT.call_blocking(partial(self._copier.send, translation.nameless_files(config)))
            _RECONNECT.call_blocking(self._copier.exchange_signals)
            command = translation.renamed(command, self._copier.inwards)
            (self._folder / UNFETCHED).touch()
        self._announce_paths(command)
        self._relay_output()
        return _RECONNECT.call_blocking(lambda: sandbox.attach(MAIN) or sandbox.run(MAIN, command))

    def _mark_as_queued(self) -> None:
        """Waiting for a machine, and copying to and from it, are no part of the command's time."""
        while True:
            if self._is_waiting:
                with contextlib.suppress(OSError):
                    (self._folder / QUEUED).touch()
            time.sleep(QUEUED_EVERY)

    def _create(self, spec: SandboxSpec) -> Sandbox:
        if not isinstance(self._backend, RemoteBackend):
            return self._backend.create(spec)
        try:
            return _CONNECT.call_blocking(partial(self._backend.create, spec))
        except SandboxError as error:
            # The check before the run passed, so a key or a quota has run out since.
            raise _Unavailable(str(error)) from error

    def _take_over(self) -> Process:
        self._attach_again()
        self._relay_output()
        return self._process

    def _relay_output(self) -> None:
        """From the command's start on, the job's output is the command's alone. So its size says what was passed on."""
        note, sizes = self._config.spec.state / "output-begins", [os.fstat(it).st_size for it in (1, 2)]
        if not note.exists():
            note.write_text(" ".join(map(str, sizes)))
        written = [now - int(then) for now, then in zip(sizes, note.read_text().split(), strict=True)]
        rename = self._copier.outwards.in_bytes if self._copier else None
        self._outputs = [
            OutputRelay(it, rename, None, count) for it, count in zip(_STREAMS, written, strict=True)
        ]

    def _announce_paths(self, command: Command) -> None:
        inside = self._copier.inwards if self._copier else str
        folders = {name: inside(self._config.places[name]) for name in ("signals", "scratch")}
        variables = known_to_rules(command.environment)
        announce_paths(
            self._folder, {**folders, "worktree": command.cwd, "variables": variables, "sandboxed": True}
        )

    def _own_mounts(self, home: str) -> list[Mount]:
        state = self._config.spec.state
        for name in ("home", bridge_config.TEMP):
            (state / name).mkdir()
        mounts = [Mount(home, writable=True, source=str(state / "home"))]
        if self._config.git:
            mounts += pinned_submodules(Path(self._config.places["work"]))
        return mounts

    def _follow(self) -> int:
        self._fetched, self._terminated, self._broke_off = time.monotonic(), False, False
        while (code := self._connected(self._step)) is None:
            pass
        for output in self._outputs:
            output.finish()
        return code

    def _connected(self, action: Callable[[], _T]) -> _T:
        def attempt() -> _T:
            if self._broke_off:
                self._attach_again()
            self._broke_off = True
            result = action()
            self._broke_off = False
            return result

        return self._reconnect.call_blocking(attempt)

    def _while_it_lasts(self, _: Disconnected, pause: float) -> float | None:
        """Its command is probably still at work, and to start another would be to pay twice."""
        self._is_waiting = True
        age = time.time() - (self._folder / bridge_config.FILE).stat().st_mtime
        return None if (self._asked_to_end and pause > 1) or age > self._config.spec.lifetime else pause

    def _step(self) -> int | None:
        if self._asked_to_end and not self._terminated:
            self._process.terminate()
            self._terminated = True
        elif self._asked_to_end and time.monotonic() - self._asked_to_end > TERM_GRACE:
            self._process.kill()
        passed = sum(output.passed for output in self._outputs)
        behind = [output.pass_on(self._process) for output in self._outputs]
        if self._asked_to_end or passed != sum(output.passed for output in self._outputs):
            self._pause = POLL_SECONDS
        code = self._process.wait(0 if any(behind) else self._pause)
        self._is_waiting = code is not None
        if code is not None:
            if self._copier:
                self._process.kill()  # What it left running would change files as they are copied.
            for output in self._outputs:
                while output.pass_on(self._process):
                    pass
            return code
        if self._copier:
            # Each round costs requests, so they grow rarer while nothing happens.
            is_busy = self._copier.exchange_signals()
            self._pause = POLL_SECONDS if is_busy else min(self._pause * 1.3, SLOWEST_REMOTE_POLL)
            if time.monotonic() - self._fetched > FETCH_EVERY:
                with contextlib.suppress(SandboxError):  # Only the last copy has to succeed.
                    self._copier.fetch(while_running=True)
                self._fetched = time.monotonic()
        return None

    def _attach_again(self) -> None:
        try:
            sandbox = self._backend.attach(self._config.spec)
        except SandboxError as error:  # Even a refused key may be mended while the command works on.
            raise Disconnected(str(error)) from error
        if not sandbox or not (process := sandbox.attach(MAIN)):
            raise _Unavailable("It was lost while the command ran.")
        self._process = process
        if not self._backend.shares_files:
            self._copier = self._copier or self._copier_for(sandbox)
            self._copier.sandbox = sandbox
        for output in self._outputs:
            output.rewind()

    def _copier_for(self, sandbox: Sandbox) -> "Copier":
        from bernstein.sandboxes.copying import Copier

        return Copier(sandbox, self._config)

    def _ask_to_end(self, *_: object) -> None:
        self._asked_to_end = self._asked_to_end or time.monotonic()


def main(verb: str) -> int:
    warnings.simplefilter("ignore")  # What an SDK has to say would become part of the command's output.
    logging.disable()
    try:
        bridge = SandboxBridge(Path.cwd())
        if verb != "release":
            return bridge.run(again=verb == "attach")
        bridge.release()
        return 0
    except Exception as error:
        sys.stderr.write(f"{bridge_config.FAILURE}{error_line(error)}\n")
        return FAILED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
