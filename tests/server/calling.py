import json


async def send(client, message="Hi", id="c", **body):
    return await client.post(f"/conversations/{id}/messages", json={"message": message, **body})


def events(response):
    assert response.headers["content-type"].startswith("text/event-stream"), response.text
    return [(name, data) for _, name, data in frames(response.text)]


def frames(stream):
    """The id, name and data of each event."""
    blocks = [block.splitlines() for block in stream.split("\n\n") if block[:1] not in ":"]
    fields = [dict(line.split(": ", 1) for line in block) for block in blocks]
    return [(each.get("id"), each.get("event"), json.loads(each["data"])) for each in fields]


def text(response):
    return "".join(data["delta"] for name, data in events(response) if name == "text")


def problem(response):
    return response.status_code, response.json()["error"]["code"]
