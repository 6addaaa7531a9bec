"""With the system's npm, and archives in the repository."""

import pytest

from tests.environments.support import snapshot, tarball, write

pytestmark = pytest.mark.anyio


def package(*names, **more):
    return {"name": "app", "dependencies": {name: f"file:vendor/{name}.tgz" for name in names}} | more


async def test_the_users_undeclared_packages_are_pruned_and_a_lock_is_regenerated(user):
    archives = {f"vendor/{name}.tgz": tarball(name) for name in ("pad", "left", "stray")}
    write(user.checkout, archives | {"package.json": package("pad")})
    user.sh("npm install && npm install --no-save ./vendor/stray.tgz")
    user.commit()
    before = snapshot(user.checkout)
    clone = user.clone()
    clone.change({"package.json": package("left")})
    await clone.relock("package.json")
    assert (clone.git("diff --name-only"), clone.untracked()) == ("package-lock.json", [])
    clone.git("add -u")
    assert await clone.prepare() == []
    assert clone.sh("ls node_modules") == "left"
    assert snapshot(user.checkout) == before


async def test_the_output_of_the_projects_own_scripts_follows_the_commit(user):
    library = {"name": "lib", "version": "1.0.0", "scripts": {"prepare": "mkdir -p dist && cp *.js dist"}}
    files = {"package.json": {"workspaces": ["lib"]}, "lib/package.json": library, "lib/old.js": ""}
    user.commit(files)
    clone = user.clone()
    await clone.prepare()
    assert clone.untracked() == clone.installed == ["lib/dist", "node_modules"]
    user.commands.clear()
    await clone.prepare()
    assert user.commands == []
    clone.change({"lib/old.js": None, "lib/new.js": ""})
    await clone.prepare()
    assert clone.sh("ls node_modules/lib/dist") == "new.js"
    assert len(user.commands) == 1
