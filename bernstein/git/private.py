"""A workspace's own repository: copies of the user's refs, settings, hooks and excludes, over the user's objects.

Agents and gates may do as they like with it. It is made anew for each use, and our own checkouts and commits
never obey it.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from bernstein.folders import remove_folder
from bernstein.git.command import Git, GitError
from bernstein.git.repository import Repository
from bernstein.process.command import run_blocking
from bernstein.process.environment import for_git

MARKER = "bernstein-workspace"
"""A file in the git folder. Without it, someone has deleted or replaced that folder."""
AS_CREATED = frozenset(
    {
        MARKER,
        "HEAD",
        "config",
        "index",
        "packed-refs",
        "shallow",
        "objects",
        "refs",
        "info",
        "hooks",
        "modules",
    }
)

_NOT_COPIED = re.compile(
    rb"include(if\..*)?\.path|extensions\.(?!objectformat|partialclone).*|remote\..*\.pushurl|lfs\.storage"
    rb"|core\.(repositoryformatversion|bare|worktree|hookspath)"
)
_SPARSE = re.compile(rb"core\.sparsecheckout(cone)?")
# Settings often hold tokens, so a sandbox gets only these.
_FOR_SANDBOXES = re.compile(
    rb"user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks|ignorecase|sparse.*)|extensions\.objectformat"
)
_OVERRIDES = {
    "core.repositoryformatversion": "1",
    "core.logAllRefUpdates": "true",
    "core.splitIndex": "false",
    "core.fsmonitor": "false",
    "index.sparse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgSign": "false",
}

_Setting = tuple[bytes, bytes]
Written = dict[str, tuple[bytes, tuple[int, ...]]]


@dataclass(frozen=True)
class Template:
    """What was read from the user's repository."""

    repository: Repository
    files: Mapping[str, bytes]
    """By path in the git folder."""
    global_config: bytes
    refs: Mapping[bytes, bytes]
    ignored_everywhere: bytes
    """The user's own list of files to ignore in every repository."""
    hooks: str
    """Where a workspace has the hooks, from its root."""
    installed_hooks: tuple[str, ...]
    """The paths of those that can refuse a commit."""
    is_sparse: bool

    @staticmethod
    async def read(
        repository: Repository, environment: Mapping[str, str], *, sandboxed: bool, whole: bool
    ) -> "Template":
        git, common = repository.git, repository.common
        local, general = await _settings(git)
        settings = {key.decode(errors="replace"): os.fsdecode(value) for key, value in (*general, *local)}
        # The gates should see the whole project, unless that means downloading what the user left out.
        is_partial = any(key.endswith((".promisor", ".partialclone")) for key in settings)
        is_sparse = not whole and is_partial and settings.get("core.sparsecheckout") == "true"
        home = environment.get("HOME", "/")
        hooks = repository.root / _expanded(settings.get("core.hookspath") or str(common / "hooks"), home)
        hooks = Path(os.path.normpath(hooks))
        in_tree = hooks.is_relative_to(repository.root) and not hooks.is_relative_to(common)
        place = hooks.relative_to(repository.root).as_posix() if in_tree else ".git/hooks"

        overrides = _OVERRIDES | ({"core.hooksPath": place} if "core.hookspath" in settings else {})
        if sandboxed:
            local, general = [it for it in (*general, *local) if _FOR_SANDBOXES.fullmatch(it[0])], []
        kept = [it for it in local if not _NOT_COPIED.fullmatch(it[0])]
        kept = [it for it in kept if is_sparse or not _SPARSE.fullmatch(it[0])]
        remotes = [key.removesuffix(b"url") for key, _ in kept if re.fullmatch(rb"remote\..*\.url", key)]
        kept += [(remote + b"pushurl", b"/dev/null") for remote in remotes]
        kept += [(key.encode(), os.fsencode(value)) for key, value in overrides.items()]

        sources = {name: common / name for name in ("shallow", "info/exclude", "info/attributes")}
        sources |= {"info/sparse-checkout": repository.git_dir / "info/sparse-checkout"} if is_sparse else {}
        sources |= {} if in_tree else dict(_hook_files(hooks))
        sources |= {} if sandboxed else dict(_files_in(repository.git_dir / "git-crypt", "git-crypt"))
        files = {name: path.read_bytes() for name, path in sources.items() if path.is_file()}
        files |= {"config": _written(kept), "objects/info/alternates": bytes(common / "objects") + b"\n"}

        listed = await git.run(
            "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags", "refs/remotes"
        )
        usual = Path(environment.get("XDG_CONFIG_HOME") or f"{home}/.config", "git/ignore")
        ignore = repository.root / _expanded(settings.get("core.excludesfile") or str(usual), home)
        return Template(
            repository,
            files,
            _written(it for it in general if not it[0].startswith((b"include.", b"includeif."))),
            dict(line.partition(b" ")[::2] for line in listed.stdout.splitlines()),
            ignore.read_bytes() if os.path.isfile(ignore) else b"",
            place,
            tuple(f"{place}/{name}" for name in ("pre-commit", "commit-msg") if _is_installed(hooks / name)),
            is_sparse,
        )

    def remote_tips(self) -> dict[str, str]:
        """The remote branches that an agent takes for the clean state, by commit."""
        usual = ("HEAD", "main", "master", *self.repository.advanced)
        names = {
            os.fsdecode(ref).removeprefix("refs/remotes/"): tip
            for ref, tip in self.refs.items()
            if ref.startswith(b"refs/remotes/")
        }
        return {tip.decode(): name for name, tip in names.items() if name.partition("/")[2] in usual}

    async def create(self, folder: Path, commit: str, index: Path, written: Written) -> None:
        """Gives the folder a repository that has the commit checked out. Its submodules' own are kept.

        `written` is kept from one call for this folder to the next, so that untouched files are not written again.
        """
        refs = dict(self.refs)
        for branch in self.repository.advanced:
            if tip := await self.repository.resolve(f"refs/heads/{branch}"):
                refs[os.fsencode(f"refs/heads/{branch}")] = tip.encode()
        packed = b"".join(b"%s %s\n" % (tip, name) for name, tip in refs.items())
        files = {**self.files, "HEAD": f"{commit}\n".encode(), "packed-refs": packed, MARKER: b""}
        own = f"{folder}/.git"
        if os.path.islink(own) or os.path.isfile(own):
            os.unlink(own)
        intact = set(_keep_intact(own, "", files, written)) if os.path.isdir(own) else set()
        if not os.path.isdir(f"{own}/refs"):
            os.makedirs(f"{own}/refs")
        for name in files.keys() - intact:
            path, mode = f"{own}/{name}", 0o700 if name.startswith("hooks/") else 0o600
            if "/" in name:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(files[name])
                file.flush()
                written[name] = files[name], _stamp(os.fstat(file.fileno()))
        shutil.copy2(index, f"{own}/index")


async def _settings(git: Git) -> tuple[list[_Setting], list[_Setting]]:
    """The repository's and the user's, with their includes as they apply in the checkout."""
    fields = (await git.run("config", "--list", "--show-scope", "-z")).stdout.split(b"\0")
    local: list[_Setting] = []
    general: list[_Setting] = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition(b"\n")
        if scope in (b"local", b"worktree", b"global"):
            (general if scope == b"global" else local).append((key, value if has_value else b"true"))
    return local, general


def _written(settings: Iterable[_Setting]) -> bytes:
    def quoted(text: bytes) -> bytes:
        return b'"%s"' % re.sub(rb'["\\]', rb"\\\g<0>", text).replace(b"\n", b"\\n")

    lines = []
    for key, value in settings:
        section, _, name = key.rpartition(b".")
        section, dot, subsection = section.partition(b".")
        heading = section + b" " + quoted(subsection) if dot else section
        lines.append(b"[%s]\n\t%s = %s\n" % (heading, name, quoted(value)))
    return b"".join(lines)


def _expanded(path: str, home: str) -> str:
    return home + path[1:] if path.startswith("~/") else path


def _is_installed(hook: Path) -> bool:
    # Husky installs every hook, in `_`. Each does nothing unless the folder above has a script of its name.
    is_idle = hook.parent.name == "_" and not (hook.parents[1] / hook.name).exists()
    return os.path.isfile(hook) and os.access(hook, os.X_OK) and not is_idle


def _hook_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Not the hooks that act on a commit once it is made, which often push or deploy it."""
    for name, path in _files_in(folder, "hooks"):
        if not name.startswith("hooks/post-") and not name.endswith(".sample"):
            yield name, path


def _files_in(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            # Git ignores a hook that cannot be run, and the copies all can.
            if prefix != "hooks" or path.suffix or path.parent != folder or os.access(path, os.X_OK):
                yield f"{prefix}/{path.relative_to(folder)}", path


def _keep_intact(git_dir: str, inner: str, wanted: Mapping[str, bytes], written: Written) -> Iterator[str]:
    """Yields the files that are still as we wrote them and as they are wanted, and removes all else."""
    for entry in list(os.scandir(f"{git_dir}/{inner}")):
        name = inner + entry.name
        if not entry.is_dir(follow_symlinks=False):
            if written.get(name) == (wanted.get(name), _stamp(entry.stat(follow_symlinks=False))):
                yield name
            else:
                os.unlink(entry)
        elif name == "refs" or any(path.startswith(f"{name}/") for path in wanted):
            yield from _keep_intact(git_dir, f"{name}/", wanted, written)
        elif name != "modules":
            remove_folder(Path(entry))


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_ctime_ns


def object_stores(objects: Path, depth: int = 0) -> Iterator[Path]:
    """This store, and those that it borrows from."""
    yield objects
    alternates = objects / "info/alternates"
    for line in alternates.read_bytes().splitlines() if alternates.is_file() and depth < 5 else ():
        if line and not line.startswith(b"#"):
            yield from object_stores(Path(os.path.normpath(objects / os.fsdecode(line))), depth + 1)


class Shallow:
    """A workspace's repository with its one commit and what the index adds, so that it can travel. It blocks."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        listed = _read(git_dir, "rev-list", "--objects", "--missing=allow-any", "--max-count=1", "HEAD")
        self.objects = {line.split()[0].decode() for line in listed.splitlines()}
        self.tracked: set[str] = set()
        self._is_sparse = False
        for entry in _read(git_dir, "ls-files", "-z", "-t", "--stage").split(b"\0")[:-1]:
            about, _, path = entry.partition(b"\t")
            tag, mode, blob, _ = about.split()
            self.tracked.add(os.fsdecode(path))
            self._is_sparse |= tag == b"S"
            if mode != b"160000" and tag != b"S":
                self.objects.add(blob.decode())

    def own_files(self) -> dict[str, Path]:
        """Those that need no change, by their paths in the git folder."""
        left_out = {"objects", "refs", "packed-refs", "modules", "logs", "shallow"}
        left_out |= set() if self._is_sparse else {"index"}
        tops = (it for it in self._git_dir.iterdir() if it.name not in left_out and not it.is_symlink())
        found = (path for top in tops for path in (top, *top.rglob("*")))
        return {
            str(it.relative_to(self._git_dir)): it for it in found if it.is_file() and not it.is_symlink()
        }

    def head(self) -> bytes:
        return _read(self._git_dir, "rev-parse", "HEAD")

    def staged(self) -> bytes:
        """How the index differs from the commit, for `git update-index -z --index-info`."""
        words = _read(self._git_dir, "diff-index", "--cached", "-z", "--no-renames", "HEAD").split(b"\0")
        changes = zip((it.split() for it in words[::2]), words[1::2], strict=False)
        return b"".join(b"%s %s\t%s\0" % (change[1], change[3], path) for change, path in changes)

    def pack(self, objects: Iterable[str], folder: Path) -> None:
        _read(
            self._git_dir,
            "pack-objects",
            "--quiet",
            f"{folder}/pack",
            stdin="\n".join([*objects, ""]).encode(),
        )


def submodules(git_dir: Path) -> list[Path]:
    """Their paths, going by the index. It blocks."""
    entries = _read(git_dir, "ls-files", "-z", "--stage").split(b"\0")
    return [Path(os.fsdecode(it.partition(b"\t")[2])) for it in entries if it.startswith(b"160000")]


def _read(git_dir: Path, *words: str, stdin: bytes = b"") -> bytes:
    argv = ["git", f"--git-dir={git_dir}", "-c", "core.fsmonitor=false", *words]
    done = run_blocking(argv, env=for_git(os.environ) | {"GIT_ALLOW_PROTOCOL": ""}, stdin=stdin, timeout=600)
    if done.code:
        raise GitError(words[0], done.stderr.decode(errors="replace"))
    return done.stdout
