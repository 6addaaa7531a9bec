"""The signed head: how far the log had got. A chain that has lost its last lines is still a chain, so only
this shows the loss.

It is written after the records that it names are on disk. A crash can leave it behind the log, never ahead.
"""

import orjson

from bernstein.journal import chain, codec, layout
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Disk, read

FORMAT_VERSION = 1
_SECTOR = 512
_DOMAIN = b"head"


def save(disk: Disk, key: bytes, position: Position) -> None:
    line = chain.seal(key, _DOMAIN, codec.dumps({"version": FORMAT_VERSION, "position": position}))[0]
    disk.write(layout.HEAD, line.rstrip().ljust(_SECTOR - 1) + b"\n")


def load(disk: Disk, key: bytes) -> Position:
    for _ in range(3):  # A read may meet a live run's write.
        has_records = disk.size(layout.LOG) > 0
        line = read(disk, layout.HEAD).rstrip(b" \n\0")
        if chain.is_sealed(key, _DOMAIN, line):
            entry = orjson.loads(line)
            if entry["version"] > FORMAT_VERSION:
                raise codec.NewerFormat(f"head format {entry['version']}")
            start = entry["position"].pop("run_start")
            return Position(**entry["position"], run_start=Position(**start) if start else None)
        if not has_records and (not line or not line.endswith(b'"}')):
            return Position()
    state = "was edited, or signed with another key" if line else "is missing"
    raise chain.BrokenChain(None, f"its signed head {state}, so records may have been cut off the end")


def is_in_log(disk: Disk, position: Position) -> bool:
    ending = f'{position.head}"}}\n'.encode()
    there = next(disk.chunks(layout.LOG, max(0, position.offset - len(ending))), b"")
    return not position.seq or there.startswith(ending)


def check(disk: Disk, key: bytes, records: int) -> None:
    """For a log whose first `records` lines have just been found to be a chain."""
    signed = load(disk, key)
    if is_in_log(disk, signed):
        return
    if records < signed.seq:
        cause = f"the log ends here, but its signed head says that it had {signed.seq} records"
        raise chain.BrokenChain(records + 1, cause)
    raise chain.BrokenChain(signed.seq, "this is not the record that the signed head names")
