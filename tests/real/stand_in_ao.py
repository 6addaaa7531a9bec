"""Plays `ao` 0.12.6 as its source has it. As there, it is the daemon that starts Claude Code, under tmux."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path

DATA, RUN_FILE = Path(os.environ["AO_DATA_DIR"]), Path(os.environ["AO_RUN_FILE"])
HOOKS = {"UserPromptSubmit": "active", "PreToolUse": "active", "PermissionRequest": "blocked", "Stop": "idle"}


def load(name):
    return json.loads((DATA / name).read_text())


def save(name, value):
    (DATA / f"new{os.getpid()}").write_text(json.dumps(value))
    (DATA / f"new{os.getpid()}").rename(DATA / name)


def flags(words, *valued, switches=()):
    parser = argparse.ArgumentParser()
    for name in valued:
        parser.add_argument(f"--{name}", required=True)
    for name in switches:
        parser.add_argument(f"--{name}", action="store_true")
    return vars(parser.parse_args(words))


def daemon():
    DATA.mkdir()
    RUN_FILE.touch()
    while not (DATA / "spawn").exists():
        time.sleep(0.1)
    asked, project, config = load("spawn"), load("project"), load("config")
    name = f"{project['id']}-1"
    worktree = DATA / "worktrees" / project["id"] / name
    add = ["worktree", "add", "-b", f"ao/{name}/root", worktree, f"refs/heads/{config['defaultBranch']}"]
    subprocess.run(["git", "-C", project["path"], *add], check=True)
    for command in config["postCreate"]:
        subprocess.run(["sh", "-c", command], cwd=worktree, check=True)

    file, trust = worktree / ".claude/settings.local.json", Path.home() / ".claude.json"
    settings, known = json.loads(file.read_text()), json.loads(trust.read_text())
    for event, state in HOOKS.items():
        hook = {"type": "command", "command": f"ao hooks claude-code {state}"}
        settings["hooks"].setdefault(event, []).append({"hooks": [hook]})
    file.write_text(json.dumps(settings))
    file.with_name(".gitignore").write_text("/.gitignore\n/settings.local.json\n")
    known.setdefault("projects", {})[str(worktree)] = {"hasTrustDialogAccepted": True}
    trust.write_text(json.dumps(known))

    agent = config["agentConfig"]
    argv = ["claude", "--session-id", str(uuid.uuid5(uuid.NAMESPACE_OID, name)), "--model", agent["model"]]
    argv += [
        "--permission-mode",
        {"accept-edits": "acceptEdits"}[agent["permissions"]],
        "--",
        asked["prompt"],
    ]
    launch = shlex.join(["env", *(f"{key}={it}" for key, it in config["env"].items()), *argv])
    save("state", "idle")
    size = ["-x", "220", "-y", "50"]
    subprocess.run(["tmux", "new-session", "-d", "-s", name, *size, "-c", worktree, launch], check=True)
    save("session", name)
    time.sleep(600)


match sys.argv[1:]:
    case ["daemon"]:
        daemon()
    case ["status", "--json"]:
        json.dump({"state": "ready" if RUN_FILE.exists() else "stopped"}, sys.stdout)
    case ["project", "add", *rest]:
        save("project", flags(rest, "path", "id"))
    case ["project", "set-config", name, "--config-json", config] if name == load("project")["id"]:
        save("config", json.loads(config))
    case ["spawn", *rest]:
        asked = flags(rest, "project", "harness", "mode", "name", "prompt", switches=["skip-agent-check"])
        assert len(asked["prompt"].encode()) <= 4096 and len(asked["name"]) <= 20
        save("spawn", asked)
        while not (DATA / "session").exists():
            time.sleep(0.1)
    case ["session", "ls", "--include-terminated", "--json"]:
        json.dump({"data": [{"id": load("session")}]}, sys.stdout)
    case ["session", "get", name, "--json"] if name == load("session"):
        json.dump({"session": {"isTerminated": False, "activity": {"state": load("state")}}}, sys.stdout)
    case ["hooks", "claude-code", state]:
        save("state", state)
    case _:
        sys.exit(f"unknown command {sys.argv[1:]}")
