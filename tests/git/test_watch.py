"""What is done for a large repository without looking at every file must end as if git had looked."""

import os
import random
import shutil
import sys
from contextlib import closing

import anyio
import pytest

from bernstein.config.model import Settings
from bernstein.git.repository import Repository
from bernstein.git.work_tree import WorkTree
from bernstein.workspaces.build_caches import keep_dependencies
from bernstein.workspaces.collect import Expected
from bernstein.workspaces.pool import WorkspacePool
from tests.gates.support import write
from tests.git.test_objects import git, new_repository

FILES = {path: path for path in ("a", "b", "src/a", "src/b", "src/deep/a")} | {".gitignore": "*.log\n"}


def contents(folder):
    paths = (it for it in folder.rglob("*") if it.relative_to(folder).parts[0] != ".git")
    return {
        it.relative_to(folder): (
            it.lstat().st_mode,
            it.readlink() if it.is_symlink() else it.is_file() and it.read_text(),
        )
        for it in paths
    }


def meddle(luck, folder):
    path = folder / luck.choice(["", "src", "src/deep"]) / luck.choice(["a", "b", "c", "x.log"])
    action = luck.choice([*["write"] * 6, *["delete", "chmod", "link"] * 2, "folder", "move"])
    if action == "move" and (folder / "src/deep").is_dir():
        shutil.move(folder / "src/deep", folder / f"moved{luck.random()}")
    elif action == "chmod" and path.is_file() and not path.is_symlink():
        path.chmod(path.stat().st_mode ^ 0o111)
    else:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        path = path / "in" if action == "folder" else path
        path.parent.mkdir(parents=True, exist_ok=True)
        if action != "delete":
            path.symlink_to("nowhere") if action == "link" else path.write_text(f"{luck.random():.6f}")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo").mkdir()
    new_repository(tmp_path / "repo")
    git(write(tmp_path / "repo", FILES), "add", "-A")
    git(tmp_path / "repo", "commit", "-m", "Start")
    return tmp_path / "repo"


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_a_watched_workspace_is_collected_and_reset_as_any_other(root, tmp_path, monkeypatch):
    commands, original = [], WorkTree.git
    monkeypatch.setattr(
        WorkTree, "git", lambda *args, **more: commands.append(args[1:]) or original(*args, **more)
    )

    async def main():
        repository = await Repository.discover(root, os.environ)
        pool = WorkspacePool(
            repository, Settings(), {**os.environ, "XDG_STATE_HOME": str(tmp_path / "state")}
        )
        commits, luck = [await repository.resolve("HEAD")], random.Random(0)
        with closing(repository):
            for step in range(48):
                base, ends = luck.choice(commits[-3:]), []
                for name, fewest in (("watched", 1), ("plain", 1000)):
                    monkeypatch.setattr("bernstein.workspaces.pool.FEWEST_WATCHED_FILES", fewest)
                    await pool.check_out(name, base)
                    before, own_luck = contents(pool.path(name)), random.Random(step)
                    for _ in range(step % 4):
                        meddle(own_luck, pool.path(name))
                    work = (await pool.collect(name, Expected(base, ""))).work
                    ends.append((before, work and await repository.tree_of(work.commit)))
                assert ends[0] == ends[1], step
                commits += [work.commit] if work else []

    anyio.run(main)
    assert sum(it[:3] == ("add", "--all", "--") for it in commands) > 5
    assert sum(it[0] == "checkout-index" for it in commands) > 5


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_a_folder_that_is_made_again_while_a_process_holds_the_old_one(root, tmp_path, monkeypatch):
    monkeypatch.setattr("bernstein.workspaces.pool.FEWEST_WATCHED_FILES", 1)

    async def main():
        with closing(await Repository.discover(root, os.environ)) as repository:
            environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path / "state")}
            pool, head = WorkspacePool(repository, Settings(), environment), await repository.resolve("HEAD")
            await pool.check_out("one", head)
            held = os.open(folder := pool.path("one") / "src/deep", os.O_RDONLY)
            shutil.rmtree(folder)
            folder.mkdir()
            await pool.check_out("one", head)
            os.close(held)
            assert contents(pool.path("one")) == contents(root)

    anyio.run(main)


@pytest.mark.parametrize(
    ("users", "moves"),
    [
        ({}, True),
        ({"a": "a"}, True),
        ({"b": "edit"}, True),
        ({"a": "edit"}, False),
        ({"new.log": "own"}, False),
    ],
)
def test_a_landing_in_a_large_checkout_overwrites_nothing(root, monkeypatch, users, moves):
    monkeypatch.setattr("bernstein.git.fast_forward.LARGE_INDEX", 0)
    landed = {"a": "landed", "new.log": "landed"}
    git(write(root, landed), "add", "-f", ".")
    git(root, "commit", "-m", "Change")
    new, old, branch = git(root, "rev-parse", "HEAD", "HEAD^", "--abbrev-ref", "HEAD").split()
    git(root, "reset", "--hard", old)
    write(root, users)

    async def main():
        with closing(await Repository.discover(root, os.environ)) as repository:
            return await repository.advance(branch, old, new)

    assert anyio.run(main).moved is moves
    expected = FILES | users | (landed if moves else {})
    assert {path: (root / path).read_text() for path in expected} == expected
    assert git(root, "diff", "--cached") == ""


def test_of_cargos_output_only_that_of_a_registrys_crates_stays(tmp_path):
    lock = 'name = "own"\nversion = "1"\n\nname = "serde-x"\nversion = "1"\nsource = "registry+x"\n'
    stays = [
        "debug/.fingerprint/serde-x-1a/lib",
        "debug/build/serde-x-1a/out",
        "debug/deps/libserde_x-1a.rlib",
    ]
    goes = [
        "debug/.fingerprint/own-2b/lib",
        "debug/build/own-2b/out",
        "debug/deps/own-2b",
        "debug/own",
        "tmp/x",
    ]
    write(tmp_path, {"Cargo.lock": lock} | {f"target/{it}": "" for it in stays + goes})
    assert keep_dependencies(tmp_path, ["target"], ["Cargo.lock"]) == ["target"]
    assert [it for it in stays + goes if (tmp_path / "target" / it).exists()] == stays
