"""The tools of each CLI, as actions. A tool that is not known here is an action of its own."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bernstein.extras.permissions import shell
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, unreadable
from bernstein.extras.permissions.programs import host_of

_SHELL = {"Bash", "run_shell_command", "shell", "acp:execute"}
_WRITE = {
    *("Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "replace", "edit_file", "apply_patch"),
    *("acp:edit", "acp:delete", "acp:move"),
}
_READ = {"Read", "read_file", "view_image", "acp:read"}
_SEARCH = {"Grep", "grep_search", "search", "read_many_files", "acp:search"}
_FETCH = {"WebFetch", "web_fetch", "acp:fetch"}
_WEB_SEARCH = {"WebSearch", "google_web_search", "web_search"}
# They list names or keep notes, or start helpers whose own calls come to the hook.
_FREE = {
    *("Glob", "LS", "ToolSearch", "TodoWrite", "Skill", "Agent", "Task", "TaskStop", "ReportFindings"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "ListAgents", "StructuredOutput"),
    *(
        "glob",
        "list_directory",
        "list_files",
        "write_todos",
        "update_topic",
        "activate_skill",
        "invoke_agent",
    ),
    *("complete_task", "get_internal_docs", "update_plan", "spawn_agent", "wait_agent", "list_agents"),
    *("wait", "sleep", "clocksleep", "clockcurr_time", "acp:think", "acp:todowrite", "acp:skill"),
}
_PATHS = ("file_path", "filePath", "filepath", "notebook_path", "path", "dir_path", "paths")
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class ParsedCall:
    shown: str
    reason: str
    """As the agent states it."""
    actions: tuple[Action, ...]


def read_call(tool: str, arguments: Mapping[str, Any], cwd: str, place: Place) -> ParsedCall:
    cwd = os.path.join(place.worktree, cwd)
    stated = (arguments.get(key) for key in ("description", "justification", "instruction"))
    reason = next((it for it in stated if isinstance(it, str)), "")
    if tool in _SHELL:
        script = arguments.get("command")
        script = shlex.join(script) if isinstance(script, list) else script
        if not isinstance(script, str):
            return ParsedCall(
                f"Run {arguments.get('title', tool)}", reason, (unreadable("its command is not given"),)
            )
        folder = os.path.join(
            cwd, arguments.get("dir_path") or arguments.get("workdir") or arguments.get("cwd") or ""
        )
        where = "" if place.real(folder) == place.worktree else f"in {place.shown(folder)}: "
        return ParsedCall(f"Run {where}{script}", reason, tuple(shell.actions_of(script, folder, place)))
    actions = tuple(dict.fromkeys(_actions(tool, arguments, cwd, place)))
    if tool in _WRITE or tool in _READ or tool in _SEARCH:
        verb = "Write" if tool in _WRITE else "Read" if tool in _READ else "Search"
        return ParsedCall(f"{verb} {', '.join(place.shown(it.target) for it in actions)}", reason, actions)
    given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    return ParsedCall(f"Call {tool}({given})", reason, actions)


def _actions(tool: str, arguments: Mapping[str, Any], cwd: str, place: Place) -> Iterator[Action]:
    paths = [it for key in _PATHS for it in _strings(arguments.get(key))]
    if tool in _WRITE:
        patches = (it for key in ("command", "patchText") for it in _strings(arguments.get(key)))
        paths += [path for patch in patches for path in _PATCHED.findall(patch)]
        yield from _touching("write", paths or [UNKNOWN], cwd, place, "*" if tool.startswith("acp:") else "")
    elif tool in _READ:
        yield from _touching("read", paths or [UNKNOWN], cwd, place)
    elif tool in _SEARCH:
        only = arguments.get("glob") or arguments.get("include_pattern") or arguments.get("include")
        simple = isinstance(only, str) and re.fullmatch(r"[\w*./-]+", only)
        within = os.path.basename(str(only)) if simple else "*"
        paths += [re.split(r"[*?\[{]", it)[0] or "." for it in _strings(only) if tool == "read_many_files"]
        yield from _touching("read", paths or ["."], cwd, place, within or "*")
    elif tool in _FETCH:
        text = " ".join(it for key in ("url", "prompt") for it in _strings(arguments.get(key)))
        urls = _strings(arguments.get("url")) or re.findall(r"\w+://\S+", text)
        yield from (Action("network", host) for host in list(map(host_of, urls)) or [UNKNOWN])
    elif tool in _WEB_SEARCH:
        yield Action("network", "web-search")
    elif tool.startswith("mcp__"):
        yield Action("mcp", tool.removeprefix("mcp__").replace("__", "/", 1))
        yield from _touching("read", paths, cwd, place)
    elif tool not in _FREE:
        yield Action("tool", tool.removeprefix("acp:"))


def _touching(kind: str, paths: list[str], cwd: str, place: Place, within: str = "") -> Iterator[Action]:
    for path in paths:
        path = place.home + path[1:] if path.partition("/")[0] == "~" else path
        # Some CLIs drop `..` before they follow links, and some after.
        for form in dict.fromkeys((path, os.path.normpath(path))):
            yield from place.touching(kind, form, cwd, within=within)


def _strings(value: object) -> list[str]:
    return [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str) and it]
