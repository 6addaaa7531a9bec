"""Everything that is wrong with a chain, where `verify` stops at the first fault."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from bernstein.journal import chain, entries, head, layout
from bernstein.journal.disk import Disk, read

MOST_FAULTS = 50


@dataclass(frozen=True)
class Fault:
    place: str
    cause: str
    record: str = ""
    """What the line says that it is."""


@dataclass
class Diagnosis:
    lines: int = 0
    intact: int = 0
    """Lines before the first fault."""
    faults: list[Fault] = field(default_factory=list)
    more_faults: int = 0
    notes: list[str] = field(default_factory=list)


def diagnose(disk: Disk, key_file: Path) -> Diagnosis:
    found = Diagnosis()
    key = key_file.read_bytes().strip() if key_file.is_file() else b""
    if not key:
        if disk.size(layout.LOG) or disk.size(layout.HEAD):
            found.faults.append(Fault(str(key_file), "the key is missing, so nothing can be checked"))
        return found
    size = _walk(disk, key, found)
    if found.lines > 1 and len(found.faults) + found.more_faults == found.lines:
        found.faults, found.more_faults = [Fault(str(key_file), "no line fits this key: it is another's")], 0
        return found
    _check_head(disk, key, found)
    if torn := disk.size(layout.LOG) - size:
        found.notes.append(
            f"The last {torn} bytes are not a whole line, as after a crash. A run sets them aside."
        )
    if disk.size(layout.TORN):
        found.notes.append(f"What earlier crashes left half written is in .sdd/{layout.TORN}.")
    if key_file.stat().st_mode & 0o077:
        found.notes.append(f"Other users can read the key. Run `chmod 600 {key_file}`.")
    if found.intact:
        found.notes += origin(disk)
    return found


def _walk(disk: Disk, key: bytes, found: Diagnosis) -> int:
    """After a fault it goes on from what the line claims, so that each later fault shows by itself."""
    last = sound = chain.GENESIS
    expected, sound_seq, size = 1, 0, 0
    for found.lines, line in enumerate(chain.whole_lines(disk.chunks(layout.LOG)), 1):
        size += len(line) + 1
        if chain.is_sealed(key, last, line):
            sound, sound_seq = chain.claimed_head(line), expected
            found.intact += not found.faults
        elif chain.is_sealed(key, sound, line):
            sound, sound_seq = chain.claimed_head(line), sound_seq + 1
            expected = sound_seq
        else:
            if len(found.faults) < MOST_FAULTS:
                place = f".sdd/{layout.LOG}:{found.lines}"
                found.faults.append(Fault(place, chain.diagnose(line, expected), _claim(line)))
            else:
                found.more_faults += 1
            expected = chain.claimed_seq(line) or expected
        last, expected = chain.claimed_head(line), expected + 1
    return size


def _claim(line: bytes) -> str:
    try:
        entry = orjson.loads(line)
        return f"{entry['type']}" + (f" of run {entry['run']}" if entry["run"] else "")
    except (ValueError, KeyError, TypeError):
        return ""


def _check_head(disk: Disk, key: bytes, found: Diagnosis) -> None:
    try:
        signed = head.load(disk, key)
        if not found.faults:
            head.check(disk, key, found.lines)
        elif signed.seq and not any(
            chain.claimed_head(line) == signed.head.encode()
            for line in chain.whole_lines(disk.chunks(layout.LOG))
        ):
            found.faults.append(Fault(f".sdd/{layout.HEAD}", f"its record {signed.seq} is not in the log"))
    except chain.BrokenChain as broken:
        found.faults.append(Fault(broken.place, broken.cause))


def origin(disk: Disk) -> list[str]:
    """What a chain says of the one that it replaced. Its first line must have been checked."""
    line = entries.first_line(disk)
    if not line or (first := orjson.loads(line))["type"] != "audit.restarted":
        return []
    kept, digest = first["data"]["kept_as"], hashlib.sha256()
    for chunk in disk.chunks(kept):
        digest.update(chunk)
    fate = "is as it was then"
    if digest.hexdigest() != first["data"]["sha256"]:
        fate = "HAS CHANGED since" if read(disk, kept, last=1) else "IS GONE"
    return [
        f"This chain replaced another (reason: {first['data']['reason']}). That one, .sdd/{kept}, {fate}."
    ]
