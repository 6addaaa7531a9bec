"""The shortcuts that spare a git process must give git's own answers."""

import os
import random
import subprocess
from contextlib import closing

import anyio
import pytest

from bernstein.config.model import Settings
from bernstein.git import trees
from bernstein.git.command import GitError
from bernstein.git.objects import Tree
from bernstein.git.repository import Repository
from bernstein.git.trees import merge_apart
from bernstein.workspaces.collect import Expected
from bernstein.workspaces.pool import WorkspacePool

# Chosen so that a folder sorts differently from a file of the same name.
NAMES = ["a", "a.b", "a0", "a b", "é"]
CASES = 60


def git(folder, *args, stdin=None, ok=(0,)):
    done = subprocess.run(
        ["git", *args], cwd=folder, env=environment(folder), input=stdin, capture_output=True
    )
    assert done.returncode in ok, done.stderr
    return done.stdout.decode()


def environment(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}


def new_repository(folder, object_format="sha1"):
    git(folder, "init", "-q", "-b", "main", f"--object-format={object_format}")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\nname = Dev\nemail = dev@example.test\n")


def random_edits(luck, files, count):
    """Lines for `git fast-import` that write, delete and rename files and whole folders."""
    for _ in range(count):
        path = "/".join(luck.choices(NAMES, k=luck.randint(1, 3)))
        old = "/".join(luck.choice(files).split("/")[: luck.randint(1, 3)]) if files else None
        if old is None or luck.random() < 0.6:
            content = f"{luck.random()}\n" * 5
            yield f'M {luck.choice(["100644", "100755"])} inline "{path}"\ndata {len(content)}\n{content}'
        else:
            yield f'D "{old}"\n' if luck.random() < 0.5 else f'R "{old}" "{path}"\n'
            return


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_merge_made_without_git_is_the_one_that_git_makes(tmp_path, object_format):
    new_repository(tmp_path, object_format)
    luck = random.Random(object_format)

    def commit(branch, parent, edits):
        start = f"from refs/heads/{parent}\n" if parent else ""
        return f"commit refs/heads/{branch}\ncommitter D <d@example.test> 0 +0000\ndata 0\n{start}{''.join(edits)}\n"

    bases = "".join(commit(f"base{n}", None, random_edits(luck, [], 8)) for n in range(4))
    git(tmp_path, "fast-import", "--quiet", stdin=bases.encode())
    files = [git(tmp_path, "ls-tree", "-rz", "--name-only", f"base{n}").split("\0")[:-1] for n in range(4)]

    def side(name, n):
        edits = list(random_edits(luck, files[n % 4], luck.randint(1, 2)))
        return commit(f"{name}{n}", f"base{n % 4}^0", reversed(edits))

    sides = "".join(side(name, n) for n in range(CASES) for name in ("ours", "theirs"))
    git(tmp_path, "fast-import", "--quiet", stdin=sides.encode())

    async def merges():
        with closing(await Repository.discover(tmp_path, environment(tmp_path))) as repository:
            objects = repository.objects
            return [
                await merge_apart(objects, f"base{n % 4}", f"ours{n}", f"theirs{n}") for n in range(CASES)
            ]

    answered = {n: tree for n, tree in enumerate(anyio.run(merges)) if tree}
    assert CASES // 4 < len(answered) < CASES
    for n, tree in answered.items():
        assert git(tmp_path, "merge-tree", "--write-tree", f"ours{n}", f"theirs{n}").strip() == tree


@pytest.mark.anyio
async def test_litter_is_left_out_at_any_depth(tmp_path):
    new_repository(tmp_path)
    (tmp_path / "kept/__pycache__").mkdir(parents=True)
    (tmp_path / "kept/__pycache__/tracked").write_text("1\n")
    git(tmp_path, "add", "-A")
    git(tmp_path, "commit", "-qm", "start")
    variables = environment(tmp_path) | {"XDG_STATE_HOME": f"{tmp_path}-state"}
    with closing(await Repository.discover(tmp_path, variables)) as repository:
        base = await repository.tip("main")
        pool = WorkspacePool(repository, Settings(), variables)
        many = [f"many/{n}/file" for n in range(40)]
        for litter in ["a/b/.DS_Store", "kept/__pycache__/new.pyc", ".plandex-v2/x", "many/0/__pycache__/x"]:
            wanted = many if litter.startswith("many") else ["a/b/wanted"]
            await pool.check_out("agent-1", base)
            pool.edit("agent-1", dict.fromkeys([litter, *wanted], b"text\n"))
            found = await pool.collect("agent-1", Expected(base, "refs/bernstein/work/x", [".plandex*/"]))
            assert {change.path for change in await repository.diff(base, found.work.commit)} == set(wanted)
        await pool.remove("agent-1")

        assert await repository.diff(base, base) == ()
        with pytest.raises(GitError):
            await repository.diff(base, "1" * 40)
    git(tmp_path, "fsck", "--strict")


def test_skipping_what_two_trees_share_never_hides_a_difference():
    """Ids may hold any byte, so they are made of those that also separate entries."""
    luck = random.Random(1)

    def entry(name):
        return luck.choice([b"100644 ", b"40000 "]) + name + b"\0" + bytes(luck.choices(b"\0 1a", k=2)) * 10

    def only_in(first, second):
        return {name: it for name, it in first.items() if second.get(name) != it}

    for _ in range(2000):
        names = [bytes(luck.choices(b"a 1.", k=luck.randint(1, 3))) for _ in range(8)]
        old = {name: entry(name) for name in names[: luck.randint(0, 6)]}
        new = {name: it for name, it in old.items() if luck.random() < 0.9}
        new |= {name: entry(name) for name in luck.sample(names, luck.randint(0, 2))}
        both = [Tree("0" * 40, b"".join(sorted(it.values(), key=trees._git_order))) for it in (old, new)]
        assert trees._differences(*both) == (only_in(old, new), only_in(new, old))
