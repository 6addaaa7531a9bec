"""Agents and gates cannot act as the user, by any route."""

import json
import sys

import pytest

from bernstein.process import marks
from bernstein.process.jobs import Jobs, JobSpec

US = f"{sys.executable} -P -m bernstein"
REFUSAL = "cannot approve, steer or start"
BY_API = """
import anyio, sys
from bernstein import Orchestrator
async def main():
    async with Orchestrator(sys.argv[1]) as it:
        await it.approvals.approve("held")
anyio.run(main)
"""
BY_MCP = """
import anyio, sys
from mcp import Client, StdioServerParameters
async def main():
    args = ["-P", "-m", "bernstein", "mcp", "--mcp-tier", "all"]
    async with Client(StdioServerParameters(command=sys.executable, args=args, cwd=sys.argv[1])) as client:
        print(await client.call_tool("bernstein_approve", {"task_id": "held"}))
anyio.run(main)
"""
BY_REST = """
import httpx, json, pathlib, sys
runtime = pathlib.Path(sys.argv[1], ".sdd/runtime")
token = (runtime / "auth.token").read_text()
url = json.loads((runtime / "server.json").read_text())["url"]
with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
    (card,) = http.get("/approvals").json()
    print(http.post(f"/approvals/{card['hash']}/approve").text)
"""


def test_an_agent_without_our_variables_is_refused_on_every_route(scratch):
    scratch.init()
    tries = {
        name: f"{US} {name}"
        for name in ("approve held", "steer held Go", "add-task More", "stop", "token create me")
    }
    for name, code in {"api": BY_API, "mcp": BY_MCP, "rest": BY_REST}.items():
        (scratch.here / f"by_{name}.py").write_text(code)
        tries[name] = f"{sys.executable} -P {scratch.here}/by_{name}.py {scratch.repo}"
    lines = [
        f"env -i PATH=$PATH HOME=$HOME {line} >'{scratch.here}/said {name}' 2>&1"
        for name, line in tries.items()
    ]
    scratch.task("held", "touch held", approval_required=True)
    scratch.task("other", f"touch other; wait_for go; cd {scratch.repo}; " + "; ".join(lines))
    running = scratch.start("--serve")
    scratch.until(lambda: scratch.records("approval.requested"))
    scratch.go()
    for name in tries:  # Each starts an interpreter, so each gets the whole wait.
        scratch.until_exists(f"said {name}")
    scratch.until(lambda: scratch.reached("other", "closed"))

    for name in tries:
        assert REFUSAL in (scratch.here / f"said {name}").read_text(), name
    assert not scratch.records("approval.answered") and not scratch.records("task.steered")
    scratch.sh(tries["rest"])
    scratch.until(lambda: scratch.reached("held", "closed"))
    scratch.cli("stop")
    running.finish(None)


def test_a_gate_may_run_another_repository_and_a_hook_may_approve(scratch):
    gate = f"""
        cd {scratch.repo}; {US} steer a Hurry 2>>$HERE/said && exit 1
        cd "$(mktemp -d)"; git init -q; echo "generic: touch made" >bernstein.yaml; git add .; git commit -qm start
        echo 'steps: [Make it]' >../$$.yaml; {US} run ../$$.yaml --cli generic --non-interactive && test -e made
    """
    hooks = [{"on": "approval.needed", "command": f'{US} approve "$BERNSTEIN_TASK_ID"'}]
    scratch.init(gate=gate, hooks=hooks)
    scratch.task("a", "touch a", approval_required=True)
    scratch.run()
    assert scratch.landed() == ["a"] and REFUSAL in (scratch.here / "said").read_text()


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("has_limits", "start"),
    [
        (False, "env -i"),
        (False, "env -i setsid -w"),
        (False, "setsid -f"),
        (False, "orphan env -i"),
        (True, "env -i setsid -f"),
    ],
)
async def test_a_process_that_leaves_its_job_keeps_the_mark(scratch, monkeypatch, has_limits, start):
    if sys.platform != "linux" or (has_limits and not marks._has_limits()):
        pytest.skip("it needs setsid, and Linux's limit on locks")
    monkeypatch.setattr(marks, "_has_limits", lambda: has_limits)
    jobs, told = Jobs(scratch.here / "runtime"), scratch.here / "pid"
    jobs.mark = marks.mark_of(scratch.repo)
    script = (
        f"""orphan() {{ ("$@" &); }}; {start} sh -c 'echo $$ >new; mv new pid; exec sleep 60'; sleep 60"""
    )
    jobs.start("job", JobSpec(["sh", "-c", script], scratch.here, scratch.env, 60))
    scratch.until(told.exists)
    pid = json.loads(told.read_text())
    assert marks.is_marked(pid, jobs.mark) and not marks.is_marked(pid, marks.mark_of(scratch.here))
    await jobs.remove("job")
