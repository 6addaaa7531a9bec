"""Asking the run about a tool call that an ACP agent describes."""

import os
import re
from pathlib import Path

from bernstein.adapters.hook_program import ask
from bernstein.adapters.parsing.fields import Fields

# Gemini sends no input. A command is its call's title, and a note of this form goes with it.
_GEMINI_NOTE = re.compile(r"\[(?:in (.*?)|current working directory .*?)\](?: \((.*)\))?(?: \[background\])?")


def refusal(signal_dir: Path, call: Fields, servers: list[str]) -> str | None:
    raw, title, kind = call["rawInput"].value, call["title"].text, call["kind"].text or "other"
    arguments = dict(raw) if isinstance(raw, dict) else {}
    arguments["paths"] = [
        path for part in (*call["locations"].each, *call["content"].each) if (path := part["path"].text)
    ]
    tool = f"acp:{kind}"
    if server := call["_meta"]["gemini-cli"]["mcp"]:
        tool = f"mcp__{server['server_name'].text}__{server['tool_name'].text}"
    elif kind == "other" and (name := next((it for it in servers if title.startswith(f"{it}_")), None)):
        tool = f"mcp__{name}__{title.removeprefix(f'{name}_')}"  # as OpenCode names them
    elif kind == "other":
        tool = f"acp:{title}" if re.fullmatch(r"\w+", title) else tool
    elif kind == "execute" and not raw:
        for part in call["content"].each:
            if note := _GEMINI_NOTE.fullmatch(part["content"]["text"].text):
                arguments |= {"command": title, "cwd": note[1] or "", "description": note[2] or ""}
    elif kind == "fetch" and not raw:
        arguments["prompt"] = title
    return ask(str(signal_dir), tool, {"title": title, **arguments}, os.getcwd())
