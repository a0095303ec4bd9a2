"""Asks the desk for a refund, and approves it. Usage: python client.py [URL]"""

import json
import os
import sys
import uuid
from typing import Any

import httpx2


def run(client: httpx2.Client, path: str, **body: Any) -> Any:
    """Print a run as it is streamed, and return how it ended."""
    with client.stream("POST", path, json={**body, "stream": True}) as response:
        if response.is_error:
            raise SystemExit(response.read().decode())
        event = ""
        for line in response.iter_lines():
            field, _, value = line.partition(": ")
            if field == "event":
                event = value
            elif field == "data" and event == "agent":
                print(f"\n[{json.loads(value)['agent']}]", end=" ")
            elif field == "data" and event == "text":
                print(json.loads(value)["delta"], end="", flush=True)
            elif field == "data" and event == "error":
                raise SystemExit(value)
            elif field == "data" and event == "done":
                print()
                return json.loads(value)
    raise SystemExit("The stream was cut off.")


def main(url: str = "http://127.0.0.1:8000") -> None:
    token = os.environ.get("DESK_TOKEN")
    with httpx2.Client(
        base_url=f"{url}/conversations/{uuid.uuid4()}",
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=60,
    ) as client:
        turn = run(client, "/messages", message="Please refund order A17.")
        while turn["approvals"]:
            call = turn["approvals"][0]
            print(f"Approving {call['tool_name']} {call['arguments']}")
            turn = run(client, f"/approvals/{call['call_id']}/approve")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except httpx2.ConnectError:
        raise SystemExit("Start server.py first.") from None
