"""Where an agent's folders are, by the names that the agent itself has for them.

A sandbox or a worker may put them elsewhere than the run did. The job's bridge then says so in a file of the
job's folder, which the agent cannot reach.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

FORMAT_VERSION = 1
FILE = "agent-paths.json"
_KNOWN_TO_RULES = ("HOME", "TMPDIR", "BERNSTEIN_COMMAND", "BERNSTEIN_SIGNAL_DIR")


@dataclass(frozen=True)
class AgentPaths:
    worktree: str
    checkout: str
    signals: str
    scratch: str
    variables: Mapping[str, str]
    """Those whose values commands may be taken to see."""
    secrets: Sequence[str] = ()
    """Keys of the run or the worker, outside `.sdd`."""
    sandboxed: bool = False
    worker: str = ""
    copied: Sequence[str] = ()
    """Untracked files that the worker put in the worktree."""
    start: int = 0
    """How many workers have lost this job after starting it."""


def known_to_rules(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _KNOWN_TO_RULES if name in environment}


def announce(job_folder: Path, fields: Mapping[str, object]) -> None:
    """For a bridge, before any request of its agent arrives: the fields that are not as at the launch."""
    draft = job_folder / f".{FILE}"
    draft.write_bytes(orjson.dumps({"version": FORMAT_VERSION, **fields}))
    draft.replace(job_folder / FILE)


def current(terms: Mapping[str, Any], job_folder: Path) -> AgentPaths | None:
    """`terms` are as noted at the launch. None if the job has a bridge that has not said where it runs."""
    launched = AgentPaths(**terms["paths"])
    if not terms["bridged"]:
        return launched
    try:
        fields = orjson.loads((job_folder / FILE).read_bytes())
    except FileNotFoundError:
        return None
    return replace(launched, **fields) if fields.pop("version") == FORMAT_VERSION else None
