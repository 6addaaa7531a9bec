"""Through the real command."""

import datetime
import ipaddress
import json
import plistlib
import signal
import ssl
import sys
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bernstein import BernsteinError, InputError, server
from bernstein.extras.server.address import find_url
from bernstein.extras.server.units import unit_for
from tests.server.serving import PLAN, Events, bearer, launch, new


def certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    path.write_bytes(
        builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(path)
    return context


def test_what_was_accepted_survives_a_kill_and_the_stream_resumes(scratch):
    scratch.init()
    scratch.script("slow", "touch $HERE/began; wait_for go; touch slow")
    scratch.script("next", "cp slow next")
    scratch.script("plan", f"touch $HERE/planning; wait_for go; finish '{PLAN}'")
    scratch.script("a", "touch a")
    scratch.script("b", "touch b")
    running, http = launch(scratch)
    assert http.post("/tasks", json=new("slow")).status_code == 201
    goal = http.post("/goals", json={"goal": "Two files"}).json()
    scratch.until_exists("began", "planning")
    seen = http.get("/status").json()["seq"]
    assert http.post("/tasks", json=new("next", depends_on=["slow"])).status_code == 201
    address = json.loads((scratch.repo / ".sdd/runtime/server.json").read_text())
    assert address == {"version": 1, "url": str(http.base_url).rstrip("/"), "pid": running.process.pid}
    running.kill()
    assert find_url(scratch.repo) is None

    scratch.env["BERNSTEIN_AUTH_TOKEN"] = "a-made-up-token-for-tests"
    trusting = certificate(scratch.here / "cert.pem")
    running, http = launch(scratch, "--tls-cert", str(scratch.here / "cert.pem"), verify=trusting)
    scratch.go()
    events, closed = Events(), set()
    with http.stream("GET", "/events", headers={"Last-Event-ID": str(seen)}) as stream:
        for line in stream.iter_lines():
            if (event := events.take(line)) and event[2].get("status") == "closed":
                closed.add(event[2]["id"])
                if len(closed) == 4:
                    assert http.get(f"/goals/{goal['id']}").json()["tasks"] == ["a", "b"]
                    assert http.get("/health").json()["restart_count"] == 1
                    http.post("/shutdown", json={"reason": "enough"})
    done = running.finish()

    assert events.numbers == list(range(seen + 1, len(scratch.records()) + 1))
    assert sorted(scratch.landed()) == ["a", "b", "next", "slow"] and len(scratch.starts("slow")) == 1
    assert "Serving on https://127.0.0.1:" in done.out and "made-up-token" not in done.out + done.err
    assert not (scratch.repo / ".sdd/runtime/server.json").exists() and not done.err


def test_control_of_a_plain_run_moves_to_a_browser_and_back(scratch):
    scratch.init()
    scratch.task("a", "touch a", approval_required=True)
    scratch.script("plan", "finish 'steps: [{id: more, title: More}]'")
    scratch.script("more", "touch more")
    running = scratch.start()
    scratch.until(lambda: scratch.reached("a", "pending_approval"))

    emitting = scratch.launch("handoff", "emit", "--json")
    printed = scratch.here / "logs/1.out"
    scratch.until(lambda: printed.read_text().endswith("}\n"))
    handoff = json.loads(printed.read_text())
    with httpx.Client(base_url=handoff["url"].partition("/#")[0], trust_env=False, timeout=60) as http:
        http.headers = bearer(http.post("/handoff/claim", json={"token": handoff["token"]}).json()["token"])
        (card,) = http.get("/approvals").json()
        goal = http.post("/goals", json={"goal": "More"}).json()["id"]  # The run's own process plans it.
        scratch.until(lambda: http.get(f"/goals/{goal}").json()["tasks"] == ["more"])
        back = http.post("/handoff").json()["token"]
        assert "signed out" in scratch.cli("handoff", "claim", back, "--no-watch").out
        assert http.get("/status").status_code == 401
        made = scratch.cli("token", "create", "ci", "--role", "operator", "--json").report
        http.headers = bearer(made.pop("token"))
        assert scratch.cli("token", "list", "--json").report == [made]
        http.post(f"/approvals/{card['hash']}/approve")

    assert [task["status"] for task in running.finish().report["tasks"]] == ["closed", "closed"]
    emitting.finish()


def test_an_installed_unit_starts_a_server_that_stops_in_order(scratch):
    scratch.init()
    said = scratch.cli(
        "serve", "--install", "--port", "0", "--cli", "outside", "--allow-host", "a.example"
    ).out
    (unit,) = (scratch.here / "home").glob(
        "Library/LaunchAgents/*" if sys.platform == "darwin" else ".config/systemd/user/*"
    )
    assert str(unit) in said and scratch.env["ANTHROPIC_API_KEY"] not in unit.read_text()
    if sys.platform == "darwin":
        command = plistlib.loads(unit.read_bytes())["ProgramArguments"]
    else:
        command = [
            it.strip('"') for it in unit.read_text().split("ExecStart=")[1].splitlines()[0].split('" "')
        ]
    assert command[4:] == ["serve", "--port=0", "--allow-host=a.example", "--cli=outside"]

    running = scratch.launch(*command[4:])
    scratch.until(lambda: find_url(scratch.repo))
    assert httpx.get(
        f"{find_url(scratch.repo)}/ready",
        headers={"Host": "a.example"},
        trust_env=False,
        timeout=60,
        verify=False,
    ).is_success
    running.process.send_signal(signal.SIGTERM)
    running.finish()


def test_units_keep_odd_names_as_text(tmp_path):
    root, command = tmp_path / '50% "odd" <&> $x ', [sys.executable, "--model=$HOME %h"]
    environment = {"HOME": str(tmp_path), "PATH": "/a b:/bin", "OPENAI_API_KEY": "secret"}
    job = plistlib.loads(unit_for("darwin", root, command, environment).text.encode())
    assert (job["ProgramArguments"], job["WorkingDirectory"]) == (command, str(root))
    assert job["EnvironmentVariables"] == {"PATH": "/a b:/bin"}
    unit = unit_for("linux", root, command, environment)
    assert '"--model=$$HOME %%h"' in unit.text and "50%% " in unit.text
    with pytest.raises(InputError):
        unit_for("linux", Path("/a\nExecStartPre=x"), command, environment)


def test_without_the_extra_it_says_how_to_add_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypercorn", None)
    with pytest.raises(BernsteinError, match=r"`server` extra.* install .*'fastapi>="):
        server.Listener(port=0)


def test_serving_webhooks_needs_their_secret_and_takes_no_flag_of_a_run(scratch):
    scratch.init()

    assert "BERNSTEIN_WEBHOOK_SECRET" in scratch.cli("serve", "--webhooks", "--port", "0", expect=2).err
    assert "bernstein.yaml" in scratch.cli("serve", "--webhooks", "--port", "0", "--model", "x", expect=2).err
    assert not scratch.records()
