from tests.contract.front_end import FrontEnd


class AgUi(FrontEnd):
    path = "/ui/ag-ui"

    def message(self, id, head, text):
        return {"threadId": id, "runId": "r", "messages": [head | {"content": text}]}

    def approval(self, id, call_id):
        entry = {"interruptId": call_id, "status": "resolved", "payload": {"approved": True}}
        return {"threadId": id, "runId": "r", "messages": [], "resume": [entry]}

    def read(self, event, reply):
        match event:
            case {"type": "TEXT_MESSAGE_CONTENT", "delta": delta}:
                reply.streamed += delta
            case {"outcome": {"interrupts": interrupts}}:
                reply.waiting = [each["id"] for each in interrupts]
            case {"type": "RUN_ERROR", "code": code} | {"outcome": {"type": "cancelled" as code}}:
                reply.code = code


opened = AgUi.opened
