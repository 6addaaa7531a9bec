"""What the mock model says.

A test gives the server a list of steps and gets back a cue to put in a prompt. The number of tool results
after the last cue in a request says which step is next, so the server keeps no state per conversation.
A task's tester and reviewer are shown its cue too, and take steps of their own.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

FINAL_TEXT = "MOCK_DONE"
SAY_WHERE = 'echo "HERE:$PWD:"'
"""After a step has run this, `Write` uses absolute paths, as some edit tools demand."""

TO_A_REVIEWER, TO_A_TESTER = "## Your verdict", "## You are this task's tester"

SHELL_TOOLS = (
    *("bash", "exec_command", "shell_command", "shell", "run_shell_command"),
    *("run_commands", "run_command", "execute", "execute_bash", "terminal"),
)
WRITE_TOOLS = ("write", "write_file", "create", "editor")
TOOL_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")


@dataclass(frozen=True)
class Run:
    """Calls the client's shell tool."""

    command: str


@dataclass(frozen=True)
class Write:
    """Creates a file of one line with the client's own edit tool."""

    path: str
    line: str


@dataclass(frozen=True)
class CallMcp:
    server: str
    tool: str
    arguments: Json | None = None


@dataclass(frozen=True)
class Say:
    """The final answer."""

    text: str


Step = Run | Write | CallMcp | Say


@dataclass(frozen=True)
class Script:
    author: Sequence[Step]
    tester: Sequence[Step] = ()
    reviewer: Sequence[Step] = ()
    """Unless it says something else, it then passes the change and accepts the findings that it was shown."""

    def steps_for(self, prompt: str) -> Sequence[Step]:
        if TO_A_REVIEWER not in prompt:
            return self.tester if TO_A_TESTER in prompt else self.author
        accepts = re.findall(r"(?m)^- ([0-9a-f]{16}) ", prompt.partition("## Findings")[2])
        return [*self.reviewer, Say(json.dumps({"verdict": "pass", "reason": "Fine.", "accepts": accepts}))]


@dataclass(frozen=True)
class Reply:
    """Either text or one tool call. Both together are a free-form tool and its input."""

    text: str = ""
    tool: str = ""
    arguments: Json | None = None


def decide(body: Json, scripts: Mapping[str, Script]) -> Reply:
    steps: Sequence[Step] = ()
    done = 0
    for text in _turns(body.get("messages") or body.get("input") or body.get("contents")):
        if text is None:
            done += 1
        elif cues := re.findall(r"script-\d+-cue", text):
            steps, done = scripts[cues[-1]].steps_for(text), 0
    answer = next((step.text for step in steps if isinstance(step, Say)), FINAL_TEXT)
    tools = offered_tools(body)
    if not tools:  # aider, a server without tools, or a side request such as for a title
        edits = [step for step in steps if isinstance(step, Write) and "SEARCH/REPLACE" in json.dumps(body)]
        return Reply(answer + "".join(map(_search_and_replace, edits)))
    match steps[done] if done < len(steps) else None:
        case Run(command):
            return _run(command, tools)
        case Write(path, line):
            here = re.findall(r"HERE:(/[^:]*):", json.dumps(body, ensure_ascii=False))
            return _write(f"{here[-1]}/{path}" if here else path, line, tools)
        case CallMcp(server, tool, arguments):
            reply = _call_mcp(server, tool, tools)
            return Reply(tool=reply.tool, arguments=arguments) if arguments else reply
    if "submit_and_exit" in tools:  # Cline keeps asking until this is called
        return _call("submit_and_exit", tools, {"summary": answer})
    return Reply(answer)


def offered_tools(body: Json) -> dict[str, Json]:
    """Each tool's parameter schema, by name."""
    entries = list(body.get("tools") or [])
    if isinstance(body.get("input"), list):
        entries += [item for item in body["input"] if item.get("type") == "additional_tools"]
    found: dict[str, Json] = {}
    while entries:
        entry = entries.pop()
        if group := entry.get("functionDeclarations") or entry.get("tools"):
            entries += group
        else:
            tool = entry.get("function", entry)
            keys = ("input_schema", "parameters", "parametersJsonSchema")
            found[tool.get("name", "")] = next((tool[key] for key in keys if tool.get(key)), {})
    return found


def _turns(node: Any) -> Iterator[str | None]:
    """The user's text in order, and None for each tool result."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _turns(item)
    elif isinstance(node, dict):
        if node.get("role") == "tool" or node.get("type") in TOOL_RESULTS or "functionResponse" in node:
            yield None
        elif node.get("role", "user") == "user":
            for key in ("content", "parts", "text"):
                yield from _turns(node.get(key))


def _run(command: str, tools: Mapping[str, Json]) -> Reply:
    if name := _named(SHELL_TOOLS, tools):
        return _call(name, tools, {"command": command, "cmd": command, "commands": [command]})
    if "exec" in tools:  # Codex's newer models get only a JavaScript runner
        return Reply(f"text(await tools.exec_command({json.dumps({'cmd': command})}))", "exec")
    return Reply(tool="bash", arguments={"command": command})  # as models do, it tries a tool that it lacks


def _write(path: str, line: str, tools: Mapping[str, Json]) -> Reply:
    if name := _named(WRITE_TOOLS, tools):
        values = dict.fromkeys(("file_path", "filePath", "filepath", "path"), path)
        return _call(name, tools, values | dict.fromkeys(("content", "file_text", "new_text"), line + "\n"))
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"
    if "apply_patch" in tools:
        return Reply(patch, "apply_patch")
    if "exec" in tools:
        return Reply(f"text(await tools.apply_patch({json.dumps(patch)}))", "exec")
    return Reply(tool="write_file", arguments={"file_path": path, "content": line})


def _call_mcp(server: str, tool: str, tools: Mapping[str, Json]) -> Reply:
    """Some clients leave these out of the list of tools until the model asks."""
    usual = f"mcp__{server}__{tool}"
    if "exec" in tools:
        return Reply(f"text(await tools.{usual}({{}}))", "exec")
    return Reply(tool=next((name for name in tools if name.endswith(tool)), usual), arguments={})


def _named(names: Sequence[str], tools: Mapping[str, Json]) -> str | None:
    return next((name for name in tools if name.lower() in names), None)


def _call(name: str, tools: Mapping[str, Json], values: Json) -> Reply:
    """Takes from `values` what the schema knows, and fills its other required fields harmlessly."""
    properties = tools[name].get("properties", {})
    blanks = {"boolean": False, "integer": 60, "number": 60, "array": []}
    arguments = {}
    for key in tools[name].get("required", []):
        blank = blanks.get(str(properties[key].get("type")).lower(), "a value made up by the mock")
        arguments[key] = properties[key].get("enum", [blank])[0]
    return Reply(tool=name, arguments=arguments | {key: values[key] for key in values if key in properties})


def _search_and_replace(step: Write) -> str:
    return f"\n\n{step.path}\n```\n<<<<<<< SEARCH\n=======\n{step.line}\n>>>>>>> REPLACE\n```\n"
