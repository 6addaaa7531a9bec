"""`trace`, with a stand-in for a real agent, real git and real processes."""

import json
import time

import pytest

from tests.bench.pages import MARKUP, Page


def test_any_run_can_be_traced_and_replayed(scratch, invoke):
    scratch.init(gate="[[ ! -e bad ]]")
    assert "no run" in invoke("trace", expect=1).stderr
    scratch.task("a", "touch a; if ((START == 1)); then touch bad; else rm bad; fi", title=MARKUP)
    scratch.task("b", "touch b", after=["a"])
    first, second = (
        json.loads(invoke("run", scratch.plan(), "--non-interactive", "--json-status").stdout)["run_id"]
        for _ in range(2)
    )
    assert invoke("trace").stdout.startswith(f"Run {second} succeeded, with up to 5 agents: 0 landings")
    assert "fits 2 runs" in invoke("trace", "20", expect=2).stderr
    assert first in invoke("trace", "nothing", expect=2).stderr

    page, chrome = scratch.here / "trace.html", scratch.here / "trace.json"
    out = invoke("trace", first[4:], "--html", page, "--chrome", chrome).stdout
    assert "2 landings, 1 failure, 0 conflicts" in out and "gates 1" in out and MARKUP in Page(page).text
    events = json.loads(chrome.read_text())["traceEvents"]
    assert [it["name"] for it in events if it["ph"] == "i"] == ["a", "b"]
    gates = [it for it in events if it.get("cat") == "gates"]
    assert [it["args"].get("failure") for it in gates] == [
        "gate_failed",
        *[None] * 4,
    ]  # Before and after review.
    assert all(it["ph"] == "X" and it["dur"] >= 0 for it in gates) and gates[0]["dur"] > 0

    spans = json.loads(invoke("trace", first, "--json").stdout)["spans"]
    worked = {it["task"]: (it["end"] - it["start"]) / 10 for it in spans if it["kind"] == "work"}
    flags = ["--agents=1", "--repeats=1", "--scale=6", "--json"]
    script = json.loads(invoke("bench", "--from-run", first, *flags).stdout)["script"]
    assert script["timed_from"] == first and script["seconds"] == pytest.approx(worked, abs=1e-3)
    assert "nothing to measure" in invoke("bench", "--from-run=latest", expect=2).stderr


def test_a_live_run_is_traced_up_to_now(scratch, invoke):
    scratch.init()
    scratch.task("slow", 'touch "$HERE/began"; wait_for go; touch done')
    running = scratch.launch("run", scratch.plan(), "--non-interactive")
    scratch.until_exists("began")
    scratch.until(lambda: scratch.records("agent.started"))
    asked = time.time()
    found = json.loads(invoke("trace", "--json").stdout)
    assert found["started_at"] + found["seconds"] >= asked and found["figures"]["work"] > 0
    assert "1 task yet to land" in invoke("trace").stdout
    scratch.go()
    running.finish(0)
