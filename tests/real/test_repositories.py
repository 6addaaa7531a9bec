"""A plan over two repositories: its pull requests on a real Gitea, a real sandbox, and kills at every record."""

import shutil
import time

import pytest

from tests.delivery.journey import connect
from tests.e2e.repos.test_repositories import second
from tests.real import gitea
from tests.real.lab import TOOLS
from tests.real.test_forge_gitea import server  # noqa: F401
from tests.scratch import Scratch

# ruff: noqa: F811


@pytest.mark.real("gitea")
@pytest.mark.parametrize("flags", [(), ("--merge", "pr")])
def test_each_repository_gets_a_pull_request_with_a_link_to_the_other(scratch, server, flags):
    lib = second(scratch)
    forges = [gitea.Gitea(*server, f"{scratch.here.name}-{name}") for name in ("app", "lib")]
    connect(scratch, forges[0])
    connect(lib, forges[1])
    scratch.task("api", "echo v2 >api", repo="lib")
    scratch.task("use", "cp ../lib/api seen", ["api"])
    scratch.task("late", "[[ $START == 1 ]] && echo BROKEN >a.txt || echo fine >a.txt")

    scratch.run(*flags, expect=3)
    if not flags:
        assert len(scratch.cli("pr", "--dry-run", "--json").report) == 2 and not forges[0].pulls()
        assert len(scratch.cli("pr", "--json").report) == 2
    scratch.cli("dead-letter", "retry", "late")
    assert "lib: " in lib.cli("pr").out

    for own, other in (forges, forges[::-1]):
        (pull,) = own.pulls()
        assert pull.draft and pull.body.count(f"{other.repository}/pulls/1") == 1
    assert "2 of 2 tasks landed" in forges[0].pulls()[0].body
    before = [it.effects() for it in forges]
    assert scratch.cli("pr").out.count("is up to date") == 2
    assert before == [it.effects() for it in forges]


@pytest.mark.real("bubblewrap")
def test_a_sandbox_shows_what_landed_and_lets_nothing_change_it(scratch):
    lib = second(scratch)
    scratch.env["PATH"] = f"{TOOLS}/bubblewrap/bin:{scratch.env['PATH']}"
    agent = "! touch ../lib/new && cp ../lib/api seen"
    gates = {"tests": True, "test_command": "! test -e seen || cmp seen ../lib/api"}
    scratch.init(
        cli="generic", generic={"command": agent}, sandbox={"backend": "bubblewrap"}, quality_gates=gates
    )
    lib.init()
    scratch.task("api", "echo v2 >api", repo="lib")
    scratch.task("use", "", ["api"])

    scratch.run()

    assert scratch.sh("cat seen") == "v2"


@pytest.mark.real
def test_a_kill_after_any_record_loses_nothing_and_repeats_nothing(tmp_path):
    for count in range(1000):
        (folder := tmp_path.resolve() / str(count)).mkdir()
        app = Scratch(folder)
        lib = second(app)
        app.init(gate="! test -e seen || cmp seen ../lib/api", review={"mode": "off"}, budget=5)
        lib.init(review={"mode": "off"})
        app.task("api", "echo v2 >api", repo="lib")
        app.task("use", "cp ../lib/api seen", ["api"])
        app.task("back", "cp ../repo/seen back", ["use"], repo="lib")
        try:
            running = app.start()
            while running.process.poll() is None and not _has_reached(count, app, lib):
                pass
            has_ended = running.process.poll() is not None
            running.kill()
            report = app.run().report

            assert (lib.landed(), app.landed(), lib.sh("cat back")) == (["api", "back"], ["use"], "v2")
            assert [len(app.starts(it)) for it in ("api", "use", "back")] == [1, 1, 1]
            assert report["cost_usd"] == (0 if all(it["skipped"] for it in report["tasks"]) else 0.03)
            assert not [*app.workspaces(), *folder.glob("*/.sdd/runs/*/crashes.log")]
        finally:
            app.kill_everything()
        shutil.rmtree(folder)
        if has_ended:
            break
    assert count > 30


def _has_reached(count, *repositories):
    time.sleep(0.002)
    logs = [it.repo / ".sdd/audit.log" for it in repositories]
    is_noted = (repositories[0].repo / ".sdd/repos").exists()
    return is_noted and sum(it.read_bytes().count(b"\n") for it in logs if it.exists()) >= count
