"""A server with no SDK, which sends whatever it is given: `python raw.py JSON`."""

import json
import sys
from pathlib import Path

given = json.loads(sys.argv[1])
hello = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "raw", "version": "1"},
    "instructions": given.get("instructions"),
}
for line in sys.stdin:
    if "down" in given and Path(given["down"]).exists():
        break
    request = json.loads(line)
    name = request.get("params", {}).get("name")
    result = {
        "initialize": hello,
        "tools/list": {"tools": given["tools"]},
        "tools/call": given.get("results", {}).get(
            name, {"content": [{"type": "text", "text": name}]}
        ),
    }.get(request.get("method"))
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
