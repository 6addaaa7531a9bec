"""The program that an agent's CLI runs before each tool call: `hook SIGNAL_FOLDER CLI`.

It carries the call to the run and the answer back, and looks at the agent's disk for a run that cannot. It is
copied next to `bernstein.agent_requests` into each agent's scratch folder and uses the standard library alone, so it
starts quickly and runs in any sandbox.
"""

from __future__ import annotations  # An image may have Python 3.8.

import glob
import json
import os
import sys
from itertools import islice
from typing import Any

from bernstein import agent_requests

KIND = "tool"
BLOCK = 2
MOST_MATCHES = 1000
CONTENTS = ("content", "old_string", "new_string", "new_source", "edits", "old", "new")
_LONGEST_CONTENT = 2000


def look_up(kind: str, path: str) -> Any:
    """All that judging a call needs to know of a disk."""
    if kind == "matches":
        return list(islice(glob.iglob(path), MOST_MATCHES + 1))
    if kind == "is_folder":
        return os.path.isdir(path)
    return os.path.realpath(os.path.expanduser("~") if kind == "home" else path)


def ask(folder: str, tool: str, arguments: dict[str, Any], cwd: str = "") -> str | None:
    """Why the call may not be made, or None if it may. It waits for as long as the agent lives."""
    brief = {key: str(it)[:_LONGEST_CONTENT] if key in CONTENTS else it for key, it in arguments.items()}
    seen: list[tuple[str, str, Any]] = []
    while True:
        name = agent_requests.post(folder, KIND, tool=tool, arguments=brief, cwd=cwd, seen=seen)
        reply = agent_requests.collect(folder, name, float("inf")) or {}
        if not reply.get("look_up"):
            return None if reply.get("allow") is True else str(reply.get("error") or "Denied.")
        seen += [(kind, path, look_up(kind, path)) for kind, path in reply["look_up"]]


def main() -> int:
    folder, cli = sys.argv[1:]
    call = json.load(sys.stdin.buffer)
    tool = call["tool_name"]
    if server := call.get(
        "mcp_context"
    ):  # Gemini's own name for the tool does not say where the server's ends.
        tool = f"mcp__{server['server_name']}__{server['tool_name']}"
    arguments = call.get("tool_input")
    if refusal := ask(folder, tool, arguments if isinstance(arguments, dict) else {}, call.get("cwd", "")):
        sys.stderr.write(refusal)
        return BLOCK
    if cli == "claude":  # It is started with nothing allowed, so that it can do nothing without this hook.
        json.dump(
            {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}, sys.stdout
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
