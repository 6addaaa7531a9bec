"""Each vendor's real SDK, against a fake of its service on loopback. No vendor's service is used."""

import json
import os
import re
import subprocess
import sys

import pytest

from bernstein.extras.hosted_sandboxes import VENDORS
from tests.real.vendors import http_apis, modal_api
from tests.real.vendors.cloud import KEY, Refused
from tests.sandboxes import stories

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        os.environ.get("SEALED") != "1", reason="SDKs run only where loopback is the only network"
    ),
    pytest.mark.skipif(os.getuid() != 0, reason="the fake sandboxes are namespaces, which root makes"),
]
every_vendor = pytest.mark.parametrize("vendor", VENDORS)
one_vendor = pytest.mark.parametrize("vendor", ["e2b"])

# In a process of its own, since SDKs read their variables once.
_CONFORMS = """
import json, os, sys
from pathlib import Path
from bernstein.sandboxes.contract import Policy, SandboxSpec
from bernstein.sandboxes.registry import backend_named
from bernstein.testing.sandbox_conformance import check_backend

backend, policy = backend_named(sys.argv[1]), Policy(**json.loads(sys.argv[2]))
check_backend(backend, policy)
for name in ("mine-1", "mine-2", "mine-3", "theirs-1"):
    backend.create(spec := SandboxSpec(name, Path(), 400, policy))
sandbox, data = backend_named(sys.argv[1]).attach(spec), os.urandom(17 << 20)
sandbox.put(f"{sandbox.root}/large", data)
assert sandbox.get(f"{sandbox.root}/large") == data
assert sorted(backend.remove_strays(policy, "mine", ["mine-2"])) == ["mine-1", "mine-3"]
"""
_LIMITS = {"image": "our-image", "network": "none", "cpu_cores": 2, "memory_mb": 4096, "disk_mb": 8192}


@pytest.fixture
def cloud(scratch, vendor):
    """The agent is installed there, and not here."""
    kind = getattr(modal_api if vendor == "modal" else http_apis, vendor.title())
    with kind(scratch.here / "cloud").serving() as cloud:
        (scratch.here / "bin/claude").unlink()
        stories.install_agent(cloud.image)
        scratch.env |= cloud.variables()
        cloud.sandbox = {"backend": vendor, "options": cloud.settings()}
        yield cloud


@every_vendor
def test_the_backend_conforms(scratch, cloud, vendor):
    from bernstein.sandboxes.registry import backend_named

    limits = {key: it for key, it in _LIMITS.items() if key in backend_named(vendor).honours}
    policy = json.dumps(limits | {"options": cloud.settings()})
    argv = [sys.executable, "-c", _CONFORMS, vendor, policy]
    done = subprocess.run(argv, env=scratch.env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-2500:]
    assert cloud.left() == ["mine-2", "theirs-1"]
    asked = json.dumps(cloud.box("mine-2").asked)
    assert vendor == "cloudflare" or "400" in asked, "the vendor was told the deadline"
    assert all(str(limits[key]) in asked for key in limits.keys() & {"memory_mb", "disk_mb"})


@every_vendor
def test_a_plan_runs_there_and_a_lost_answer_makes_no_second_sandbox(scratch, cloud):
    def lose_one_answer():
        cloud.after_create = lambda: None
        raise Refused(503, "the gateway gave up")

    cloud.after_create = lose_one_answer
    scripts = {"a": f"test -d /image && ! env | grep -q {KEY} && echo ${{#ANTHROPIC_API_KEY}} >a.txt; rm old"}
    gate = 'test -d /image && test -z "$ANTHROPIC_API_KEY"'
    stories.set_up(scratch, cloud.sandbox, scripts, gate, {"old": "old\n"}, review="off")

    scratch.run()

    assert scratch.sh("cat a.txt") == "21" and "old" not in scratch.files()
    assert not cloud.left() and len({box.name for box in cloud.boxes}) == len(cloud.boxes)
    assert scratch.env["ANTHROPIC_API_KEY"] not in str([cloud.commands, [box.asked for box in cloud.boxes]])


@every_vendor
def test_a_missing_key_or_quota_is_found_before_any_agent_starts(scratch, cloud, vendor):
    stories.set_up(scratch, cloud.sandbox, {"a": "touch a"})
    (key,) = (name for name, value in cloud.variables().items() if value == KEY)

    def refusal():
        done = scratch.run(expect=None)
        assert done.code and not scratch.records("agent.started") and not cloud.left()
        return " ".join(done.err.split())

    del scratch.env[key]
    assert key in refusal()
    scratch.env[key] = "another-made-up-key"
    assert key in refusal()
    scratch.env[key], cloud.most_boxes = KEY, 0
    assert re.search("a quota is used up|maximum number of concurrent sandboxes", refusal())


@one_vendor
def test_a_plan_that_allows_only_an_hour(scratch, cloud):
    cloud.longest_life = 3600
    stories.set_up(scratch, cloud.sandbox, {"a": "touch a"}, review="off")
    assert "max_minutes" in scratch.run(expect=1).err

    scratch.sh("""sed -i 's/"options": {/&"max_minutes": 60/' bernstein.yaml && git commit -qam shorter""")
    scratch.run()


@one_vendor
def test_a_sandbox_that_was_made_as_everything_was_killed_is_not_left(scratch, cloud):
    def kill_everything():
        if scratch.records("run.started"):
            cloud.after_create = lambda: None
            running.kill()
            stories.kill_bridges(scratch)
            scratch.go("killed")

    cloud.after_create = kill_everything
    stories.set_up(scratch, cloud.sandbox, {"a": "touch a"}, review="off")
    running = scratch.start()
    scratch.until_exists("killed")
    assert len(cloud.left()) == 1

    done = scratch.resume()

    assert (done.task("a")["attempts"], done.report["cost_usd"]) == (1, 0.25) and not cloud.left()


@one_vendor
def test_a_sandbox_that_is_lost_costs_no_attempt(scratch, cloud):
    script = 'test -e /image/again || { touch "$SIGNALS/READY"; wait_for NEVER; }; touch a'
    stories.set_up(scratch, cloud.sandbox, {"a": script}, review="off", max_retries=0)
    running = scratch.start()
    stories.signals_once(scratch, running, "READY")

    (cloud.image / "again").touch()
    cloud.end(*cloud.left())

    assert running.finish().task("a")["attempts"] == 1 and "a" in scratch.files()


@one_vendor
def test_an_agent_outlives_its_bridges(scratch, cloud):
    stories.an_agent_outlives_its_bridges(scratch, cloud.sandbox)
    assert not cloud.left()


@one_vendor
def test_cleanup_finds_a_stray_by_its_label(scratch, cloud):
    stories.cleanup_finds_a_stray(scratch, cloud.sandbox, cloud.left)
