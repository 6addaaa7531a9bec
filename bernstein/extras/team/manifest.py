"""Writing the manifest, and holding a run to it."""

import json
from collections.abc import Mapping
from pathlib import Path

import orjson

from bernstein.config.model import Settings
from bernstein.errors import InputError, Problem
from bernstein.extras.knowledge.skills import PROJECT
from bernstein.extras.team.digests import FILE, INSTRUCTIONS, choices, digests
from bernstein.extras.team.names import MANIFEST
from bernstein.plan.model import Task
from bernstein.runtime.preflight.checks import ProposedRun
from bernstein.runtime.project import Project

VERSION = 1
_PIN = "`bernstein knowledge pin`"


def _read(root: Path) -> dict[str, str]:
    try:
        document = json.loads((root / MANIFEST).read_bytes())  # It takes a byte order mark.
        version, pins = int(document["version"]), dict(document["pins"].items())
    except FileNotFoundError:
        raise InputError(f"There is no {MANIFEST}. Write it with {_PIN}.") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        fix = f"Restore it from git, or delete it and run {_PIN}."
        raise InputError([Problem("This is no team manifest.", MANIFEST, fix=fix)]) from None
    if version > VERSION:
        raise InputError([Problem("A later release wrote this.", MANIFEST, fix="Upgrade Bernstein.")])
    return pins


def protected_paths(root: Path) -> list[str]:
    """A change to one would reach the run's later agents before any run could refuse it."""
    pinned = [name.removeprefix(FILE) for name in _read(root) if name.startswith(FILE)]
    linked = [(root / it).resolve() for it in pinned if (root / it).is_symlink()]
    pinned += [it.relative_to(root).as_posix() for it in linked if it.is_relative_to(root)]
    others = [it for it in pinned if it.rpartition("/")[2] not in INSTRUCTIONS]
    return [PROJECT, *(f"**/{name}" for name in INSTRUCTIONS), *others]


def _drift(pinned: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        f"{name} {'is new' if name not in pinned else 'has changed' if name in now else 'is gone'}"
        for name in sorted(pinned.keys() | now.keys())
        if pinned.get(name) != now.get(name)
    ]


async def pin(project: Project, *, write: bool) -> list[str]:
    """Returns what had drifted."""
    root = project.repository.root
    now = await digests(project, project.config().settings, None)
    drift = _drift({} if write and not (root / MANIFEST).exists() else _read(root), now)
    if write:
        project.check_is_user()
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        (root / MANIFEST).write_bytes(orjson.dumps({"version": VERSION, "pins": now}, option=options))
    return drift


async def refuse_drift(run: ProposedRun) -> None:
    project = run.project
    if drift := _drift(_read(project.repository.root), await digests(project, run.settings, run.base)):
        fix = f"Undo that, or accept it with {_PIN} and commit the result."
        if not await pin(project, write=False):
            fix = (
                "Your checkout matches, so the cause is a flag, the plan's `cli` or `model`, or a file that "
                "differs on the target branch. Drop the one, or commit the other."
            )
        raise InputError(f"The team has drifted from {MANIFEST}: {'; '.join(drift)}. {fix}")
    for task in (it for it in run.tasks if it.cli or it.model):
        check_choice(run.settings, task)


def check_choice(settings: Settings, task: Task) -> None:
    """A step may only choose among the agents that are pinned."""
    agents = [it for some in choices(settings).values() for it in some]
    for key, asked in (("cli", task.cli), ("model", task.model)):
        if asked not in (None, "auto", *(getattr(it, key) for it in agents)):
            raise InputError(
                f"Task {task.id} asks for the {key} {asked}, which {MANIFEST} does not pin. "
                f"Give it to a role in bernstein.yaml, and run {_PIN}."
            )
