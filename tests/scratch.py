"""A scratch project with scripted agents, driven through the real command."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests import forking

# Speaks Claude Code's stream-json. A task's script runs in its worktree and sees $HERE (the scratch
# folder), $START (1 for the task's first agent), $PROMPT (a file) and the functions below.
FAKE_CLAUDE = r"""#!/bin/bash
HERE=$(cd "$(dirname "$0")/.." && pwd)
[[ $BERNSTEIN_TASK_ID ]] || { echo "2.0.0 (Claude Code)"; exit; }
key=$(printf %s "$BERNSTEIN_TASK_ID" | tr / _)
# With no script of its own, a reviewer passes the change for nothing, and is counted under TASK.review.
[[ $BERNSTEIN_ROLE == reviewer && ! -e $HERE/scripts/$key.reviewer ]] && key=$key.review lenient=1
line="$$ $BERNSTEIN_ROLE $*"; printf '%s\n' "${line//$'\n'/}" >>"$HERE/starts/$key"
START=$(($(wc -l <"$HERE/starts/$key")))
PROMPT=$HERE/prompts/$key.$START
cat >"$PROMPT"
emit() { printf '{"session_id":"%s",%s}\n' "${CONVERSATION:-talk-$$}" "$1"; }
say() { emit '"type":"assistant","message":{"content":[{"type":"text","text":"'"$1"'"}]}'; }
tool() {
  emit '"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"'"$1"'"}}]}'
}
finish() {
  finished=1
  emit '"type":"result","subtype":"success","is_error":false,"result":"'"${1:-Done.}"'","total_cost_usd":'"${COST:-0.01}"
}
api_error() {
  emit '"type":"result","subtype":"success","is_error":true,"api_error_status":'"$1"',"result":"API Error '"$1"'"'
  exit 1
}
limit() {
  emit '"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(($(date +%s) + $1))'}'
  api_error 429
}
wait_for() { for _ in {1..1200}; do [[ -e $HERE/$1 ]] && return; sleep 0.05; done; exit 99; }
emit '"type":"system","subtype":"init","model":"claude-sonnet-4-6"'
script=$HERE/scripts/$key
[[ -e $script.$BERNSTEIN_ROLE ]] && script=$script.$BERNSTEIN_ROLE
if [[ $lenient ]]; then COST=0 finish '{\"verdict\": \"pass\"}'; else source "$script"; fi
[[ $finished ]] || finish
"""
QUIET = ("--non-interactive", "--json-status")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    def task(self, name):
        return next(task for task in self.report["tasks"] if task["id"] == name)


@dataclass
class Start:
    pid: int
    role: str
    arguments: str


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def finish(self, expect=0):
        code = self.process.wait(timeout=90)
        done = Finished(
            code, *(self._log.with_suffix(end).read_text(errors="replace") for end in (".out", ".err"))
        )
        assert expect is None or code == expect, f"exit {code}\n{done.out}\n{done.err}"
        assert 'File "' not in done.err, done.err
        return done

    def kill(self):
        self.process.kill()
        self.process.wait()


class Scratch:
    def __init__(self, folder, repo_name="repo"):
        self.here = folder
        self.repo = folder / repo_name
        self.plan_file = folder / "plan.yaml"
        self.steps = []
        self.plan_settings = {}
        self._started = []
        for name in ("bin", "home", "scripts", "starts", "prompts", "logs", "tmp", repo_name):
            (folder / name).mkdir()
        (folder / "bin/claude").write_text(FAKE_CLAUDE)
        (folder / "bin/claude").chmod(0o755)
        (folder / "home/.gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.test\n")
        self.env = {
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "HERE": str(folder),
            "ANTHROPIC_API_KEY": "made-up-key-for-tests",
        }

    def init(self, files=None, gate=None, branch="main", **settings):
        """`gate` is the body of the test command, a bash script that sees $HERE."""
        gates = {"lint": False, "type_check": False, "tests": False} | settings.pop("quality_gates", {})
        if gate:
            self.set_gate(gate)
            gates |= {"tests": True, "test_command": f"bash '{self.here}/gate.sh'"}
        settings = {
            "cli": "claude",
            "max_retries": 1,
            "adaptive_parallelism": False,
            "quality_gates": gates,
        } | settings
        self.write({"README.md": "A project.\n", "bernstein.yaml": json.dumps(settings)} | (files or {}))
        subprocess.run(["git", "init", "-q", "-b", branch], cwd=self.repo, env=self.env, check=True)
        self.sh("git add -A && git commit -qm start")

    def set_gate(self, body):
        (self.here / "gate.sh").write_text(body + "\n")

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)

    def script(self, name, body, role=None):
        (self.here / "scripts" / (name.replace("/", "_") + (f".{role}" if role else ""))).write_text(
            body + "\n"
        )

    def task(self, name, body, after=(), **fields):
        self.script(name, body)
        self.steps.append({"id": name, "title": f"Do {name}", "depends_on": list(after)} | fields)

    def plan(self):
        plan = {"name": "trial", "stages": [{"name": "work", "steps": self.steps}]} | self.plan_settings
        self.plan_file.write_text(json.dumps(plan, indent=1, ensure_ascii=False))
        return str(self.plan_file)

    def launch(self, *args, cwd=None):
        log = self.here / "logs" / str(len(self._started))
        paths, cwd = (log.with_suffix(".out"), log.with_suffix(".err")), cwd or self.repo
        with paths[0].open("wb") as out, paths[1].open("wb") as err:
            if forking.suits(self.env):
                process = forking.Forked(list(map(str, args)), cwd, self.env, *paths)
            else:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "bernstein", *args],
                    cwd=cwd, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True,
                )  # fmt: skip
        self._started.append(process)
        return Running(process, log)

    def cli(self, *args, expect=0, cwd=None):
        return self.launch(*args, cwd=cwd).finish(expect)

    def start(self, *flags, cwd=None):
        return self.launch("run", self.plan(), *QUIET, *flags, cwd=cwd)

    def run(self, *flags, expect=0, cwd=None):
        return self.start(*flags, cwd=cwd).finish(expect)

    def resume(self, *flags, expect=0):
        return self.cli("resume", *QUIET, *flags, expect=expect)

    def sh(self, command, cwd=None):
        done = subprocess.run(
            ["bash", "-c", command], cwd=cwd or self.repo, env=self.env, text=True, capture_output=True
        )
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout.strip()

    def go(self, name="go"):
        """Releases scripts that are in `wait_for NAME`."""
        (self.here / name).touch()

    def workspaces(self):
        return sorted(self.here.glob("home/.local/state/bernstein/workspaces/[!.]*/[!.]*"))

    def files(self, revision="HEAD"):
        return set(self.sh(f"git -c core.quotepath=off ls-tree -r --name-only {revision}").splitlines())

    def landed(self, revision="HEAD"):
        """Task ids, oldest first."""
        log = self.sh(f"git log --reverse --format='%(trailers:key=Bernstein-Task,valueonly)' {revision} --")
        return [line for line in log.splitlines() if line]

    def starts(self, name):
        path = self.here / "starts" / name.replace("/", "_")
        rows = [line.split(" ", 2) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
        return [Start(int(pid), role, arguments) for pid, role, arguments in rows]

    def prompt(self, name, start=1):
        return (self.here / "prompts" / f"{name}.{start}").read_text()

    def records(self, kind=None):
        log = self.repo / ".sdd/audit.log"
        entries = [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log.exists() else []
        return [entry for entry in entries if kind in (None, entry["type"])]

    def reached(self, name, status):
        moves = (record["data"] for record in self.records("task.moved"))
        return any(move["task"] == name and move["target"] == status for move in moves)

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    def until_exists(self, *names):
        self.until(lambda: all((self.here / name).exists() for name in names))

    def processes(self):
        """Everything that runs in this scratch folder, all of which the test started."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid != os.getpid() and Path(process.cwd()).is_relative_to(self.here):
                    found.append(process)
        return found

    def kill_everything(self):
        for process in self._started:
            process.kill()
            process.wait()
        while found := self.processes():
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)
            time.sleep(0.01)
