"""Leaves a journal as a crash at an earlier moment would have."""

from bernstein.journal import chain, head, layout
from bernstein.journal.disk import Folder
from bernstein.journal.log import Follower


def crash_at(repo, marker):
    """The log is torn where `marker` first stands, and the signed head names the last whole decision."""
    disk = Folder(repo / layout.FOLDER)
    log, key = disk.path / layout.LOG, chain.load_key(disk.path, {})
    data = log.read_bytes()
    log.write_bytes(data[: data.index(marker.encode())])
    head.save(disk, key, Follower(disk, key).position)
