"""Finds and reads a repository's settings."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import get_origin

from bernstein.config import compat
from bernstein.config.model import Settings, top_level_fields
from bernstein.config.reader.models import ModelReader, ValueReader
from bernstein.config.reader.node import Node
from bernstein.config.reader.parse import VERSION, check_version, parse
from bernstein.config.reader.problems import Problems
from bernstein.config.reader.text import read_text
from bernstein.errors import InputError, Problem

LOCATIONS = ("bernstein.yaml", "bernstein.yml", ".sdd/bernstein.yaml", ".sdd/config.yaml")
_RESTRICTIONS = {
    *("budget", "hard_budget", "task_budget", "daily_budget", "agent_budget"),
    *("approvals", "model_policy", "permissions", "quality_gates", "review", "sandbox"),
}


@dataclass(frozen=True)
class Config:
    """The settings, with where they came from."""

    settings: Settings
    warnings: tuple[str, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    """Where each dotted key was set, as in `bernstein.yaml:12`. Defaults are not listed."""
    path: Path | None = None


def load_config(root: Path) -> Config:
    """The first of `LOCATIONS` that exists, or the defaults. Raises InputError with all its problems."""
    # A broken link must be an error: the defaults would have no budget and no policy.
    found = [name for name in LOCATIONS if os.path.lexists(root / name)]
    if not found:
        return Config(Settings.model_validate({}))
    name, *others = found
    config = read_config(root / name, name)
    others = [it for it in others if os.path.realpath(root / it) != os.path.realpath(root / name)]
    cause = f"This file is not read, because {name} comes first."
    for other in others:
        unread = read_config(root / other, other).settings
        for key in sorted(unread.model_fields_set & _RESTRICTIONS):
            if getattr(unread, key) != getattr(config.settings, key):
                raise InputError(
                    [Problem(f"{cause} Its `{key}` would not hold.", other, fix="Move it there.")]
                )
    notes = (f"{other}: {cause} Move what you need from it there." for other in others)
    return replace(config, warnings=(*config.warnings, *notes))


def read_config(path: Path, name: str) -> Config:
    """`name` is what messages call the file."""
    problems = Problems(name)
    document = parse(read_text(path, problems), problems)
    check_version(document.get("bernstein") or document, problems)
    document, reader = document.read(compat.upgrade, problems, Node(None, 1)), settings_reader()
    settings = reader.read(document, problems)
    problems.raise_errors()
    sources = {key: f"{name}:{line}" for key, line in _lines(reader, document, "")}
    return Config(settings, problems.warnings, sources, path)


@cache
def settings_reader() -> ModelReader:
    syntax = replace(compat.SYNTAXES[Settings], types={"version": VERSION})
    return ModelReader(Settings, syntax, compat.SYNTAXES, top_level_fields())


def _lines(reader: ModelReader, node: Node, prefix: str) -> Iterator[tuple[str, int]]:
    for key, entry in reader.entries(node, Problems(None)).items():
        if key in reader.fields:
            yield from _lines_of_value(reader.readers[key], entry, prefix + key)


def _lines_of_value(reader: ValueReader, node: Node, path: str) -> Iterator[tuple[str, int]]:
    if reader.model:
        yield from _lines(reader.model, node, f"{path}.")
    elif reader.item and get_origin(reader.type) is dict:
        for key, entry in node.entries().items():
            if entry.value is not None:
                yield from _lines_of_value(reader.item, entry, f"{path}.{key}")
    else:
        yield path, node.line
