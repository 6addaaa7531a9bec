"""Schemathesis against the published schema, on a server whose tasks no agent takes."""

import os
import subprocess

import pytest

from tests.real.lab import TOOLS
from tests.server.serving import launch, new


@pytest.mark.real("schemathesis")
def test_the_server_does_what_its_schema_says(scratch):
    if not os.environ.get("SEALED"):
        pytest.skip("it runs only through tests/real/run.sh")
    scratch.init()
    scratch.script("plan", "api_error 400")
    running, http = launch(scratch, "--cli", "outside", "--rate-limit", "0")
    http.post("/tasks", json=new("0"))
    # A request that breaks the schema by its length may be refused for its size first.
    refusals = (
        "[checks.negative_data_rejection]\nexpected-statuses = [400, 401, 403, 404, 405, 409, 413, 422]\n"
    )
    (scratch.here / "tmp/schemathesis.toml").write_text(refusals)
    command = [
        TOOLS / "schemathesis/bin/schemathesis", "run", str(http.base_url.join("/openapi.json")),
        "--header", f"Authorization: {http.headers['authorization']}",
        "--seed", "1", "--max-examples", os.environ.get("EXAMPLES", "20"), "--no-color", "--request-timeout", "60",
        # One never ends, and the other ends the server.
        "--exclude-path", "/events", "--exclude-path", "/shutdown",
        # A request that fits the schema may still name a dependency, an agent or a commit that does not exist.
        "--checks", "all", "--exclude-checks", "positive_data_acceptance",
    ]  # fmt: skip
    done = subprocess.run(command, cwd=scratch.here / "tmp", env=scratch.env, text=True, capture_output=True)

    print(*(line[:300] for line in (done.stdout + done.stderr).splitlines()), sep="\n")  # noqa: T201 - Pytest shows it if the test fails.
    assert done.returncode == 0
    http.post("/shutdown", json={"hard": True})
    assert not running.finish(130).err
    scratch.cli("replay")
