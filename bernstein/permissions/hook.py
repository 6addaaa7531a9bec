"""The program that an agent's CLI runs before each tool call: `hook SIGNAL_FOLDER CLI`.

It only carries the call to the run and the answer back. It is copied next to `bernstein.desk` into each
agent's scratch folder and uses the standard library alone, so it starts quickly and runs in any sandbox.
"""

import json
import sys
from typing import Any

from bernstein import desk

KIND = "tool"
BLOCK = 2
_CONTENTS = ("content", "old_string", "new_string", "new_source", "edits", "old", "new")
_LONGEST_CONTENT = 2000


def ask(folder: str, tool: str, arguments: dict[str, Any], cwd: str = "") -> str | None:
    """Why the call may not be made, or None if it may. It waits for as long as the agent lives."""
    brief = {key: str(it)[:_LONGEST_CONTENT] if key in _CONTENTS else it for key, it in arguments.items()}
    name = desk.post(folder, KIND, tool=tool, arguments=brief, cwd=cwd)
    reply = desk.collect(folder, name, float("inf")) or {}
    return None if reply.get("allow") is True else str(reply.get("error") or "Denied.")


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
