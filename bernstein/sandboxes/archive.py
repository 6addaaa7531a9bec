"""Folders as tar files. What comes back from a sandbox is not trusted."""

import io
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bernstein.sandboxes.contract import MOST_BYTES, SandboxError

_TOO_LARGE = f"A workspace that is copied to and from a sandbox may hold {MOST_BYTES >> 30} GiB at most."
_GZIP = b"\x1f\x8b"

Rewrite = Callable[[str, bytes], bytes]
"""Given a path and the file's bytes or the link's target, it returns what they are to be on the other side."""


class Entry(NamedTuple):
    type: bytes
    mode: int
    data: bytes = b""
    """A file's bytes, or a link's target."""
    time: int = 0


def read(folder: Path, rewrite: Rewrite) -> dict[str, Entry]:
    """All that is in the folder but any `.git`, each folder before what it holds."""
    found, size = {}, 0
    for path, entry in _entries(folder, rewrite, ""):
        found[path] = entry
        if (size := size + len(entry.data)) > MOST_BYTES:
            raise SandboxError(_TOO_LARGE)
    return found


def _entries(folder: Path, rewrite: Rewrite, inner: str) -> Iterator[tuple[str, Entry]]:
    for found in sorted(os.scandir(folder / inner), key=lambda it: it.name):
        path, status = inner + found.name, found.stat(follow_symlinks=False)
        mode, time = stat.S_IMODE(status.st_mode), max(int(status.st_mtime), 0)
        if found.name == ".git":
            continue
        if status.st_size > MOST_BYTES:
            raise SandboxError(_TOO_LARGE)
        if found.is_symlink():
            yield path, Entry(tarfile.SYMTYPE, mode, rewrite(path, os.fsencode(os.readlink(found))), time)
        elif found.is_dir():
            yield path, Entry(tarfile.DIRTYPE, mode | 0o700, time=time)
            yield from _entries(folder, rewrite, f"{path}/")
        elif found.is_file():
            yield path, Entry(tarfile.REGTYPE, mode, rewrite(path, Path(found).read_bytes()), time)


def pack(members: Mapping[str, Entry], *, compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, entry in members.items():
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.mtime = entry.type, entry.mode, entry.time
            if member.issym():
                member.linkname = os.fsdecode(entry.data)
            else:
                member.size = len(entry.data)
            archive.addfile(member, io.BytesIO(entry.data))
    return zlib.compress(buffer.getbuffer(), 3, wbits=31) if compress else buffer.getvalue()


def mirror(
    data: bytes,
    folder: Path,
    rewrite: Rewrite,
    removed: Collection[str] | None = None,
    new_folders: Collection[str] = (),
) -> None:
    """Writes the archive's files in the folder. It follows no link, and leaves every `.git` alone.

    Without `removed` the archive is the whole folder, and all else goes.
    """
    try:
        data = _decompressed(data)
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            members = {path: member for member in archive.getmembers() if (path := _safe(member.name))}
            # tarfile takes the end of the data for the end of the archive, and all the rest for deleted.
            if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("they were cut short")
            if sum(member.size for member in members.values()) > MOST_BYTES:
                raise SandboxError(_TOO_LARGE)
            for path in filter(None, map(_safe, removed or ())):
                if not any((folder / above).is_symlink() for above in path.parents[:-1]):
                    _remove(folder / path)
            folders = {path for path, member in members.items() if member.isdir()}
            folders |= set(filter(None, map(_safe, new_folders)))
            folders |= {parent for path in (*members, *folders) for parent in path.parents}
            for path in sorted(folders - {PurePosixPath()}):
                if (folder / path).is_symlink() or not (folder / path).is_dir():
                    _remove(folder / path)
                    (folder / path).mkdir()
            for path, member in members.items():
                # Where names ignore case, a link could have taken the place of a folder made above.
                if path not in folders and (folder / path).parent.resolve().is_relative_to(folder.resolve()):
                    _restore(archive, member, folder / path, partial(rewrite, str(path)))
    except (tarfile.TarError, zlib.error, KeyError, RecursionError) as error:
        raise SandboxError(f"The files that came back from the sandbox are damaged: {error}") from None
    if removed is None:
        _prune(folder, PurePosixPath(), folders | set(members))


def _decompressed(data: bytes) -> bytes:
    if not data.startswith(_GZIP):
        return data
    stream = zlib.decompressobj(wbits=31)
    plain = stream.decompress(data, MOST_BYTES)
    if stream.unconsumed_tail:
        raise SandboxError(_TOO_LARGE)
    if not stream.eof:
        raise tarfile.ReadError("they were cut short")
    return plain


def _safe(name: str) -> PurePosixPath | None:
    path = PurePosixPath(name)
    refused = path.is_absolute() or not path.parts or {"..", ".git"} & {part.lower() for part in path.parts}
    return None if refused or "\0" in name else path


def _restore(
    archive: tarfile.TarFile, member: tarfile.TarInfo, place: Path, rewrite: Callable[[bytes], bytes]
) -> None:
    if member.issym():
        target = os.fsdecode(rewrite(os.fsencode(member.linkname)))
        if not place.is_symlink() or os.readlink(place) != target:
            _remove(place)
            place.symlink_to(target)
    elif (member.isfile() or member.islnk()) and (source := archive.extractfile(member)):
        data = rewrite(source.read())
        # An unchanged file keeps its time, which is how an idle agent is told from a busy one.
        if place.is_symlink() or not place.is_file() or place.read_bytes() != data:
            _remove(place)
            place.write_bytes(data)
        if stat.S_IMODE(place.stat().st_mode) != (mode := member.mode & 0o777 | 0o600):
            place.chmod(mode)


def _prune(top: Path, inner: PurePosixPath, kept: set[PurePosixPath]) -> None:
    for name in os.listdir(top / inner):
        if name != ".git" and inner / name not in kept:
            _remove(top / inner / name)
        elif name != ".git" and (top / inner / name).is_dir() and not (top / inner / name).is_symlink():
            _prune(top, inner / name, kept)


def _remove(path: Path) -> None:
    if os.path.lexists(path):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
