"""Real agents, and a scripted model behind an nginx that asks for a client certificate."""

import os
import subprocess
import time

import httpx
import psutil
import pytest

from tests.certificates import Authority, workload_api
from tests.real.lab import BERNSTEIN, TOOLS, for_agents
from tests.real.mock_model.script import Run
from tests.real.nginx import nginx
from tests.real.scripts import task

pytestmark = pytest.mark.real("nginx")
URL, SECRET = "https://127.0.0.1:8443", "made-up-short-lived"


@pytest.fixture
def endpoint(lab):
    lab.authority = authority = Authority(lab.root)
    authority.issue("server")
    cert, key = authority.issue("client")
    with nginx(lab.root, "127.0.0.1", 8443, f"proxy_pass {lab.model.url}; proxy_buffering off;"):
        yield {
            "url": URL,
            "tls_ca": authority.file,
            "tls_cert": cert,
            "tls_key": key,
            "tls_server_name": "server.test",
        }


def start(lab, agent, endpoint, *steps, **settings):
    """Returns the run and the files that should land."""
    step, files = task(lab, agent, "a", *steps)
    choice = lab.set_up(agent)
    choice["base_url"] = choice.get("base_url", lab.model.url).replace(lab.model.url, URL)
    lab.configure(roles={"backend": {"cli": agent, **choice}}, endpoints=[endpoint], **settings)
    lab.write(lab.root / "plan.yaml", {"name": "One", "steps": [{k: step[k] for k in step if k != "agent"}]})
    return lab.bernstein("run", str(lab.root / "plan.yaml"), "--json-status"), files


def came_through_nginx(lab):
    lines = (lab.root / "access.log").read_text().splitlines()
    return (
        sum(it.startswith("SUCCESS 127.0.0.1 ") and it.endswith(" 200") for it in lines)
        >= len(lab.model.requests)
        > 0
    )


@for_agents("claude", "codex", "openai")
def test_an_agent_works_on_through_a_crash_and_only_its_user_can_use_its_relay(lab, endpoint, agent):
    wait = Run(
        'cd "$BERNSTEIN_SIGNAL_DIR"; touch READY; until [ -e GO ]; do sleep 0.1; done; echo "is $DB_TOKEN"; cd -'
    )
    grant = {
        "tasks": ["a"],
        "command": "echo made-up-short-$((0))lived | tr -d 0",
        "variables": {"DB_TOKEN": "output"},
    }
    running, files = start(lab, agent, endpoint, wait, secrets={"grants": {"db": grant}})
    while not (ready := list(lab.repo.glob(".sdd/runtime/signals/*/READY"))):
        assert running.poll() is None
        time.sleep(0.05)
    children = psutil.Process(running.pid).children(recursive=True)
    relays = [it for it in children if it.cmdline()[3:4] == ["bernstein.extras.endpoints.relay"]]
    with running:
        running.kill()

    assert len(relays) == (agent != "openai")
    for relay in relays:
        [port] = [it.laddr.port for it in relay.net_connections() if it.status == "LISTEN"]
        request = rf"GET /who HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n"
        ask = ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; head -1 <&3"]
        assert b"404" in subprocess.run(ask, capture_output=True).stdout
        if not os.geteuid():
            assert not subprocess.run(ask, capture_output=True, user=65534, cwd="/").stdout
        assert (
            httpx.get(f"http://127.0.0.1:{port}/who", headers={"Origin": "https://page.test"}).status_code
            == 403
        )
        assert (lab.root / "access.log").read_text().count("/who") == 1

    ready[0].with_name("GO").touch()
    while not list(lab.repo.glob(".sdd/runtime/jobs/*/exit")):
        time.sleep(0.05)
    assert lab.model.heard(f"is {SECRET}")
    assert not subprocess.run(["grep", "-r", SECRET, ".sdd"], cwd=lab.repo, capture_output=True).stdout
    assert lab.finish(lab.bernstein("resume", "--json-status"))["state"] == "succeeded"
    assert lab.landed() == files and came_through_nginx(lab)


@pytest.mark.real("claude", "bubblewrap")
def test_a_sandboxed_agent_reaches_it_with_a_spiffe_identity(lab, endpoint):
    with workload_api(lab.authority, "agents") as api:
        endpoint = {"url": URL, "spiffe_socket": api.socket, "tls_server_name": "server.test"}
        assert str(TOOLS / "bubblewrap") in lab.environment["PATH"]
        running, files = start(
            lab, "claude", endpoint, sandbox={"backend": "bubblewrap", "network": "allowlist"}
        )
        assert lab.finish(running)["state"] == "succeeded"
    assert lab.landed() == files and came_through_nginx(lab)


def test_certificates_that_will_not_do_stop_the_run_before_it_starts(lab, endpoint):
    strangers = Authority(lab.root, "strangers")
    cert, key = strangers.issue("stranger")
    lab.write(lab.root / "plan.yaml", {"name": "One", "steps": [{"title": "Do it"}]})
    for wrong, said in [
        ({"tls_cert": cert, "tls_key": key}, "refuses this machine"),
        ({"tls_cert": None, "tls_key": None}, "refuses this machine"),
        ({"tls_server_name": "other.test"}, "Hostname mismatch"),
        ({"tls_ca": strangers.file}, "Check its tls_ca"),
    ]:
        lab.configure(endpoints=[endpoint | wrong])
        argv = [BERNSTEIN, "run", str(lab.root / "plan.yaml")]
        done = subprocess.run(argv, cwd=lab.repo, env=lab.environment, capture_output=True, text=True)
        assert done.returncode and said in done.stderr, done.stderr
    assert not lab.model.requests
