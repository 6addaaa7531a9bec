"""What every adapter must do, checked without running its CLI.

from bernstein.testing.adapter_conformance import check_adapter

def test_my_adapter():
    check_adapter(ADAPTER)
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from bernstein.adapters.contract import Adapter, AgentEvent, Command, Launch, Result, Trouble, Used
from bernstein.config.model import McpServer
from bernstein.core.agent_reports import Usage
from bernstein.errors import BernsteinError

Line = tuple[Literal["stdout", "stderr"], bytes]

_KEY = "a-made-up-key-for-conformance"
_ARGUMENT_LIMIT = 128 * 1024
_RUBBISH = (
    *(b"", b" ", b"\x00\xff\xfe", b"\x1b[31mred", b"{", b"{}", b"[]", b"null", b"17", b'"text"'),
    *(b'{"type": 1}', b'{"type": ["result"]}', b'{"type": "\\ud83d"}', b'{"a":' * 5000, b"x" * 2_000_000),
)
_WRONG_VALUES: tuple[object, ...] = (None, True, -1, 1e300, "", "\ud83d", [None], {"type": []})


def check_adapter(adapter: Adapter, recordings: Iterable[Sequence[Line]] = ()) -> None:
    """Raises AssertionError with all that is wrong.

    `recordings` are outputs of the real CLI. The parser gets them with each field of each event spoilt.
    """
    problems = [*_profile_problems(adapter), *_command_problems(adapter), *_parser_problems(adapter)]
    for lines in recordings:
        problems += _event_problems(adapter, [*lines, *_spoilt(lines)])
    if problems:
        raise AssertionError(f"{adapter.profile.name}: " + "; ".join(dict.fromkeys(problems)))


def replay(adapter: Adapter, lines: Iterable[Line], code: int | None = 0) -> list[AgentEvent]:
    """The events of a process that prints these lines and exits so."""
    parser = adapter.parser(Usage())
    events = [event for stream, line in lines for event in getattr(parser, stream)(line)]
    return [*events, *parser.exited(code)]


def _profile_problems(adapter: Adapter) -> Iterator[str]:
    profile = adapter.profile
    if not all((profile.name, profile.binary, profile.provider, profile.install)):
        yield "the profile needs a name, a binary, a provider and a way to install"
    if any(not name.rstrip("*") or "*" in name[:-1] for name in profile.variables):
        yield "a variable must be a name, or the start of one followed by *"
    key = profile.key_variable
    if key and not any(key == v or (v.endswith("*") and key.startswith(v[:-1])) for v in profile.variables):
        yield "key_variable is not among the variables that the agent may see"


def _command_problems(adapter: Adapter) -> Iterator[str]:
    profile = adapter.profile
    plain = Launch(
        "Add a greeting.",
        worktree=Path("/no such/worktree"),
        scratch=Path("/no such/scratch"),
        signal_dir=Path("/no such/signals"),
        environment=dict.fromkeys((profile.key_variable or "KEY", "SERVER_KEY"), _KEY),
        model="a-model" if profile.capabilities.model else None,
    )
    server = McpServer(command="serve", env={"NAMED": "${SERVER_KEY}", "LITERAL": _KEY})
    asking_for = {
        "model": replace(plain, model="another-model"),
        "effort": replace(plain, effort="low"),
        "mcp": replace(plain, mcp_servers={"local": server, "remote": McpServer(url="http://127.0.0.1:1")}),
        "resume": replace(plain, conversation="a-conversation"),
        "base_url": replace(plain, base_url="http://127.0.0.1:1/v1"),
        "read_only": replace(plain, read_only=True),
    }
    declared = {name: launch for name, launch in asking_for.items() if getattr(profile.capabilities, name)}
    for name, launch in declared.items():
        if adapter.command(launch) == adapter.command(plain):
            yield f"the capability {name} changes nothing in the command"
    if adapter.command(plain) != adapter.command(plain):
        yield "the same launch gives different commands"
    for launch in (plain, *declared.values()):
        yield from _faults(adapter.command(launch), launch)
    awkward = [replace(plain, prompt=text) for text in ("é" * 150_000, "--version", "a\0b c", "{model} $(x)")]
    for launch in (*awkward, replace(plain, model=None)):
        try:
            yield from _faults(adapter.command(launch), launch)
        except BernsteinError:  # refusing with a reason is allowed
            continue


def _faults(command: Command, launch: Launch) -> Iterator[str]:
    written = [*command.argv, *command.files.values()]
    everything = [*written, *command.environment.values()]
    if not command.argv or not all(isinstance(part, str) for part in everything):
        yield "the command must be made of strings"
        return
    if any("\0" in part or len(part.encode()) >= _ARGUMENT_LIMIT for part in command.argv):
        yield "an argument is one that the system would refuse"
    if any(_KEY in part for part in written):
        yield "a key is in an argument or a file"
    if launch.prompt.startswith("-") and launch.prompt in command.argv and "--" not in command.argv:
        yield "a prompt could be taken for a flag"
    if "None" in command.argv:
        yield "an argument is the word None"
    if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in command.files):
        yield "a file is outside the scratch folder"
    pointers = (launch.prompt, str(launch.scratch))
    if not command.prompt_on_stdin and not any(p in part for p in pointers for part in everything):
        yield "the prompt does not reach the agent"


def _parser_problems(adapter: Adapter) -> Iterator[str]:
    yield from _event_problems(adapter, [(s, line) for line in _RUBBISH for s in ("stdout", "stderr")])
    for code in (1, None):
        if any(isinstance(event, Result) for event in replay(adapter, [("stdout", b"Done.")], code)):
            yield "a process that failed or was killed gives a result"
    if not any(isinstance(event, Trouble) for event in replay(adapter, [], 1)):
        yield "a process that failed gives no trouble"
    talk = b"I handled 429 rate limit and 401 Unauthorized: invalid API key."
    for code in (0, 1):
        if any(
            isinstance(e, Trouble) and e.kind != "other" for e in replay(adapter, [("stdout", talk)], code)
        ):
            yield "ordinary words are taken for an error"


def _event_problems(adapter: Adapter, lines: Sequence[Line]) -> Iterator[str]:
    try:
        events = replay(adapter, lines)
    except Exception as error:
        yield f"the parser raised {error!r}"
        return
    if events != replay(adapter, lines):
        yield "the same output gives different events"
    for event in events:
        if not isinstance(event, AgentEvent):
            yield "the parser gave something that is not an event"
        elif isinstance(event, Used) and any((amount or 0) < 0 for amount in astuple(event.usage)):
            yield "usage is negative"
        elif any(isinstance(v, str) and v.encode(errors="replace").decode() != v for v in astuple(event)):
            yield "an event holds text that cannot be written as UTF-8"


def _spoilt(lines: Sequence[Line]) -> Iterator[Line]:
    for stream, line in lines:
        if line.startswith(b"{") and line.endswith(b"}"):
            yield from ((stream, json.dumps(variant).encode()) for variant in _variants(json.loads(line)))


def _variants(value: object) -> Iterator[object]:
    """Copies of the value, each with one part replaced by something wrong."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from ({**value, key: other} for other in (*_WRONG_VALUES, *_variants(part)))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in (*_WRONG_VALUES, *_variants(value[0])))
