"""What a worker says of itself."""

from dataclasses import replace

import pytest

from bernstein.errors import BernsteinError
from bernstein.extras.cluster.errors import ClusterError
from bernstein.extras.cluster.host import probe_of
from bernstein.extras.cluster.messages import WorkerReport
from bernstein.extras.cluster.worker.capabilities import agents_to_offer, described


def test_a_worker_names_its_variables_and_gives_no_key():
    said = described(
        {"A_API_KEY": "hunter2", "A_BASE_URL": "https://me:hunter2@llm.test:8/hunter2", "EMPTY": ""}
    )
    assert said == {"A_API_KEY": "set", "A_BASE_URL": "llm.test:8"}
    first = WorkerReport("w1", agents=["claude"], variables=said)
    probe = probe_of([first, replace(first, agents=["codex"], variables={"A_BASE_URL": "other.test"})])
    assert probe.agents == {"claude", "codex"}
    assert "Workers differ in A_BASE_URL" in probe.warnings[0]
    with pytest.raises(ClusterError, match="model_policy cannot be kept"):
        probe_of([first, replace(first, variables={"A_BASE_URL": "other.test"})], has_policy=True)


def test_a_worker_offers_only_agents_that_it_has(scratch):
    environment = {"PATH": f"{scratch.here}/bin"}
    offered = agents_to_offer((), environment)
    assert {"claude", "generic"} <= set(offered)
    assert "codex" not in offered
    assert agents_to_offer(["claude-code"], environment) == ["claude"]
    with pytest.raises(BernsteinError, match="codex is not installed"):
        agents_to_offer(["codex"], environment)
