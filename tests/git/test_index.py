"""What is read from an index without git must be what git says of it."""

import os
import random
import shutil

import pytest

from bernstein.git.index import Index
from tests.git.test_objects import git, new_repository

# Chosen so that a folder sorts differently from a file of the same name.
NAMES = ["a", "a.b", "a0", "a b", "B"]
CASES = 40


def write_something(luck, folder):
    path = folder.joinpath(*luck.choices(NAMES, k=luck.randint(1, 3)))
    for place in (*path.relative_to(folder).parents[-2::-1], path):
        if (folder / place).is_symlink() or (folder / place).is_file():
            (folder / place).unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    match luck.choice(["file", "file", "empty", "program", "link", "folder"]):
        case "link":
            path.symlink_to(luck.choice(NAMES))
        case "folder":
            path.mkdir()
        case kind:
            path.write_text("" if kind == "empty" else f"{luck.random():.6f}")
            path.chmod(0o755 if kind == "program" else 0o644)


def listed(folder, *options):
    return git(folder, "ls-files", "-z", *options).split("\0")[:-1]


def checked_out(folder, **files):
    new_repository(folder)
    for name, content in files.items():
        (folder / name).write_text(content)
    git(folder, "add", ".")
    return folder / ".git/index"


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_random_folders_get_the_answers_of_git(tmp_path, object_format):
    luck, answered = random.Random(object_format), set()
    new_repository(tmp_path, object_format)
    for _ in range(CASES):
        for _ in range(luck.randint(1, 4)):
            write_something(luck, tmp_path)
        git(tmp_path, "add", "--all")
        index = Index.read(tmp_path / ".git/index")
        tree, unstored = index.trees()
        for data in unstored:
            git(tmp_path, "hash-object", "-w", "-t", "tree", "--stdin", stdin=data)
        git(tmp_path, "ls-tree", "-r", tree)
        assert tree == git(tmp_path, "write-tree").strip()
        assert Index.read(tmp_path / ".git/index").trees() == (tree, [])
        assert index.blobs() == {it.split("\t")[1]: it.split()[1] for it in listed(tmp_path, "--stage")}
        assert index.is_untouched(tmp_path)

        write_something(luck, tmp_path)
        if (found := index.untracked(tmp_path)) is not None:
            assert found == sorted(it.rstrip("/") for it in listed(tmp_path, "--others", "--directory"))
        if is_untouched := index.is_untouched(tmp_path):
            assert not listed(tmp_path, "--modified")
        answered.add((bool(found), is_untouched))
    assert {(True, True), (False, False)} <= answered


def test_an_edit_that_restores_the_size_and_time_is_seen(tmp_path):
    index = Index.read(checked_out(tmp_path, a="one"))
    before = (tmp_path / "a").stat()
    (tmp_path / "a").write_text("two")
    os.utime(tmp_path / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not index.is_untouched(tmp_path)


def test_an_edit_within_one_tick_of_the_checkout_is_seen(tmp_path, monkeypatch):
    path = checked_out(tmp_path, a="one")
    before = (tmp_path / "a").lstat()
    os.utime(path, ns=(before.st_ctime_ns, before.st_ctime_ns))
    (tmp_path / "a").write_text("two")
    with monkeypatch.context() as coarse_clock:
        coarse_clock.setattr(os, "lstat", lambda _: before)
        assert not Index.read(path).is_untouched(tmp_path)


@pytest.mark.parametrize("name", ["A", "é", ".GIT"])
def test_names_that_git_may_spell_otherwise_are_left_to_it(tmp_path, name):
    index = Index.read(checked_out(tmp_path, a="one"))
    if (tmp_path / name).exists():
        pytest.skip("this disk ignores case")
    (tmp_path / name).touch()
    assert index.untracked(tmp_path) is None


@pytest.mark.parametrize(
    "command",
    [
        "update-index --skip-worktree a",
        "update-index --assume-unchanged a",
        "update-index --index-version 4",
        "update-index --split-index",
        f"update-index --add --cacheinfo 160000,{'1' * 40},module",
        f"update-index --add --cacheinfo 100644,{'1' * 40},{'long/' * 60}a",
        "add --intent-to-add b",
    ],
)
def test_an_unusual_index_is_left_to_git(tmp_path, command):
    path = checked_out(tmp_path, a="one")
    (tmp_path / "b").touch()
    git(tmp_path, *command.split())
    assert Index.read(path) is None


def test_a_damaged_index_is_left_to_git(tmp_path):
    path = checked_out(tmp_path, a="one")
    path.write_bytes(path.read_bytes()[:-30])
    assert Index.read(path) is None
