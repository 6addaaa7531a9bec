"""All that can be checked of GitHub without GitHub: its published schema, `gh`'s login, and the Actions recipe."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.delivery.conftest import cli, forge  # noqa: F401
from tests.delivery.journey import connect, travel

# ruff: noqa: F811

ROOT = Path(__file__).parents[2]
TOOLS, RECIPE = ROOT / ".tools", ROOT / "examples/github-actions.yml"


@pytest.fixture(autouse=True)
def sealed():
    if not os.environ.get("SEALED"):
        pytest.skip("real programs run only through tests/real/run.sh, which keeps them off the network")


def resolved(schema, node):
    while "$ref" in node:
        _, *names = node["$ref"].split("/")
        node = schema
        for name in names:
            node = node[name]
    return node


def operation_for(schema, request):
    path, method = request.path.removeprefix("/api/v3"), request.method.lower()
    fitting = [
        template
        for template, operations in schema["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", template), path)
    ]
    assert fitting, f"GitHub has no {request.method} {path}"
    return schema["paths"][min(fitting, key=lambda it: it.count("{"))][method]


def fields_of(schema, node):
    """Every property that the object may have, with its schema."""
    node = resolved(schema, node)
    parts = [fields_of(schema, part) for kind in ("oneOf", "anyOf", "allOf") for part in node.get(kind, ())]
    return {name: it for part in (node.get("properties", {}), *parts) for name, it in part.items()}


def check_known(schema, node, value):
    if isinstance(value, list):
        for item in value:
            check_known(schema, resolved(schema, node)["items"], item)
    elif isinstance(value, dict):
        fields = fields_of(schema, node)
        assert value.keys() <= fields.keys(), value
        for name, inner in value.items():
            if name != "labels":  # Their schema has too many forms to follow.
                check_known(schema, fields[name], inner)
    elif value is not None:
        assert value in resolved(schema, node).get("enum", [value])


@pytest.mark.real("github-schema", "jsonschema")
def test_our_requests_and_the_fakes_answers_fit_the_published_schema(scratch, forge, cli, monkeypatch):
    monkeypatch.syspath_prepend(TOOLS / "jsonschema/library")
    import jsonschema
    from cryptography.hazmat.primitives.asymmetric import rsa

    from tests.forges.test_clients import pem_of

    schema = json.loads((TOOLS / "github-schema/bin/api.github.com.json").read_bytes())
    travel(scratch, forge, cli)
    forge.refusal = lambda request: None
    scratch.env |= {
        "GITHUB_APP_ID": "1",
        "GITHUB_APP_PRIVATE_KEY": pem_of(rsa.generate_private_key(65537, 2048)),
    }
    scratch.task("greet", "echo hello >hello.txt")
    cli("run", scratch.plan(), "--merge", "pr")
    scratch.sh(
        f"git branch -f {(head := forge.pulls()[-1].head)} $(git commit-tree -m More -p {head} main^{{tree}})"
    )
    assert "Updated" in cli("pr").out

    used = set()
    for request in forge.requests:
        operation = operation_for(schema, request)
        used.add(operation["operationId"])
        parameters = {
            it["name"]: it for it in (resolved(schema, it) for it in operation.get("parameters", ()))
        }
        for name, value in request.query.items():
            assert parameters[name]["in"] == "query" and value in parameters[name]["schema"].get(
                "enum", [value]
            )
        if request.body is not None:
            body = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.Draft4Validator(body | {"components": schema["components"]}).validate(request.body)
            check_known(schema, body, request.body)
        if not isinstance(request.reply.body, bytes):
            answer = resolved(schema, operation["responses"][str(request.reply.status)])
            check_known(schema, answer["content"]["application/json"]["schema"], request.reply.body)
    assert len(used) == 20, sorted(used)


@pytest.mark.real("gh")
def test_ghs_login_is_used_when_there_is_no_variable(scratch, forge, cli):
    connect(scratch, forge)
    hosts = {
        forge.url.removeprefix("http://"): {"user": "bot", "oauth_token": scratch.env.pop("GITHUB_TOKEN")}
    }
    scratch.env["PATH"] += f":{TOOLS}/gh/bin"
    assert "gh auth login" in cli("autofix", "--once", expect=1).err

    (scratch.here / "home/.config/gh").mkdir(parents=True, exist_ok=True)
    (scratch.here / "home/.config/gh/config.yml").write_text('version: "1"\n')
    (scratch.here / "home/.config/gh/hosts.yml").write_text(yaml.safe_dump(hosts))

    assert "No pull request" in cli("autofix", "--once").out


@pytest.mark.real("actionlint")
def test_the_recipe_passes_actionlint_and_its_steps_give_a_summary_and_the_exit_code(scratch, forge):
    subprocess.run([TOOLS / "actionlint/bin/actionlint", "-shellcheck=", "-pyflakes=", RECIPE], check=True)
    steps = {it.get("name"): it for it in yaml.safe_load(RECIPE.read_text())["jobs"]["bernstein"]["steps"]}
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.")
    (scratch.here / "bin/bernstein").symlink_to(Path(sys.executable).with_name("bernstein"))
    summary = scratch.here / "summary.md"

    def job(pull=""):
        own = {
            "ISSUE": url,
            "PULL": pull,
            "RUNNER_TEMP": scratch.env["TMPDIR"],
            "GITHUB_STEP_SUMMARY": str(summary),
        }
        codes = []
        for step in (steps["Do the stage that is due"], steps["Write the job summary"]):
            flags = ["-eo", "pipefail"] if step.get("shell") == "bash" else ["-e"]
            done = subprocess.run(
                ["bash", *flags, "-c", step["run"]], cwd=scratch.repo, env=scratch.env | own
            )
            codes.append(done.returncode)
        return codes

    assert job() == [0, 0] and "    Posted the plan" in summary.read_text()
    forge.say(number, "maintainer", "/bernstein approve")
    assert job() == [0, 0] and "| landed as" in summary.read_text()
    forge.set_status(forge.tip(forge.pulls()[0].head), "failure")
    scratch.script("round", "echo BROKEN >hello.txt")
    assert job("2") == [3, 0] and "nothing was pushed" in summary.read_text()
