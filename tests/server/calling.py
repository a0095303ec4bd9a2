import json


async def send(client, message="Hi", id="c", **body):
    return await client.post(f"/conversations/{id}/messages", json={"message": message, **body})


def events(response):
    assert response.headers["content-type"].startswith("text/event-stream"), response.text
    frames = [block.splitlines() for block in response.text.split("\n\n") if block[:1] == "e"]
    return [(name[len("event: ") :], json.loads(data[len("data: ") :])) for name, data in frames]


def text(response):
    return "".join(data["delta"] for name, data in events(response) if name == "text")


def problem(response):
    return response.status_code, response.json()["error"]["code"]
