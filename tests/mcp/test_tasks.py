"""MCP Tasks and the server card, as JSON over HTTP. tests/real has the official client."""

import re

import httpx
import pytest

from bernstein.extras.server.tokens import Grant, Tokens

TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
WITH_FORMS = TASKS | {"elicitation": {"form": {}}}


@pytest.fixture
def http(scratch):
    scratch.init(approvals={"landing_paths": ["a"]})
    scratch.launch("mcp", "--port", "0")
    said = scratch.here / "logs/0.out"
    scratch.until(lambda: "Serving" in said.read_text())
    address = re.search(r"(http://\S+)/mcp", said.read_text())[1]
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


def test_the_card_leads_to_a_task_that_only_an_operators_form_can_answer(scratch, http):
    (entry,) = http.get("/.well-known/ai-catalog.json").json()["entries"]
    card = http.get(entry["url"])
    assert card.headers["content-type"] == entry["type"]
    assert card.json() == http.get("/.well-known/mcp/server-card.json").json()
    assert http.get(entry["url"], headers={"if-none-match": card.headers["etag"]}).status_code == 304
    (remote,) = card.json()["remotes"]
    assert remote["headers"][0]["name"] == "Authorization" and http.post(remote["url"]).status_code == 401
    tokens = {it: Tokens(scratch.repo, {}).issue(Grant(it, it))[0] for it in ("viewer", "operator")}

    def call(method, can=WITH_FORMS, role="operator", **params):
        meta = {"protocolVersion": remote["supportedProtocolVersions"][-1], "clientCapabilities": can}
        headers = {
            "authorization": f"Bearer {tokens[role]}",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": meta["protocolVersion"],
            "mcp-method": method,
            "mcp-name": params.get("name") or params["taskId"],
        }
        params["_meta"] = {f"io.modelcontextprotocol/{key}": it for key, it in meta.items()}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = http.post(remote["url"], json=body, headers=headers).json()
        return answer.get("result") or answer["error"]["code"]

    scratch.script("add-a", "touch a")
    sent = call("tools/call", name="bernstein_run", arguments={"goal": "Add a"})
    assert (sent["resultType"], sent["status"]) == ("task", "working")
    named = {"taskId": sent["taskId"]}
    scratch.until(lambda: scratch.records("approval.requested"))

    (key,) = call("tasks/get", **named)["inputRequests"]
    assert call("tasks/get", TASKS, **named)["status"] == "working"
    assert call("tasks/get", {}, **named) == -32021
    no = {"action": "accept", "content": {"decision": "reject"}}
    assert call("tasks/update", role="viewer", inputResponses={key: no}, **named) == -32600
    assert call("tasks/cancel", role="viewer", **named) == -32600
    assert call("tasks/update", inputResponses={key: no | {"content": {}}}, **named) == -32602
    call("tasks/update", TASKS, inputResponses={key: no}, **named)
    call("tasks/update", inputResponses={key: {"action": "decline"}, "stale": no}, **named)
    assert not scratch.records("approval.answered")

    call("tasks/update", inputResponses={key: no}, **named)
    ended = call("tasks/get", role="viewer", **named)
    assert (ended["status"], ended["result"]["isError"], scratch.landed()) == ("completed", True, [])
