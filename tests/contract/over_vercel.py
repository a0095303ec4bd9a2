import json

from tests.contract.front_end import FrontEnd


class Vercel(FrontEnd):
    path = "/ui/vercel"

    def message(self, id, head, text):
        return {"id": id, "messages": [head | {"parts": [{"type": "text", "text": text}]}]}

    def approval(self, id, call_id):
        part = {"type": "tool-pay", "toolCallId": call_id, "state": "approval-responded"}
        part["approval"] = {"id": call_id, "approved": True}
        return {"id": id, "messages": [{"id": "1", "role": "assistant", "parts": [part]}]}

    def read(self, chunk, reply):
        match chunk["type"]:
            case "text-delta":
                reply.streamed += chunk["delta"]
            case "tool-approval-request":
                reply.waiting.append(chunk["approvalId"])
            case "error":
                reply.code = json.loads(chunk["errorText"])["error"]["code"]
            case "abort":
                reply.code = chunk["reason"]


opened = Vercel.opened
