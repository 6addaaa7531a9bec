"""A small agent that speaks ACP. It asks before it writes, and ends its turn as the prompt says."""

import json
import sys
from pathlib import Path


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def ask(method, **params):
    send(id="mine", method=method, params=params)
    return json.loads(sys.stdin.readline())


def turn(call_id, ending):
    assert "error" in ask("fs/read_text_file", path="README.md")
    options = [{"kind": kind, "optionId": kind} for kind in ("allow_always", "allow_once", "reject_once")]
    call = {"toolCallId": "1", "kind": "edit", "title": "choice.txt"}
    answer = ask("session/request_permission", toolCall=call, options=options)
    Path("choice.txt").write_text(answer["result"]["outcome"]["optionId"])
    for piece in ("Do", "ne."):
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": piece}}
        send(method="session/update", params={"update": update})
    if ending == "crash":
        sys.exit(1)
    if ending == "logged_out":
        send(id=call_id, error={"code": -32000, "message": "Who are you?"})
    else:
        send(id=call_id, result={"stopReason": ending})


sys.stdout.write("A banner that is not JSON.\n")
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/prompt":
        turn(request["id"], request["params"]["prompt"][0]["text"])
    else:
        send(
            id=request["id"],
            result={"protocolVersion": int(sys.argv[1]) if sys.argv[1:] else 1, "sessionId": "s1"},
        )
