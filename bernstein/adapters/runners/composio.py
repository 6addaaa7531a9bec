"""Runs one session of Composio's Agent Orchestrator to its end. It follows the source of ao 0.12.6.

`ao spawn` hands its work to a daemon, which starts Claude Code under tmux. The user's own daemon and tmux server are
outside the job, so this starts a private pair. The agent then has the job's sandbox, variables and deadline. If this
process is killed, they end with the job, and their files go with the workspace's temp folder.
"""

import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bernstein.adapters.contract import Result, Trouble
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.runners.mirror import BRANCH, Mirror
from bernstein.adapters.runners.spec import RunnerSpec, receive
from bernstein.adapters.runners.wire import emit
from bernstein.core.agent_reports import AgentErrorKind

POLL_SECONDS = 1.0
PATIENCE = 90.0
_SETTINGS = ".claude/settings.local.json"
_NOT_THE_AGENTS = (_SETTINGS, ".claude/.gitignore")


class Failed(Exception):
    pass


class Session:
    def __init__(self, spec: RunnerSpec, folder: Path, stack: ExitStack) -> None:
        self._spec, self._folder, self._stack = spec, folder, stack
        self._socket = folder / f"tmux-{os.getuid()}" / "default"
        self._environment = {key: it for key, it in os.environ.items() if not key.startswith(("AO_", "TMUX"))}
        self._environment |= {
            "AO_DATA_DIR": str(folder / "data"),
            "AO_RUN_FILE": str(folder / "running.json"),
            "AO_PORT": str(_free_port()),
            "TMUX_TMPDIR": str(folder),
            "SHELL": "/bin/sh",  # The start-up files of another could export what the run withholds.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        }

    def run(self, prompt: str) -> Result | Trouble:
        mirror = Mirror(Path.cwd(), self._folder / "project")
        self._stack.callback(self._copy_back, mirror)  # once the agent has been ended
        self._socket.parent.mkdir(mode=0o700)
        self._start(("tmux", "-D", "-f", os.devnull, "-S", str(self._socket)), self._socket.exists)
        self._start(("ao", "daemon"), lambda: self._ask("status")["state"] == "ready")
        session, active_at = self._spawn(mirror, prompt), time.monotonic()
        while True:
            time.sleep(POLL_SECONDS)
            found = self._ask("session", "get", session)["session"]
            state = "exited" if found["isTerminated"] else found["activity"]["state"]
            if outcome := self._outcome():
                return outcome
            # A session is also idle before it begins, as when Claude Code asks something as it starts.
            if state == "active":
                active_at = time.monotonic()
            elif state != "idle" or time.monotonic() - active_at > PATIENCE:
                screen = self._output("tmux", "-S", str(self._socket), "capture-pane", "-p", check=False)
                kind = AgentErrorKind.PERMISSION_DENIED if state == "blocked" else AgentErrorKind.OTHER
                said = f"Its session is {state}, with no answer. The screen shows: {_end_of(screen)}"
                return Trouble(kind, said)
            with suppress(subprocess.CalledProcessError):  # The agent may remove a file as it is read.
                self._copy_back(mirror)

    def _spawn(self, mirror: Mirror, prompt: str) -> str:
        task = self._folder / "task/task.md"  # ao takes a prompt of 4,096 bytes at most.
        task.parent.mkdir()
        task.write_text(prompt, encoding="utf-8")
        added, noted = self._files_to_add(mirror, task.parent), self._folder / "worktree"
        config = {
            "defaultBranch": BRANCH,
            "env": {"SHELL": os.environ.get("SHELL", "/bin/sh")},
            "postCreate": [f"cp -RP {_quoted(added)}/. . && pwd >{_quoted(noted)}"],
            "agentConfig": {"model": self._spec.model or "", "permissions": "accept-edits"},
        }
        # Claude Code's session id is derived from this name, and it refuses one that it has seen.
        project = f"task-{secrets.token_hex(6)}"
        self._output("ao", "project", "add", "--path", str(mirror.clone), "--id", project)
        self._output("ao", "project", "set-config", project, "--config-json", json.dumps(config))
        self._output(
            *("ao", "spawn", "--project", project, "--harness", "claude-code", "--mode", "tui"),
            *("--name", "bernstein", "--skip-agent-check"),
            *("--prompt", f"Your task is in the file {task}. Read all of it, then carry it out."),
        )
        return str(self._ask("session", "ls", "--include-terminated")["data"][0]["id"])

    def _files_to_add(self, mirror: Mirror, readable: Path) -> Path:
        """Links to the workspace's packages, and Claude Code's settings, to which ao adds its own hooks."""
        added, signals = self._folder / "added", self._spec.signal_dir
        (added / _SETTINGS).parent.mkdir(parents=True)
        for name in mirror.ignored:
            if not {".claude", "__pycache__"} & {*Path(name).parts} and not _is_under_link(added, name):
                (added / name).parent.mkdir(parents=True, exist_ok=True)
                (added / name).symlink_to(Path.cwd() / name)
        settings = json.loads(Path(_SETTINGS).read_bytes()) if Path(_SETTINGS).exists() else {}
        new, answer = (_quoted(self._folder / it) for it in ("answer.new", "answer"))
        keep = _hook(f"cat >{new} && mv {new} {answer}")  # ao does not pass the agent's answer on.
        for section, key, values in (
            ("permissions", "allow", ["Bash"]),
            ("permissions", "deny", ["EnterWorktree"]),
            ("permissions", "additionalDirectories", [str(readable), str(signals)]),
            ("hooks", "PostToolUse", _hook(f"touch {_quoted(signals / 'HEARTBEAT')}")),
            ("hooks", "Stop", keep),
            ("hooks", "StopFailure", keep),
        ):
            settings.setdefault(section, {}).setdefault(key, []).extend(values)
        (added / _SETTINGS).write_text(json.dumps(settings))
        return added

    def _outcome(self) -> Result | Trouble | None:
        if not (answer := self._folder / "answer").exists():
            return None
        ended = json.loads(answer.read_bytes())
        text = ended.get("last_assistant_message") or ""
        return Result(text) if ended["hook_event_name"] == "Stop" else reported(text or ended["error"])

    def _copy_back(self, mirror: Mirror) -> None:
        if (noted := self._folder / "worktree").exists():
            worktree = Path(os.fsdecode(noted.read_bytes()).removesuffix("\n"))
            if worktree.is_dir():  # ao removes it if the session cannot start.
                mirror.copy_back(worktree, *_NOT_THE_AGENTS)

    def _start(self, argv: tuple[str, ...], is_ready: Callable[[], bool]) -> None:
        log, began = self._folder / f"{argv[0]}.log", time.monotonic()
        with log.open("wb") as output:
            server = subprocess.Popen(
                argv, cwd=self._folder, env=self._environment, stdout=output, stderr=output
            )
        self._stack.callback(_end, server)
        while not is_ready():
            if server.poll() is not None or time.monotonic() - began > PATIENCE:
                said = _end_of(log.read_text(errors="replace"))
                raise Failed(f"{argv[0]} did not start. It takes ao 0.12 and tmux 3.2, or later. {said}")
            time.sleep(0.1)

    def _ask(self, *arguments: str) -> Any:
        return json.loads(self._output("ao", *arguments, "--json"))

    def _output(self, *argv: str, check: bool = True) -> str:
        done = subprocess.run(argv, cwd=self._folder, env=self._environment, capture_output=True, check=check)
        return done.stdout.decode(errors="replace")


def _is_under_link(folder: Path, name: str) -> bool:
    """Git lists a folder that holds only ignored files, and then those files."""
    return any((folder / it).is_symlink() for it in Path(name).parents)


def _hook(command: str) -> list[Any]:
    return [{"hooks": [{"type": "command", "command": command}]}]


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _end_of(text: str) -> str:
    return " ".join(text.replace("─", " ").split())[-600:]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return int(taken.getsockname()[1])


def _end(server: "subprocess.Popen[bytes]") -> None:
    server.terminate()
    try:
        server.wait(1)
    except subprocess.TimeoutExpired:
        server.kill()


def main() -> None:
    spec, prompt = receive()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ao", ignore_cleanup_errors=True))
            outcome = Session(spec, Path(folder).resolve(), stack).run(prompt)
    except subprocess.CalledProcessError as error:
        said = _end_of(error.stderr.decode(errors="replace"))
        outcome = Trouble(AgentErrorKind.OTHER, f"{error.cmd[0]} failed: {said}")
    except (Failed, OSError) as error:
        outcome = Trouble(AgentErrorKind.OTHER, str(error))
    except (ValueError, LookupError) as error:
        outcome = Trouble(AgentErrorKind.OTHER, f"ao or Claude Code gave JSON of an unknown form: {error!r}")
    emit(outcome)
    sys.exit(0 if isinstance(outcome, Result) else 1)


if __name__ == "__main__":
    main()
