"""What the two protocols of chat front ends share. Both only stream."""

import json
import uuid
from contextlib import asynccontextmanager

import httpx2

from agents.server import create_app, running
from tests.contract.edge import Reply
from tests.contract.over_http import Http
from tests.contract.team import agent


class FrontEnd(Http):
    async def send(self, id, text, stream=False):
        return await self._run(self.message(id, {"id": uuid.uuid4().hex, "role": "user"}, text))

    async def approve(self, id, call_id):
        return await self._run(self.approval(id, call_id))

    async def _run(self, body):
        response = await self._http.post(self.path, json=body)
        if response.is_error:
            return Reply(code=response.json()["error"]["code"], shown=response.text)
        lines = [line for line in response.text.splitlines() if line.startswith("data: {")]
        reply = Reply(shown=response.text)
        for line in lines:
            self.read(json.loads(line[6:]), reply)
        reply.text = reply.streamed or None
        return reply

    @classmethod
    @asynccontextmanager
    async def opened(cls, store):
        async with (
            running(create_app(agent, store=store)) as url,
            httpx2.AsyncClient(base_url=url, timeout=60) as http,
        ):
            yield cls(http)
