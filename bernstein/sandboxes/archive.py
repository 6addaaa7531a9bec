"""Folders as tar files. What comes back from a sandbox is not trusted."""

import io
import os
import shutil
import stat
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from bernstein.sandboxes.contract import SandboxError

MOST_BYTES = 2 << 30
_TOO_LARGE = f"A worktree that is copied to and from a sandbox may hold {MOST_BYTES >> 30} GiB at most."


def pack(folders: Mapping[str, Path], texts: Mapping[str, bytes], relink: Callable[[str], str]) -> bytes:
    """By their names in the archive. No folder's own `.git` goes along."""
    buffer = io.BytesIO()

    def vetted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name not in folders and PurePosixPath(member.name).name == ".git":
            return None
        if buffer.tell() + member.size > MOST_BYTES:
            raise SandboxError(_TOO_LARGE)
        member.linkname = relink(member.linkname) if member.issym() else member.linkname
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, folder in folders.items():
            archive.add(folder, name, filter=vetted)
        for name, data in texts.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def mirror(data: bytes, folder: Path, relink: Callable[[str], str]) -> None:
    """Makes the folder hold what the archive does. It follows no link, and leaves every `.git` alone."""
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            members = {path: member for member in archive.getmembers() if (path := _safe(member.name))}
            # tarfile takes the end of the data for the end of the archive, and all the rest for deleted.
            if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("they were cut short")
            if sum(member.size for member in members.values()) > MOST_BYTES:
                raise SandboxError(_TOO_LARGE)
            folders = {parent for path in members for parent in path.parents}
            folders |= {path for path, member in members.items() if member.isdir()}
            for path in sorted(folders - {PurePosixPath()}):
                if (folder / path).is_symlink() or not (folder / path).is_dir():
                    _remove(folder / path)
                    (folder / path).mkdir()
            for path, member in members.items():
                # Where names ignore case, a link could have taken the place of a folder made above.
                if path not in folders and (folder / path).parent.resolve().is_relative_to(folder.resolve()):
                    _restore(archive, member, folder / path, relink)
    except (tarfile.TarError, KeyError, RecursionError) as error:
        raise SandboxError(f"The files that came back from the sandbox are damaged: {error}") from None
    _prune(folder, PurePosixPath(), folders | set(members))


def _safe(name: str) -> PurePosixPath | None:
    path = PurePosixPath(name)
    refused = path.is_absolute() or not path.parts or {"..", ".git"} & {part.lower() for part in path.parts}
    return None if refused else path


def _restore(
    archive: tarfile.TarFile, member: tarfile.TarInfo, place: Path, relink: Callable[[str], str]
) -> None:
    if member.issym():
        target = relink(member.linkname)
        if not place.is_symlink() or os.readlink(place) != target:
            _remove(place)
            place.symlink_to(target)
    elif (member.isfile() or member.islnk()) and (source := archive.extractfile(member)):
        data = source.read()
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
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
