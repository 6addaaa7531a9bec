"""A repository of the sandbox's own, at the worktree's commit.

git works inside as usual, and nothing that it does there reaches the user's repository, whose config, hooks
and other worktrees are not even readable. Our own git never looks at this one.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bernstein.process.command import run_blocking
from bernstein.process.environment import for_git
from bernstein.sandboxes.contract import Mount, SandboxError

TIMEOUT = 600
_CARRIED_OVER = r"^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks)|extensions\.objectformat)$"


def borrowing(admin: Path, worktree: Path, into: Path) -> list[Mount]:
    """With the user's history, which it reads in place. It is mounted where `.git` points already."""
    common = admin.parent.parent
    _skeleton(admin, into)
    refs = _git(
        admin, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"
    )
    (into / "packed-refs").write_bytes(refs)
    (into / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    if (common / "shallow").is_file():
        shutil.copyfile(common / "shallow", into / "shallow")
    read = [*_object_stores(common / "objects"), admin / "modules", worktree / ".git"]
    mounts = [
        Mount(str(admin), writable=True, source=str(into)),
        *(Mount(str(it)) for it in read if it.exists()),
    ]
    return mounts + list(_pinned_submodules(admin, worktree))


def standalone(admin: Path, into: Path) -> None:
    """With the one commit, and what the index adds to it, so that it can travel."""
    _skeleton(admin, into)
    (into / "shallow").write_bytes(_git(admin, "rev-parse", "HEAD"))
    listed = _git(admin, "rev-list", "--objects", "--max-count=1", "HEAD").splitlines()
    names = [line.split()[0] for line in listed]
    names += [entry.split()[1] for entry in _index(admin) if not entry.startswith(b"160000")]
    (into / "objects/pack").mkdir()
    _git(
        admin, "pack-objects", "--quiet", str(into / "objects/pack/pack"), stdin=b"\n".join({*names}) + b"\n"
    )


def _skeleton(admin: Path, into: Path) -> None:
    for folder in ("objects/info", "refs", "info"):
        (into / folder).mkdir(parents=True)
    (into / "HEAD").write_bytes(_git(admin, "rev-parse", "HEAD"))
    for source, name in ((admin / "index", "index"), (admin.parent.parent / "info/exclude", "info/exclude")):
        if source.is_file():
            shutil.copy2(source, into / name)
    config = b"[core]\nrepositoryformatversion = 1\n[gc]\nauto = 0\n"
    for entry in _git(admin, "config", "-z", "--get-regexp", _CARRIED_OVER, ok=(0, 1)).split(b"\0")[:-1]:
        key, _, value = entry.partition(b"\n")
        quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b" ") or b"true"
        config += b'[%s]\n%s = "%s"\n' % (*key.split(b"."), quoted)
    (into / "config").write_bytes(config)


def _object_stores(objects: Path, depth: int = 0) -> Iterator[Path]:
    yield objects
    alternates = objects / "info/alternates"
    for line in alternates.read_bytes().splitlines() if alternates.is_file() and depth < 5 else ():
        if line and not line.startswith(b"#"):
            yield from _object_stores(Path(os.path.normpath(objects / os.fsdecode(line))), depth + 1)


def _pinned_submodules(git_folder: Path, checkout: Path) -> Iterator[Mount]:
    """Our git enters submodules and obeys the config that their `.git` names, so none may be swapped.

    A mount point cannot be renamed or removed, so each folder on the way is mounted on itself.
    """
    for entry in _index(git_folder):
        if not entry.startswith(b"160000"):
            continue
        relative = Path(os.fsdecode(entry.partition(b"\t")[2]))
        folder, link = checkout / relative, checkout / relative / ".git"
        if folder.resolve() != folder or not folder.is_dir():
            raise SandboxError(f"The submodule {relative} is not a folder of the worktree.")
        yield from (Mount(str(checkout / parent), writable=True) for parent in relative.parents[:-1])
        if (listed := checkout / ".gitmodules").is_file() and not listed.is_symlink():
            yield Mount(str(listed))  # Our git would fetch from any address that was put there.
        yield Mount(str(folder), writable=link.exists())
        if link.exists():
            yield Mount(str(link))
            yield from _pinned_submodules(link, folder)


def _index(git_folder: Path) -> list[bytes]:
    return _git(git_folder, "ls-files", "-z", "--stage").split(b"\0")[:-1]


def _git(git_folder: Path, *words: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
    argv = ["git", f"--git-dir={git_folder}", "-c", "core.fsmonitor=false", *words]
    done = run_blocking(argv, env=for_git(os.environ), stdin=stdin, timeout=TIMEOUT)
    if done.code not in ok:
        raise SandboxError(f"git {words[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
