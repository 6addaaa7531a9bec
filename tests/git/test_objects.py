"""The helpers that spare a git process must give git's own answers."""

import os
import subprocess
from contextlib import closing

import pytest

from bernstein.config.model import Settings
from bernstein.git.command import GitError
from bernstein.git.repository import Repository
from bernstein.workspaces.collect import Expected
from bernstein.workspaces.pool import WorkspacePool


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


@pytest.mark.anyio
async def test_a_sandboxed_agents_hooks_do_not_reach_the_person_who_takes_over(tmp_path):
    new_repository(tmp_path)
    git(tmp_path, "commit", "--allow-empty", "-qm", "start")
    variables = environment(tmp_path) | {"XDG_STATE_HOME": f"{tmp_path}-state"}
    with closing(await Repository.discover(tmp_path, variables)) as repository:
        base = await repository.tip("main")
        pool = WorkspacePool(repository, Settings(sandbox={"backend": "bubblewrap"}), variables)
        await pool.check_out("agent-1", base)
        pool.edit("agent-1", {"work": b"text\n", ".git/hooks/pre-commit": b"#!/bin/sh\n"})
        await pool.drop_agents_git("agent-1", base)
        assert not (pool.path("agent-1") / ".git/hooks/pre-commit").exists()
        assert git(pool.path("agent-1"), "status", "--short") == "?? work\n"
        await pool.remove("agent-1")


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
        for tool_files in [
            "a/b/.DS_Store",
            "kept/__pycache__/new.pyc",
            ".plandex-v2/x",
            "many/0/__pycache__/x",
        ]:
            wanted = many if tool_files.startswith("many") else ["a/b/wanted"]
            await pool.check_out("agent-1", base)
            pool.edit("agent-1", dict.fromkeys([tool_files, *wanted], b"text\n"))
            found = await pool.collect("agent-1", Expected(base, "refs/bernstein/work/x", [".plandex*/"]))
            assert {change.path for change in await repository.diff(base, found.work.commit)} == set(wanted)
        await pool.remove("agent-1")

        assert await repository.diff(base, base) == ()
        with pytest.raises(GitError):
            await repository.diff(base, "1" * 40)
    git(tmp_path, "fsck", "--strict")
