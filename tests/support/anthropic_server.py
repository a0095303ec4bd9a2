"""A strict, scripted stand-in for Anthropic's Messages API, on loopback.

It refuses what Anthropic documents that it refuses. A reply in the script may have:

    text, calls     as in server.py
    thinking        a list of thoughts, which are signed; None stands for a redacted one
    blocks          further content blocks, as they are
    stop            the stop reason, with `details`
    status          an error status
    usage           the counts in a stream's last delta
    whole           answer a request for a stream in one piece
    cut, error      end a stream after this many frames, then perhaps report an error of this type

With no script left, it calls one tool, a handoff if it can, and then answers.
"""

import hashlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.server import call_to, pieces, sample

KEY = "sk-ant-test"
MANUAL, ADAPTIVE, BINDING = "claude-haiku-4-5-20251001", "claude-opus-4-8", "claude-opus-5-5"
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
OUTPUT_USAGE = {"output_tokens": 5, "output_tokens_details": {"thinking_tokens": 2}}

FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "stream"}
FIELDS |= {"output_config", "cache_control", "metadata", "stop_sequences", "service_tier"}
BLOCK_FIELDS = {
    "text": {"text", "citations"},
    "image": {"source"},
    "document": {"source", "title"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "server_tool_use": {"id", "name", "input"},
}
THOUGHTS = ("thinking", "redacted_thinking")
UNSUPPORTED_IN_SCHEMAS = {"oneOf", "minimum", "maximum", "minLength", "maxLength", "maxItems"}
ids = itertools.count(1)


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def turns_of(body):
    """Adjacent messages of one role count as one."""
    return [
        (role, [block for message in group for block in as_blocks(message["content"])])
        for role, group in itertools.groupby(body["messages"], lambda message: message["role"])
    ]


def of_type(blocks, *kinds):
    return [block for block in blocks if block["type"] in kinds]


def signature(body, turns, thought):
    """What a thought is bound to. Older models sign the thought alone."""
    prefix = [body.get("system"), body.get("tools"), turns] if body["model"] == BINDING else None
    return hashlib.sha256(json.dumps([prefix, thought], sort_keys=True).encode()).hexdigest()


def check(body):
    require(body.keys() <= FIELDS, f"extra inputs are not permitted: {body.keys() - FIELDS}")
    require(isinstance(body.get("max_tokens"), int), "max_tokens is required")
    require(body.get("metadata", {}).keys() <= {"user_id"}, "metadata takes only user_id")
    require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 cache breakpoints")
    require(all(message["content"] for message in body["messages"]), "a message is empty")
    turns = turns_of(body)
    require({role for role, _ in turns} <= {"user", "assistant"}, "unexpected role")
    require(turns and turns[0][0] == "user", "the first message must be the user's")
    require(turns[-1][0] == "user", "this model does not support prefill")
    for block in itertools.chain(as_blocks(body.get("system", [])), *(b for _, b in turns)):
        check_block(block)
    check_pairs(turns)
    check_tools(body)
    check_thinking(body, turns)
    if shape := body.get("output_config", {}).get("format"):
        check_schema(shape["schema"], shape["schema"], ())


def check_block(block):
    kind = block["type"]
    require(kind in BLOCK_FIELDS, f"unknown block {kind}")
    require(block.keys() <= BLOCK_FIELDS[kind] | {"type", "cache_control"}, f"bad {kind}: {block}")
    if kind == "text":
        require(block["text"].strip(), "text must contain non-whitespace")
    elif kind == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), f"bad id {block['id']!r}")
        require(isinstance(block["input"], dict), "input must be an object")
    elif kind == "tool_result":
        require(block.get("content") != [], "a result's content must not be empty")
        for inner in as_blocks(block.get("content", [])):
            check_block(inner)
    elif kind in ("image", "document") and block["source"]["type"] == "base64":
        takes = "image/(jpeg|png|gif|webp)" if kind == "image" else "application/pdf"
        require(re.fullmatch(takes, block["source"]["media_type"]), "bad media_type")
        require(re.fullmatch(r"[A-Za-z0-9+/]+=*", block["source"]["data"]), "invalid base64")


def check_pairs(turns):
    waiting, used = [], []
    for _, blocks in turns:
        results = of_type(blocks, "tool_result")
        answered = sorted(block["tool_use_id"] for block in results)
        require(answered == sorted(waiting), f"tool_use {waiting} answered by {answered}")
        require(blocks[: len(results)] == results, "results must come before text")
        waiting = [block["id"] for block in of_type(blocks, "tool_use")]
        used += waiting
    require(len(set(used)) == len(used), "tool_use ids must be unique")


def check_tools(body):
    tools, choice = body.get("tools", []), body.get("tool_choice", {})
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tool names must be unique")
    require(all(tool["input_schema"].get("type") == "object" for tool in tools), "bad schema")
    for tool in tools:
        unions = tool["input_schema"].keys() & {"oneOf", "allOf", "anyOf"}
        require(not unions, f"input_schema does not support {unions} at the top level")
    require(sum(bool(tool.get("strict")) for tool in tools) <= 20, "too many strict tools")
    require(tools or not choice, "tool_choice needs tools")
    require(choice.get("type") != "tool" or choice["name"] in names, "no such tool")
    require(choice.get("type") != "none" or len(choice) == 1, "extra inputs in tool_choice")
    if choice.get("type") in ("any", "tool"):
        require(body["model"] != BINDING, "this model does not support a forced tool_choice")
        require(body.get("thinking", {}).get("type") != "enabled", "thinking with a forced tool")


def check_thinking(body, turns):
    model, thinking = body["model"], body.get("thinking", {})
    refused = {MANUAL: ["adaptive"], ADAPTIVE: ["enabled"], BINDING: ["enabled", "disabled"]}
    require(thinking.get("type") not in refused.get(model, []), f"{model} refuses {thinking}")
    if effort := body.get("output_config", {}).get("effort"):
        require(model != MANUAL and effort in ("low", "medium", "high", "xhigh", "max"), "effort")
    for index, (_, blocks) in enumerate(turns):
        for block in of_type(blocks, *THOUGHTS):
            expected = signature(body, turns[:index], block.get("thinking"))
            require(block.get("signature", block.get("data")) == expected, "invalid signature")
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "bad budget_tokens")
        asked = max(
            i for i, (r, b) in enumerate(turns) if r == "user" and b[-1]["type"] != "tool_result"
        )
        for _, blocks in turns[asked + 1 : asked + 2]:
            require(blocks[0]["type"] in THOUGHTS, "the turn must start with a thinking block")


def check_schema(node, root, within):
    require(not node.keys() & UNSUPPORTED_IN_SCHEMAS, f"unsupported keywords in {node}")
    require(not re.search(r"\(\?<?[=!]", node.get("pattern", "")), "lookaround in a pattern")
    if node.get("type") == "object":
        require(node.get("additionalProperties") is False, "objects must be closed")
    if reference := node.get("$ref"):
        require(reference not in within, "recursive schemas are not supported")
        check_schema(root["$defs"][reference.rpartition("/")[2]], root, (*within, reference))
    children = [*node.get("properties", {}).values(), *node.get("anyOf", []), node.get("items")]
    for child in filter(None, children):
        check_schema(child, root, within)


def unscripted(body):
    tools = {t["name"]: t | {"parameters": t["input_schema"]} for t in body.get("tools", [])}
    final = tools.pop("final_output", None)
    called = {block["name"] for _, said in turns_of(body) for block in of_type(said, "tool_use")}
    if tools and not called & tools.keys():
        return call_to(tools[min(tools, key=lambda name: not name.startswith("transfer_to_"))])
    if final:
        return call_to(final)
    shape = body.get("output_config", {}).get("format", {}).get("schema")
    return {"text": json.dumps(sample(shape, shape)) if shape else "done"}


def message_for(reply, body):
    content = []
    for thought in reply.get("thinking", []):
        signed = signature(body, turns_of(body), thought)
        if thought is None:
            content.append({"type": "redacted_thinking", "data": signed})
        else:
            content.append({"type": "thinking", "thinking": thought, "signature": signed})
    content += [{"type": "text", "text": reply["text"]}] if "text" in reply else []
    content += reply.get("blocks", [])
    content += [
        {"type": "tool_use", "id": f"toolu_{next(ids)}", "name": c["name"], "input": c["arguments"]}
        for c in reply.get("calls", [])
    ]
    return {
        "id": f"msg_{next(ids)}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": reply.get("stop", "tool_use" if "calls" in reply else "end_turn"),
        "stop_details": reply.get("details"),
        "usage": USAGE | OUTPUT_USAGE,
    }


def events_for(message, last_usage):
    usage = USAGE | {"output_tokens": 1}
    empty = {"content": [], "stop_reason": None, "stop_details": None, "usage": usage}
    yield {"type": "message_start", "message": message | empty}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, deltas = streamed(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {name: message[name] for name in ("stop_reason", "stop_details")}
    yield {"type": "message_delta", "delta": delta, "usage": last_usage}
    yield {"type": "message_stop"}


def streamed(block):
    """What a block is without its content, and the deltas that bring it."""
    kind = block["type"]
    if "input" in block:
        texts = ["", *pieces(json.dumps(block["input"]) if block["input"] else "")]
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": t} for t in texts]
    if kind not in ("text", "thinking"):
        return {}, []
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "text":
        return {"text": ""}, deltas
    signed = {"type": "signature_delta", "signature": block["signature"]}
    return {"thinking": "", "signature": ""}, [*deltas, signed]


def error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw, parse_constant=int)  # NaN and Infinity are not JSON.
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append({"path": self.path, "headers": headers, "body": body})
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send(404, error("not_found_error", "no such path"))
        if headers.get("authorization") != f"Bearer {KEY}" or "anthropic-version" not in headers:
            return self.send(401, error("authentication_error", "invalid key"))
        try:
            check(body)
        except Refused as fault:
            return self.send(400, error("invalid_request_error", str(fault)))
        reply = self.server.replies.pop(0) if self.server.replies else unscripted(body)
        if "status" in reply:
            return self.send(reply["status"], error("api_error", "scripted failure"))
        message = message_for(reply, body)
        if not body.get("stream") or reply.get("whole"):
            return self.send(200, message)
        events = list(events_for(message, reply.get("usage", message["usage"])))[: reply.get("cut")]
        events += [error(reply["error"], "scripted failure")] if "error" in reply else []
        return self.send(
            200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        )

    def send(self, status, content):
        is_stream = isinstance(content, str)
        data = (content if is_stream else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", f"req_{next(ids)}")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class AnthropicServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        """Set the next replies, and forget the requests so far."""
        self.replies, self.received = list(replies), []

    def requests(self):
        return [request["body"] for request in self.received]
