"""An MCP server on standard streams, with one tool that tells the variable WORD."""

import json
import os
import sys

TOOL = {
    "name": "tell_word",
    "description": "Tells a word.",
    "inputSchema": {"type": "object", "properties": {}},
}

for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "words", "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": f"The word is {os.environ.get('WORD')}."}]},
    }
    if "id" in request:
        known = request["method"] in results
        reply = (
            {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        )
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}) + "\n")
        sys.stdout.flush()
