"""Runs one adapter's command as the runtime would, with nothing else around it."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from bernstein.adapters.contract import Adapter, AgentEvent, Began, Launch, Result, Trouble, Used
from bernstein.core.agent_reports import Usage


@dataclass
class Session:
    events: list[AgentEvent] = field(default_factory=list)
    lines: list[tuple[str, bytes]] = field(default_factory=list)
    """The raw output, each line with the name of its stream."""
    code: int | None = None

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def outcome(self) -> Result | Trouble | None:
        return next(reversed(self.all(Result | Trouble)), None)

    @property
    def usage(self) -> Usage:
        return self.all(Used)[-1].usage if self.all(Used) else Usage()

    @property
    def conversation(self) -> str:
        return self.all(Began)[-1].conversation


def drive(
    adapter: Adapter, launch: Launch, earlier: Usage, stop_when: Callable[[Session], object] | None = None
) -> Session:
    """Sends SIGTERM after a fatal trouble or once `stop_when` holds. The test's timeout bounds the rest."""
    command, parser, session = adapter.command(launch), adapter.parser(earlier), Session()
    for name, text in {"prompt": launch.prompt, **command.files}.items():
        (launch.scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (launch.scratch / name).write_text(text)
    paths = {stream: launch.scratch / stream for stream in ("stdout", "stderr")}
    source = launch.scratch / "prompt" if command.prompt_on_stdin else os.devnull
    environment = {**launch.environment, **command.environment, "PWD": str(launch.worktree)}
    with open(source) as stdin, paths["stdout"].open("w") as stdout, paths["stderr"].open("w") as stderr:
        process = subprocess.Popen(
            command.argv, cwd=launch.worktree, env=environment, start_new_session=True,
            stdin=stdin, stdout=stdout, stderr=stderr,
        )  # fmt: skip
    seen = dict.fromkeys(paths, 0)
    stopped = False
    try:
        while session.code is None:
            time.sleep(0.02)
            session.code = process.poll()
            for stream, path in paths.items():
                *lines, rest = path.read_bytes().split(b"\n")
                for line in (lines + [rest] * (session.code is not None and rest != b""))[seen[stream] :]:
                    seen[stream] += 1
                    session.lines.append((stream, line))
                    session.events += getattr(parser, stream)(line)
            fatal = any(trouble.fatal for trouble in session.all(Trouble))
            if session.code is None and not stopped and (fatal or (stop_when and stop_when(session))):
                stopped = True
                os.killpg(process.pid, signal.SIGTERM)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for stream, line in session.lines:  # pytest shows this when a test fails
            logging.warning("%s %s", stream, line[:1500].decode(errors="replace"))
    session.code = session.code if session.code >= 0 else None
    session.events += parser.exited(session.code)
    return session
