"""The protocol by hand. tests/real/test_a2a.py drives it with the official client."""

import pytest

from tests.server.serving import Events, served


def message(text, name="m1", **fields):
    return {"message": {"messageId": name, "role": "ROLE_USER", "parts": [{"text": text}]} | fields}


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"], indirect=True)
async def test_a_message_becomes_a_landed_commit(scratch, anyio_backend):
    scratch.init()
    scratch.script("add-a", "touch a")
    scratch.script("add-b", "touch b")
    scratch.script("wait", "sleep 60")

    async with served(scratch) as server:

        async def call(method, params, **options):
            answer = await server.post(
                "/a2a", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, **options
            )
            return answer.get("result") or answer.get("error", {}).get("code")

        card = await server.get("/api/v1/.well-known/agent-card.json")
        assert card["supportedInterfaces"][0]["url"] == str(server.http.base_url.join("/api/v1/a2a"))
        task = (await call("SendMessage", message("Add a", contextId="talk")))["task"]
        assert (task["status"]["state"], task["contextId"]) == ("TASK_STATE_COMPLETED", "talk")
        assert task["artifacts"][0]["parts"][1]["data"]["commit"] == scratch.sh("git rev-parse HEAD")
        assert await call("SendMessage", message("Add a")) == {"task": task}

        events, rpc = Events(), {"jsonrpc": "2.0", "id": "s", "method": "SendStreamingMessage"}
        for line in (await server.post("/a2a", rpc | {"params": message("Add b", "m2")})).split("\n"):
            events.take(line)
        results = [data["result"] for _, _, data in events.seen]
        assert "task" in results[0] and "artifactUpdate" in results[-2]
        assert results[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"

        at_once = {"configuration": {"returnImmediately": True}}
        await call("SendMessage", message("Wait", "m3") | at_once)
        await call("SendMessage", message("Hurry", "m4", taskId="wait") | at_once)
        assert scratch.records("task.steered")[0]["data"]["message"] == "Hurry"
        viewer = await server.token("viewer")
        await call("CancelTask", {"id": "wait"}, headers=viewer, expect=403)
        assert (await call("CancelTask", {"id": "wait"}))["status"]["state"] == "TASK_STATE_CANCELED"
        page = await call("ListTasks", {"pageSize": 2}, headers=viewer)
        assert [it["id"] for it in page["tasks"]] == ["wait", "add-b"] and "artifacts" not in page["tasks"][1]
        rest = await call("ListTasks", {"pageToken": page["nextPageToken"], "includeArtifacts": True})
        assert "add-a" in [it["id"] for it in rest["tasks"] if it["artifacts"]] and not rest["nextPageToken"]
        assert len(rest["tasks"]) == page["totalSize"] - 2
        assert "wait" not in [it["id"] for it in (await call("ListTasks", {"status": 3}))["tasks"]]
        for method, params, code in (
            ("GetTask", {"id": "nope"}, -32001),
            ("ListTasks", {"status": "done"}, -32602),
            ("CancelTask", {"id": "add-a"}, -32002),
            ("SubscribeToTask", {"id": "add-a"}, -32004),
            ("SendMessage", message("", "m5", parts=[{"url": "file:///x"}]), -32005),
            ("SendMessage", message(" ", "m5"), -32602),
            ("GetTask", [], -32602),
            ("message/send", {}, -32009),
            ("Other", {}, -32601),
        ):
            assert await call(method, params) == code
