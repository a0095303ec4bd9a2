"""What a Stop, a repeated request or an application's own error must not cost."""

import pytest
from starlette.exceptions import HTTPException

from agents import Conversation
from tests.clients.team import identify, team
from tests.server.calling import problem, send
from tests.server.test_front_ends import ag_ui, post, vercel, words
from tests.support.scripted import scripted

STAFF = {"x-user": "sam"}


@pytest.fixture
async def client(served, tmp_path):
    client = await served(team(tmp_path), identify=identify)
    client.headers["x-user"] = "ann"
    return client


async def waiting(client):
    standing = (await client.get("/conversations/c", headers=STAFF)).json()
    return len(standing["approvals"]), len(standing["questions"])


async def stop(client, **body):
    return (await client.post("/conversations/c/cancel", json=body)).json()["cancelled"]


async def test_stop_leaves_an_earlier_refund_waiting(client):
    await send(client, "refund")
    body = {"message": "story never", "stream": True}
    async with client.stream("POST", "/conversations/c/messages", json=body):
        assert await stop(client)
    assert (await stop(client), await waiting(client)) == (False, (1, 0))
    await send(client, "hi")
    assert (await stop(client), await waiting(client)) == (False, (1, 0))
    assert (await stop(client, withdraw_all=True), await waiting(client)) == (True, (0, 0))


@pytest.mark.parametrize("said", [("refund", "size"), ("size", "refund")])
async def test_to_dismiss_a_question_leaves_a_refund_waiting(client, said):
    for message in said:
        questions = (await send(client, message)).json()["questions"]
    entry = {"interruptId": f"question-{questions[0]['call_id']}", "status": "cancelled"}
    reply = await client.post("/ui/ag-ui", json=ag_ui()[1] | {"resume": [entry]})
    assert ("RUN_FINISHED" in reply.text, await waiting(client)) == (True, (1, 0))


async def test_a_repeated_completion_still_has_what_staff_wrote(client):
    await send(client, "person")
    await client.post("/conversations/c/posts", json={"text": "Fee waived."}, headers=STAFF)
    body = {"messages": [{"role": "user", "content": "Any news?"}]}
    for _ in range(2):
        headers = {"x-conversation-id": "c", "idempotency-key": "k"}
        reply = await client.post("/v1/chat/completions", json=body, headers=headers)
        assert reply.text.count("sam: Fee waived.") == 1


async def test_a_repeat_that_the_first_request_overtakes_gets_the_answer(client, monkeypatch):
    look_up = Conversation.run

    async def overtaken(self, message_id=None):
        monkeypatch.undo()
        found = await look_up(self, message_id)
        await send(client, "hi", message_id="1")
        return found

    monkeypatch.setattr(Conversation, "run", overtaken)
    assert words(await post(client, vercel(("1", "user", "hi")))) == "Hello there."


@pytest.mark.parametrize("option", ["identify", "authorize", "context"])
async def test_an_applications_refusal_reaches_a_front_end(served, option):
    def refuse(*_):
        raise HTTPException(401, "Sign in.", {"www-authenticate": "Bearer"})

    client = await served(scripted("a"), **{option: refuse})
    for protocol in (vercel, ag_ui):
        reply = await post(client, protocol(("1", "user", "hi")))
        assert problem(reply) == (401, "unauthorized")
        assert reply.headers["www-authenticate"] == "Bearer"


async def test_an_http_exception_from_a_run_is_kept_from_the_caller(served):
    def instructions(context, agent):
        raise HTTPException(500, "SECRET")

    reply = await send(await served(scripted("a", instructions=instructions)))
    assert (problem(reply), "SECRET" in reply.text) == ((500, "internal_error"), False)


async def test_a_name_with_a_nul_is_refused(client):
    reply = await client.get("/conversations?owner=a%00", headers=STAFF)
    assert problem(reply) == problem(await send(client, message_id="\0"))
    assert problem(reply) == (400, "invalid_request")


async def test_a_repeated_chat_message_still_brings_what_staff_wrote(client):
    first = ("1", "user", "hi"), ("reply-1", "assistant", "Hello there.")
    await post(client, vercel(first[0]))
    await client.post("/conversations/c/posts", json={"text": "Fee waived."}, headers=STAFF)
    await client.post("/conversations/c/hand-back", headers=STAFF)
    for _ in range(2):
        reply = await post(client, vercel(*first, ("2", "user", "Thanks")))
        assert words(reply) == "Fee waived.Hello there."
