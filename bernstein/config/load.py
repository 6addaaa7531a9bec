"""Finds and reads a repository's settings."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bernstein.config.model import Settings, top_level_fields
from bernstein.config.reader.dialect import Section
from bernstein.config.reader.node import Node
from bernstein.config.reader.parse import parse
from bernstein.config.reader.report import Report
from bernstein.config.reader.shapes import MapOf, Shape, read
from bernstein.config.reader.text import read_text
from bernstein.config.reader.version import check_version
from bernstein.config.spellings.sections import SETTINGS
from bernstein.errors import InputError, Problem

LOCATIONS = ("bernstein.yaml", "bernstein.yml", ".sdd/bernstein.yaml", ".sdd/config.yaml")
_RESTRICTIONS = {
    *(name for name in Settings.model_fields if name.endswith("budget")),
    *("approvals", "model_policy", "permissions", "quality_gates", "review", "sandbox"),
}


@dataclass(frozen=True)
class Config:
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
    report = Report(name)
    document = parse(read_text(path, report), report)
    check_version(document.get("bernstein") or document, report)
    settings = read(SETTINGS, document, report)
    report.raise_problems()
    sources = {
        path: f"{name}:{line}"
        for key, node in SETTINGS.entries(document, Report(name)).items()
        if key in top_level_fields()
        for path, line in _lines(SETTINGS.shapes[key], node, key)
    }
    return Config(settings, report.warnings, sources, path)


def _lines(shape: Shape, node: Node, path: str) -> Iterator[tuple[str, int]]:
    if isinstance(shape, Section):
        for key, entry in shape.record.entries(node, Report(None)).items():
            yield from _lines(shape.record.shapes[key], entry, f"{path}.{key}")
    elif isinstance(shape, MapOf):
        for key, entry in node.entries().items():
            if entry.value is not None:
                yield from _lines(shape.value, entry, f"{path}.{key}")
    else:
        yield path, node.line
