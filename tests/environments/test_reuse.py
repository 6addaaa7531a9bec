"""When an environment is kept, copied from the cache or built again."""

import anyio
import pytest

from bernstein.environments.contract import SetupFailed, Workspace
from tests.environments.support import write

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def user(user):
    """Its `npm` is a stand-in, which makes one package and counts its installs."""
    npm = f"""#!/bin/sh
echo >>{user.root}/installs; mkdir -p node_modules/pad; echo partial >node_modules/pad/index.js
while [ -e {user.root}/hold ]; do sleep 0.01; done
! grep -q broken package.json || {{ echo changed >>README.md; echo 'npm error 404 broken is unknown'; exit 1; }}
echo whole >node_modules/pad/index.js; touch package-lock.json
"""
    write(user.root, {"bin/npm": npm, "installs": ""})
    (user.root / "bin/npm").chmod(0o755)
    user.variables["PATH"] = f"{user.root}/bin:/usr/bin:/bin"
    user.commit({"package.json": {"dependencies": {"pad": "1"}}, "README.md": "a\n"})
    return user


def installs(user):
    return len((user.root / "installs").read_text())


async def test_a_repository_without_a_project_costs_nothing(user, tmp_path):
    paths = {"README.md": "1", "docs/package.json": "2", "a/examples/c/pyproject.toml": "3"}
    assert not user.installer.wanted(paths)
    workspace = Workspace(tmp_path / "nowhere", tmp_path / "record", paths, None, None)
    assert await user.installer.prepare(workspace, None) == []
    assert not workspace.record.exists() and not user.cache.exists()


async def test_an_unaltered_environment_stays_and_loses_its_caches(user):
    clone = user.clone()
    await clone.prepare()
    assert clone.untracked() == clone.installed == ["node_modules"]
    before = (clone.folder / "node_modules/pad/index.js").stat().st_ctime_ns
    await anyio.sleep(0.02)  # A file's times are as coarse as the kernel's tick.
    caches = {"node_modules/.cache/a/b": "", "node_modules/pad/__pycache__/c.pyc": ""}
    write(clone.folder, caches)
    clone.change({"README.md": "b", "package.json": {"dependencies": {"pad": "1"}, "scripts": {"test": "x"}}})
    await clone.prepare()
    assert (clone.folder / "node_modules/pad/index.js").stat().st_ctime_ns == before
    assert not any((clone.folder / path).exists() for path in caches)


@pytest.mark.parametrize(
    "damage",
    [
        "cp -p index.js ../../../old; echo WHOLE >index.js; touch -r ../../../old index.js",
        "touch extra.js",
        "rm index.js",
        "cd ../..; rm -r node_modules; ln -s ../../../wheels node_modules",
    ],
)
async def test_an_altered_environment_comes_back_from_the_cache(user, damage):
    clone = user.clone()
    await clone.prepare()
    write(user.wheels, {"precious": ""})
    clone.sh(f"cd node_modules/pad; {damage}")
    await clone.prepare()
    assert clone.sh("cat node_modules/pad/*; ls node_modules/pad") == "whole\nindex.js"
    assert (clone.folder / "node_modules/pad/index.js").stat().st_nlink == 1
    assert installs(user) == 1 and (user.wheels / "precious").exists()


async def test_a_damaged_cache_entry_is_not_used(user):
    await user.clone("one").prepare()
    next(user.cache.rglob("index.js")).write_text("")
    await (two := user.clone("two")).prepare()
    assert two.sh("cat node_modules/pad/index.js") == "whole"


async def test_workspaces_prepared_together_share_one_install(user):
    clones = [user.clone(name) for name in "abc"]
    async with anyio.create_task_group() as group:
        for clone in clones:
            user.start()  # As another process would be.
            group.start_soon(user.installer.prepare, clone.workspace(), clone.shell)
    assert [clone.sh("cat node_modules/pad/index.js") for clone in clones] == ["whole"] * 3
    assert installs(user) == 1


async def test_a_cancelled_install_is_not_trusted(user):
    clone = user.clone()
    write(user.root, {"hold": ""})
    async with anyio.create_task_group() as group:
        group.start_soon(clone.prepare)
        while not (clone.folder / "node_modules/pad/index.js").exists():
            await anyio.sleep(0.01)
        group.cancel_scope.cancel()
    write(user.root, {"hold": None})
    assert clone.installed == []
    await clone.prepare()
    assert installs(user) == 2


async def test_the_least_recently_used_leave_the_cache(user):
    clone = user.clone()
    for version in "1234151":
        clone.change({"package.json": {"dependencies": {"pad": version}}})
        await clone.prepare()
    assert installs(user) == 5
    assert sorted(path.is_dir() for path in user.cache.iterdir()) == [False] * 4 + [True] * 4


async def test_a_failure_names_its_cause_and_leaves_nothing(user):
    write(user.checkout, {"node_modules/pad/index.js": "users"})
    clone = user.clone()
    clone.change({"package.json": {"dependencies": {"broken": "1"}}})
    with pytest.raises(
        SetupFailed, match=r"`npm install.*exited with 1: 404 broken is unknown.*setup_command"
    ):
        await clone.prepare()
    assert (clone.git("diff"), clone.untracked()) == ("", [])


async def test_the_users_copy_stands_in_until_the_next_run(user):
    user.commit({"package.json": {"dependencies": {"broken": "1"}}})
    write(user.checkout, {"node_modules/pad/index.js": "users"})
    clone = user.clone()
    (warning,) = await clone.prepare()
    assert "broken is unknown" in warning
    assert clone.sh("cat node_modules/pad/index.js") == "users"
    await user.clone("two").prepare()
    assert installs(user) == 1
    user.start()
    assert await clone.prepare() == [warning]


async def test_packages_go_with_the_manifest(user):
    clone = user.clone()
    await clone.prepare()
    clone.change({"package.json": None})
    await clone.prepare()
    assert clone.untracked() == clone.installed == []


@pytest.mark.parametrize("setup", [{"install": False}, {"symlink_dirs": ["node_modules"]}])
async def test_settings_that_install_nothing(user, setup):
    write(user.checkout, {"node_modules/pad/index.js": "users"})
    user.start(**setup)
    clone = user.clone()
    await clone.prepare()
    assert user.commands == clone.installed == []


async def test_a_setup_command_runs_again_only_when_it_must(user):
    write(user.checkout, {"node_modules/pad/index.js": "users"})
    command = "cp node_modules/pad/index.js made; mkdir -p target; echo >>target/runs; echo >>README.md"
    user.start(setup_command=command, keep_dirs=["target"])
    clone = user.clone()
    for change, runs in [({}, 1), ({"target/x": ""}, 1), ({"made": "other"}, 2)]:
        write(clone.folder, change)
        await clone.prepare()
        assert len((clone.folder / "target/runs").read_text()) == runs
    clone.change({"a/b/c/go.mod": ""})
    await clone.prepare()
    assert user.commands == [command] * 3
    assert (clone.installed, clone.sh("cat made"), clone.git("diff")) == (
        ["made", "node_modules"],
        "users",
        "",
    )


@pytest.mark.parametrize(
    ("script", "change", "runs"),
    [
        ("mkdir -p node_modules; echo x >node_modules/x; touch done", {"schema": "new"}, 1),
        ("mkdir -p node_modules", {"set-up.sh": "touch done"}, 2),
        ("mkdir -p generated; cp schema generated", {"schema": "new"}, 2),
        ("mkdir -p generated; cp schema generated", {"schema": "old"}, 1),
        ("generate() { cp schema node_modules; }; mkdir -p node_modules; generate", {"schema": "new"}, 2),
        ("# No build.\necho build-essential --no-build-isolation", {"schema": "new"}, 1),
        ("make client", {"schema": "new"}, 2),
        ("true", {"first.proto": ""}, 2),
        ("true", {"patches/pad": ""}, 2),
    ],
)
async def test_what_a_setup_command_builds_is_true_to_the_commit(user, script, change, runs):
    user.commit({"schema": "old", "set-up.sh": script, "Makefile": "client:\n\ttrue orm generate\n"})
    user.start(setup_command="sh ./set-up.sh")
    await (clone := user.clone()).prepare()
    clone.change(change)
    await clone.prepare()
    assert len(user.commands) == runs
    assert clone.passes("! test -d generated || cmp schema generated/schema")


async def test_an_install_that_runs_the_projects_own_scripts_runs_again_for_each_commit(user):
    user.commit({"package.json": {"dependencies": {"pad": "1"}, "scripts": {"postinstall": "orm client"}}})
    user.start(setup_command="npm ci")
    await (clone := user.clone()).prepare()
    clone.change({"README.md": "b"})
    await clone.prepare()
    assert installs(user) == 2


async def test_a_setup_command_that_installs_gets_an_empty_place(user):
    write(user.checkout, {"node_modules/users/index.js": ""})
    user.start(setup_command="npm ci")
    await (clone := user.clone()).prepare()
    assert clone.sh("ls node_modules") == "pad"


async def test_a_failing_setup_command(user):
    user.start(setup_command="echo one; echo offline; exit 7", install=False)
    with pytest.raises(SetupFailed, match=r"^worktree_setup\.setup_command exited with 7: offline$"):
        await user.clone().prepare()
