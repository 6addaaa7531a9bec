"""Takes the user's message to a running agent. As a program, it is Claude Code's PostToolUse hook."""

import json
import os
import sys
from pathlib import Path


def take_message(signal_dir: Path) -> str | None:
    """Renames the file first, so that each message is delivered once even when tools run in parallel."""
    taken = signal_dir / f".COMMAND.{os.getpid()}"
    try:
        (signal_dir / "COMMAND").rename(taken)
    except FileNotFoundError:
        return None
    message = taken.read_text(encoding="utf-8", errors="replace").strip()
    taken.unlink()
    return f"The user sent you this message while you were working:\n{message}" if message else None


def main(signal_dir: str) -> None:
    if json.load(sys.stdin).get("agent_id"):  # a subagent's tool call; the message is for the main agent
        return
    if message := take_message(Path(signal_dir)):
        output = {"hookEventName": "PostToolUse", "additionalContext": message}
        json.dump({"hookSpecificOutput": output}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
