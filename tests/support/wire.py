"""The `wire` fixture: starts server.py, scripts its replies and reads back what it was sent."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from agents.models import endpoint
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.openai_responses import OpenAIResponsesModel

MODELS = {"chat": OpenAIChatCompletionsModel, "responses": OpenAIResponsesModel}
_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class Wire:
    def __enter__(self):
        server = Path(__file__).with_name("server.py")
        self.process = subprocess.Popen([sys.executable, server], stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "server.py did not start"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def script(self, *replies):
        """Set the next replies, and forget the requests so far."""
        _open(self.url + "/script", json.dumps(replies).encode()).close()

    def received(self):
        """Each request's path, query, headers, client port, body and fault."""
        with _open(self.url + "/requests") as response:
            return json.load(response)

    def requests(self):
        """Each request's body."""
        return [request["body"] for request in self.received()]

    def model(self, name="scripted", api="chat"):
        return MODELS[api](name, endpoint.Endpoint(api_key="none", base_url=self.url))


@pytest.fixture(scope="session")
def wire_server():
    with Wire() as running:
        yield running


@pytest.fixture
def wire(wire_server, monkeypatch):
    """The server with an empty script. Models given by name reach it too."""
    wire_server.script()
    monkeypatch.setenv("OPENAI_BASE_URL", wire_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for name in ("AGENTS_MODEL", "OPENAI_DEFAULT_MODEL"):
        monkeypatch.delenv(name, raising=False)
    # Whatever the test does with set_default_openai_* is undone after it.
    for name, value in vars(endpoint.OpenAIDefaults()).items():
        monkeypatch.setattr(endpoint.defaults, name, value)
    return wire_server


def say(text, **extra):
    return {"text": text, **extra}


def call(name, arguments=None, **extra):
    return {"calls": [{"name": name, "arguments": {} if arguments is None else arguments, **extra}]}


def together(*replies):
    return {"calls": [one for reply in replies for one in reply["calls"]]}


def sse(*payloads):
    """A raw stream of these payloads. Text is sent as it is."""
    texts = [p if isinstance(p, str) else json.dumps(p) for p in payloads]
    return {"raw": "".join(f"data: {text}\n\n" for text in texts)}


def chunks(*deltas, finish):
    """A raw Chat Completions stream."""
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return sse(*({**head, "choices": [choice]} for choice in choices), "[DONE]")


def whole(message, finish="tool_calls", **fields):
    """A raw Chat Completions reply."""
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": "m"}
    return {"raw": json.dumps({**head, "choices": [choice], **fields})}


async def drain(result, into=None):
    """Read a streamed run to its end, collecting its text deltas."""
    async for event in result.stream_events():
        is_raw = into is not None and event.type == "raw_response_event"
        if is_raw and event.data.type == "response.output_text.delta":
            into.append(event.data.delta)
    return result
