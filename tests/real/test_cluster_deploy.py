"""The chart and the compose file, as their own tools and Kubernetes' schemas see them. Nothing is deployed."""

import json
import subprocess
from pathlib import Path

import click
import pytest
import yaml

from bernstein.cli import bernstein
from bernstein.extras.cluster.settings import API_KEY, Cluster

ROOT = Path(__file__).parents[2]
CHART = str(ROOT / "deploy/helm/bernstein")
TRIAL = "image=bernstein:1"
EVERYTHING = (
    f"{TRIAL},cluster.address=temporal.test:7233,cluster.gitRemote=https://git.test/code.git,cluster.tlsSecret=tls,"
    "cluster.apiKeySecret=key,cluster.gitSecret=git,worker.keysSecret=keys,worker.agents={claude,codex},"
    "imagePullSecrets[0].name=pull,server.enabled=true,server.repository=https://git.test/project.git,"
    "server.tokenSecret=token,server.hosts={bernstein.test}"
)


def tool(name, *words, ok=True):
    [program] = (ROOT / ".tools" / name / "bin").iterdir()
    done = subprocess.run([program, *words], capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout if ok else done.stderr


def check_our_use(argv, variables):
    """Its flags and variables exist."""
    if argv[0] == "bernstein":
        bernstein.get_command(click.Context(bernstein), argv[1]).make_context(argv[1], list(argv[2:]))
    known = {API_KEY, *(f"BERNSTEIN_CLUSTER_{name.upper()}" for name in Cluster.model_fields)}
    assert {name for name in variables if name.startswith("BERNSTEIN_CLUSTER_")} <= known


@pytest.mark.real("helm", "kube-schemas")
@pytest.mark.parametrize(
    ("values", "workloads"), [(TRIAL, {"b-worker", "b-trial"}), (EVERYTHING, {"b-worker", "b-server"})]
)
def test_the_chart_lints_and_renders_valid_resources(values, workloads, tmp_path):
    tool("helm", "lint", "--strict", CHART, "--set", values)
    (rendered := tmp_path / "all.yaml").write_text(tool("helm", "template", "b", CHART, "--set", values))
    resources = list(filter(None, yaml.safe_load_all(rendered.read_text())))
    assert tool("kube-schemas", "--strict", str(rendered)).count("passed for resource") == len(resources)

    pods = {
        it["metadata"]["name"]: it["spec"]["template"]["spec"] for it in resources if "template" in it["spec"]
    }
    assert pods.keys() == workloads
    for name, pod in pods.items():
        volumes = {"data", *(volume["name"] for volume in pod.get("volumes", ()))}
        for container in pod["containers"]:
            check_our_use(container["args"], [it["name"] for it in container.get("env", ())])
            assert {mount["name"] for mount in container["volumeMounts"]} == volumes
            assert name == "b-worker" or "envFrom" not in container


@pytest.mark.real("helm")
def test_the_chart_refuses_values_that_make_no_sense():
    assert "deploy/Dockerfile" in tool("helm", "template", CHART, ok=False)
    assert "slot" in tool("helm", "template", CHART, "--set", f"{TRIAL},worker.slot=3", ok=False)


@pytest.mark.real("compose")
def test_the_compose_file_is_valid_and_opens_ports_on_loopback_alone(monkeypatch):
    config = json.loads(
        tool("compose", "-f", str(ROOT / "deploy/compose.yaml"), "config", "--format", "json")
    )
    worker = config["services"]["worker"]
    monkeypatch.setenv("BERNSTEIN_CLUSTER_ADDRESS", worker["environment"]["BERNSTEIN_CLUSTER_ADDRESS"])
    check_our_use(worker["command"], worker["environment"])
    assert Path(worker["build"]["context"], worker["build"]["dockerfile"]).is_file()
    assert {port["host_ip"] for it in config["services"].values() for port in it.get("ports", ())} == {
        "127.0.0.1"
    }
