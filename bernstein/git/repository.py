"""The user's repository: building commits with plumbing, and reading what has landed."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from bernstein.core.values import Work
from bernstein.core.verdicts import Diff, Proof
from bernstein.errors import BernsteinError
from bernstein.git.command import Git, GitError, text
from bernstein.git.objects import Entry, Objects, read_diff
from bernstein.git.target import Advance, advance, recover

TASK_TRAILER, RUN_TRAILER = "Bernstein-Task", "Bernstein-Run"
SPEC_TRAILER = "Bernstein-Spec"
"""The fingerprint of what the task asked for. With it, a branch says what has landed even without the journal."""
UNDO_TRAILER = "Bernstein-Undoes"
PROOF_TRAILER = "Bernstein-Proof"
PERSON_TRAILER = "Bernstein-Submitted-By"
MOST_COMMITS_READ = 10_000
MOST_OBJECTS_SEARCHED = 1000
WORK_REFS = "refs/bernstein/work"


@dataclass(frozen=True)
class MergeResult:
    tree: str
    conflicts: tuple[str, ...] = ()
    """With these, the tree holds conflict markers."""
    notes: str = ""


@dataclass(frozen=True)
class LandedCommit:
    commit: str
    run: str
    task: str
    proof: tuple[Proof, ...] = ()


class Repository:
    def __init__(self, git: Git, root: Path, git_dir: Path, common: Path) -> None:
        self.git, self.root, self.git_dir, self.common = git, root, git_dir, common
        self.objects = Objects(git)
        self.signs = False
        self.advanced: set[str] = set()
        """The branches that we have moved."""

    @staticmethod
    async def discover(path: Path, environment: Mapping[str, str]) -> "Repository":
        if not path.is_dir():
            raise BernsteinError(f"{path} is not a folder.")
        git = Git(path, environment)
        try:
            done = await git.run(
                "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"
            )
        except GitError as error:
            if "must be run in a work tree" in error.said:
                raise await _no_checkout(git, path) from None
            if "not a git repository" not in error.said:
                raise
            raise NoRepository(f"{path} is not in a git repository. Make one with `git init`.") from None
        root, git_dir, common = (Path(os.fsdecode(line)).resolve() for line in done.stdout.splitlines()[-3:])
        if any("\udc80" <= letter <= "\udcff" for letter in f"{root}{common}"):
            raise BernsteinError(
                f"The path {root} cannot be read as text. Use a UTF-8 locale, or give the folder a UTF-8 name."
            )
        return Repository(Git(root, environment), root, git_dir, common)

    def close(self) -> None:
        self.objects.close()

    async def prepare_to_commit(self) -> None:
        """Find out now, before any money is spent, whether commits can be made."""
        await self.git.check_version()
        try:
            await self.objects.identify()
        except GitError:
            raise BernsteinError(
                'git does not know who you are. Run `git config user.name "Your Name"` '
                "and `git config user.email you@example.com`."
            ) from None
        self.signs = await self.git.output("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
        if self.signs:
            try:
                await self.commit(await self.empty_tree(), None, "Signing probe\n")
            except GitError as error:
                raise BernsteinError(
                    f"commit.gpgSign is on, but signing does not work unattended ({error.said[-300:]}). "
                    "Unlock the key in your agent, or run `git config commit.gpgSign false`."
                ) from None

    async def current_branch(self) -> str | None:
        name = await self.git.output("symbolic-ref", "-q", "HEAD", ok=(0, 1))
        return name.removeprefix("refs/heads/") or None

    async def is_branch_name(self, name: str) -> bool:
        done = await self.git.run("check-ref-format", f"refs/heads/{name}", ok=(0, 1))
        return done.code == 0 and not name.startswith("-") and name != "HEAD"

    async def resolve(self, name: str) -> str | None:
        return await self.objects.resolve(name)

    async def tip(self, branch: str) -> str:
        if commit := await self.resolve(f"refs/heads/{branch}"):
            return commit
        raise BranchGone(
            f"The branch {branch} no longer exists. Restore it, then run `bernstein resume`. "
            "Or run the plan again, and its work so far goes to the branch that is checked out."
        )

    async def create_branch(self, branch: str, commit: str) -> None:
        await self.objects.change_refs(f"create refs/heads/{branch} {commit}")

    async def branch_off(self, run: str, commit: str) -> str:
        """The run's own branch, made at this commit unless it holds work that the commit lacks."""
        # Git cannot have both a branch `bernstein` and branches below it.
        branch = f"bernstein{'-' if await self.resolve('refs/heads/bernstein') else '/'}{run}"
        existing = await self.resolve(f"refs/heads/{branch}")
        if existing is None:
            await self.create_branch(branch, commit)
        elif await self.contains(commit, existing):
            await self.advance(branch, existing, commit)
        return branch

    async def drop_refs(self, refs: Sequence[str]) -> None:
        await self.objects.change_refs(*(f"delete {ref}" for ref in dict.fromkeys(refs)))

    async def set_ref(self, ref: str, commit: str) -> None:
        await self.objects.change_refs(f"update {ref} {commit}")

    async def refs(self, below: str) -> list[str]:
        return (await self.git.output("for-each-ref", "--format=%(refname)", below)).split()

    async def empty_tree(self) -> str:
        return await self.git.output("hash-object", "-w", "-t", "tree", os.devnull)

    async def tree_of(self, commit: str) -> str:
        return await self.objects.tree_of(commit)

    async def entries(self, tree: str) -> list[Entry]:
        """What is directly in it. No process is started."""
        return await self.objects.entries(tree)

    async def all_entries(self, commit: str) -> list[Entry]:
        """Folders too, each named by its whole path."""
        listing = os.fsdecode((await self.git.run("ls-tree", "-r", "-t", "-z", "--full-tree", commit)).stdout)
        return [
            Entry(path, mode, id_) for mode, id_, path in re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)", listing)
        ]

    async def search(self, objects: Sequence[str], words: Sequence[str]) -> list[tuple[str, str, str]]:
        """The lines of text that hold any of the words, each after its object's id and its path in that."""
        plain = ("--no-line-number", "--no-column", "--no-color", "--no-textconv", "--no-recurse-submodules")
        # One pattern: with several, git looks through the rest of a file for each of them, after every match.
        pattern = "|".join(re.sub(r"[\\.^$*+?()[{|]", r"\\\g<0>", it) for it in words if it)
        found = []
        for first in range(0, len(objects), MOST_OBJECTS_SEARCHED):
            done = await self.git.run(
                *("grep", "-a", "-z", "-H", "-E", "-f", "-", *plain),
                *(*objects[first : first + MOST_OBJECTS_SEARCHED], "--"),
                env={"LC_ALL": "C"},
                stdin=os.fsencode(pattern.replace("\n", "|")),
                ok=(0, 1),
            )
            # With -I, git would also pass over text that .gitattributes keeps out of diffs.
            lines = re.findall(r"(\w+):?([^\0]*)\0([^\n]*)\n", os.fsdecode(done.stdout))
            found += [it for it in lines if "\0" not in it[2]]
        return found

    def is_partial(self) -> bool:
        """Whether it is a sparse clone that has not downloaded every file."""
        return (self.git_dir / "info/sparse-checkout").exists() and any(
            self.common.glob("objects/pack/*.promisor")
        )

    async def commit(self, tree: str, parent: str | None, message: str) -> str:
        return await self.objects.commit(tree, parent, message, sign=self.signs)

    async def combine(self, onto: str, work: Work) -> MergeResult:
        """The work's own changes applied to another commit, as a cherry-pick would. No checkout is needed."""
        if onto == work.base:
            return MergeResult(await self.tree_of(work.commit))
        # Stand-ins with the same parent fix the merge base, however the real commits are related.
        target, own = [
            await self.objects.commit(await self.tree_of(commit), work.base, f"Stand-in for {side}\n")
            for commit, side in ((onto, "the target"), (work.commit, "the work"))
        ]
        done = await self.git.run("merge-tree", "--write-tree", "-z", "--name-only", target, own, ok=(0, 1))
        listing, _, notes = text(done.stdout).partition("\0\0")
        tree, *paths = listing.rstrip("\0").split("\0")
        if not tree:
            raise GitError("merge-tree", text(done.stderr))
        said = "".join(
            note for note in notes.split("\0") if note.startswith("CONFLICT") and note.endswith("\n")
        )
        for commit, side in ((target, "the target"), (own, "this task")):
            said = re.sub(f"(?<!~){commit}", side, said)  # After a ~, it is part of a file's name.
        return MergeResult(tree, tuple(paths or ["."]) if done.code else (), said)

    async def is_whole(self, work: Work) -> bool:
        """A racing `git gc` or a power cut can leave a commit without some of its objects."""
        listing = ("rev-list", "--objects", "--quiet", work.commit, "--not", work.base, "--")
        return (await self.git.run(*listing, ok=(0, 128))).code == 0

    async def with_files_from(self, source: str, tree: str, paths: Sequence[str]) -> str:
        """The tree, with these files as the source has them."""
        entries = (await self.git.run("ls-tree", "-z", source, "--", *paths)).stdout
        return await self._with_entries(tree, entries)

    async def with_contents(self, tree: str, files: Mapping[str, bytes]) -> str:
        """The tree, with new contents for files that it has."""
        entries = b""
        for path, data in files.items():
            mode = (await self.git.run("ls-tree", tree, "--", path)).stdout[:6]
            blob = (await self.git.run("hash-object", "-w", "--stdin", stdin=data)).stdout.strip()
            entries += b"%s %s\t%s\0" % (mode, blob, os.fsencode(path))
        return await self._with_entries(tree, entries)

    async def _with_entries(self, tree: str, entries: bytes) -> str:
        return await edited_tree(self.git, tree, "update-index", "-z", "--index-info", stdin=entries)

    async def reverse(self, commit: str, ref: str) -> Work:
        """Work that takes a commit back."""
        reverted = await self.objects.commit(await self.tree_of(f"{commit}^"), commit, f"Revert {commit}\n")
        await self.set_ref(ref, reverted)
        return Work(reverted, commit, ref)

    async def advance(self, branch: str, old: str, new: str) -> Advance:
        self.advanced.add(branch)
        return await advance(self.git, self.objects, self.common, branch, old, new)

    async def recover(self) -> None:
        await recover(self.git, self.objects, self.common)

    async def diff(self, old: str, new: str) -> Diff:
        return await read_diff(self.objects, old, new)

    async def patch(self, old: str, new: str, *, stat: bool = False) -> str:
        form = "--stat" if stat else "-p"
        return text((await self.git.run("diff-tree", "-r", "-M", "--no-ext-diff", form, old, new)).stdout)

    async def paths(self, commit: str) -> list[str]:
        done = await self.git.run("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
        return text(done.stdout).split("\0")[:-1]

    async def paths_checked_out(self, commit: str, *, whole: bool) -> list[str]:
        """Unless workspaces are `whole`, without those that a sparse, partial clone leaves out."""
        paths = await self.paths(commit)
        if whole or not self.is_partial():
            return paths
        entries = text((await self.git.run("ls-files", "-z", "-t")).stdout).split("\0")
        left_out = {entry[2:] for entry in entries if entry.startswith("S ")}
        return [path for path in paths if path not in left_out]

    async def read(self, commit: str, path: str) -> bytes | None:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        return None if ".." in parts else await self.objects.blob(f"{commit}:{'/'.join(parts)}")

    async def read_for_prompt(self, commit: str, path: str) -> bytes | None:
        """A tracked file, or else one that the user has written but not committed."""
        data = await self.read(commit, path)
        file = (self.root / path).resolve()
        if data is None and file.is_relative_to(self.root) and file.is_file():
            return file.read_bytes()
        return data

    async def contains(self, tip: str, commit: str) -> bool:
        return (await self.git.run("merge-base", "--is-ancestor", commit, tip, ok=(0, 1, 128))).code == 0

    async def new_commits(self, tip: str, *, since: str) -> list[str]:
        """Those that `since` lacks, oldest first."""
        return (await self.git.output("rev-list", "--reverse", tip, f"^{since}", "--")).split()

    async def landings(self, tip: str, since: str, paths: Sequence[str] = ()) -> list[LandedCommit]:
        """Our commits after `since`, newest first. Trailers find them even after the user's rebase."""
        form = "%x00".join(
            [
                "%H",
                *(f"%(trailers:key={key},valueonly,separator=%x2C)" for key in (RUN_TRAILER, TASK_TRAILER)),
            ]
        )
        bound = [f"^{since}"] if await self.resolve(since) else []
        log = await self.git.output("log", f"--format={form}", tip, *bound, "--", *paths[:200])
        rows = (line.split("\0") for line in log.split("\n") if line)
        return [LandedCommit(row[0], row[1], row[2]) for row in rows if len(row) == 3 and all(row)]

    async def specs_landed(self, tip: str) -> dict[str, LandedCommit]:
        """By fingerprint, without those that were undone since."""
        keys = (RUN_TRAILER, TASK_TRAILER, SPEC_TRAILER, UNDO_TRAILER, PROOF_TRAILER)
        form = "%x00".join(["%H", *(f"%(trailers:key={key},valueonly,separator=%x2C)" for key in keys)])
        log = await self.git.output(
            "log", "--reverse", f"-{MOST_COMMITS_READ}", f"--format={form}", tip, "--"
        )
        found: dict[str, LandedCommit] = {}
        for commit, run, task, spec, undoes, proof in (line.split("\0") for line in log.split("\n") if line):
            if undoes:
                found.pop(undoes, None)
            elif spec:
                found[spec] = LandedCommit(
                    commit, run, task, tuple(it for it in get_args(Proof) if it in proof.split(", "))
                )
        return found

    async def uncommitted(self, also: Iterable[str] = ()) -> dict[str, int]:
        """Changed and untracked paths in the user's checkout, and `also`, with their modification times."""
        done = await self.git.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        found = {}
        for path in (*(entry[3:] for entry in text(done.stdout).split("\0") if entry), *also):
            found[path] = 0
            with contextlib.suppress(OSError):
                found[path] = (self.root / path).lstat().st_mtime_ns
        return found

    async def untracked(self) -> list[str]:
        """In the user's checkout, ignored files too. A folder without tracked files is one entry."""
        done = await self.git.run("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in text(done.stdout).split("\0")[:-1]]


async def _no_checkout(git: Git, path: Path) -> BernsteinError:
    listing = await git.output("worktree", "list", "--porcelain", ok=(0, 128))
    checkouts = re.findall(r"(?m)^worktree (.*)\nHEAD ", listing)
    is_bare = await git.output("rev-parse", "--is-bare-repository") == "true"
    what = (
        "a bare repository, which has no files to work on" if is_bare else "git's own folder, not a checkout"
    )
    fix = (
        f"Run this in a checkout, such as {checkouts[0]}."
        if checkouts
        else "Run this in a clone or a worktree of it."
    )
    return BernsteinError(f"{path} is {what}. {fix}")


class NoRepository(BernsteinError):
    pass


class BranchGone(BernsteinError):
    pass


async def edited_tree(git: Git, tree: str, *command: str, stdin: bytes = b"") -> str:
    """A tree or a commit's tree, after a git command has changed it in an index of its own."""
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        await git.run("read-tree", tree, env=index)
        await git.run(*command, env=index, stdin=stdin)
        return text((await git.run("write-tree", env=index)).stdout).strip()
