"""Finding one run's records in the journal."""

import re

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.events import Record
from bernstein.errors import InputError
from bernstein.journal import chain, codec, layout
from bernstein.journal.log import Reader

LATEST = "latest"
_MOST_NAMED = 5
_RUN = re.compile(rb'"run":"([^"]*)"')


def records_of(orchestrator: Orchestrator, run: str = LATEST) -> list[Record]:
    """`run` is an id, or a part of it that no other run's id has."""
    reader = orchestrator.records.events()
    if run == LATEST:
        return list(reader.records())
    lines = _lines_by_run(reader, run)
    matches = [run] if run in lines else [name for name, found in lines.items() if found]
    if len(matches) == 1:
        return [codec.decode(line)[0] for line in lines[matches[0]]]
    named = ", ".join((matches or list(lines))[::-1][:_MOST_NAMED])
    cause = f"{len(matches)} runs match {run!r}" if matches else f"There is no run {run!r}"
    raise InputError(f"{cause}. The newest: {named}.")


def _lines_by_run(reader: Reader, wanted: str) -> dict[str, list[bytes]]:
    """Every run, with the lines of those that match. Each line is checked, but none is decoded."""
    found: dict[str, list[bytes]] = {}
    head = chain.GENESIS
    for number, line in enumerate(chain.whole_lines(reader.disk.chunks(layout.LOG)), 1):
        head = chain.check(reader.key, head, line, number)
        if (match := _RUN.search(line)) and (name := match[1].decode()):
            lines = found.setdefault(name, [])
            if wanted in name:
                lines.append(line)
    return found
