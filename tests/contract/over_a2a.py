from contextlib import asynccontextmanager

from agents.a2a import create_app, running
from tests.a2a.caller import calling, data_in, helpers, types
from tests.contract.edge import Edge, Reply
from tests.contract.team import agent


class A2A(Edge):
    def __init__(self, plain, streaming):
        self._plain, self._streaming = plain, streaming

    async def send(self, id, text, stream=False):
        caller = self._streaming if stream else self._plain
        return _reply(await caller.events(text, context_id=id))

    async def approve(self, id, call_id):
        decisions = helpers.new_data_part({"decisions": [{"call_id": call_id, "approved": True}]})
        return _reply(await self._plain.events(decisions, task_id=(await self._latest(id)).id))

    async def cancel(self, id):
        task = await self._plain.cancel(await self._latest(id))
        assert task.status.state == types.TaskState.TASK_STATE_CANCELED

    async def _latest(self, id):
        listed = await self._plain.client.list_tasks(types.ListTasksRequest(context_id=id))
        return listed.tasks[0]


def _reply(events):
    text, streamed = "", ""
    for event in events:
        if event.HasField("task"):
            status = event.task.status
            text = "".join(map(helpers.get_artifact_text, event.task.artifacts))
        elif event.HasField("status_update"):
            status = event.status_update.status
        else:
            chunk, words = event.artifact_update, helpers.get_stream_response_text(event)
            text = text + words if chunk.append else words
            streamed += "" if chunk.last_chunk else words
    data = data_in(status)
    return Reply(
        text if status.state == types.TaskState.TASK_STATE_COMPLETED else None,
        data.get("error", {}).get("code"),
        [call["call_id"] for call in data.get("approvals", ())],
        streamed,
        str(events),
    )


@asynccontextmanager
async def opened(store, **options):
    async with (
        running(create_app(agent, approvals="ask_caller", store=store, **options)) as url,
        calling(url) as plain,
        calling(url, streaming=True) as streaming,
    ):
        yield A2A(plain, streaming)
