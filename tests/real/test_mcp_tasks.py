"""MCP Tasks with the official npm client."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.real.lab import BERNSTEIN, TOOLS
from tests.server.serving import PLAN


@pytest.mark.real("mcp-tasks")
def test_a_task_outlives_its_server_asks_the_user_and_can_be_cancelled(scratch):
    if not os.environ.get("SEALED"):
        pytest.skip("it runs only through tests/real/run.sh")
    scratch.init(approvals={"landing_paths": ["b"]})
    scratch.script("plan", f"wait_for go; finish '{PLAN}'")
    scratch.script(
        "a", "if grep -q 'Port 80' $PROMPT; then touch a; else finish 'BERNSTEIN:QUESTION Which port?'; fi"
    )
    scratch.script("b", "touch b")
    scratch.script("wait", "sleep 60")
    script = shutil.copy(Path(__file__).with_name("mcp_tasks.mjs"), scratch.here)
    (scratch.here / "node_modules").symlink_to(TOOLS / "mcp-tasks/node_modules")

    command = [TOOLS / "node/bin/node", script, BERNSTEIN, scratch.here / "go"]
    seen = json.loads(subprocess.check_output(command, cwd=scratch.repo, env=scratch.env, timeout=200))

    result = seen["outcome"]["result"]
    assert (result["isError"], result["structuredContent"]["counts"]) == (False, {"closed": 2})
    question, card = seen["asked"]
    assert "Which port?" in question and card.startswith("Approve card")
    assert (seen["cancelled"], seen["unknown"]) == ("cancelled", -32602)
    assert scratch.landed() == ["a", "b"]
