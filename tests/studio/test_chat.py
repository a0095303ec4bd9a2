import asyncio
from contextlib import aclosing

import pytest
from playwright.async_api import expect
from starlette.responses import Response

from agents import (
    Agent,
    Conversation,
    GuardrailFunctionOutput,
    RunConfig,
    function_tool,
    output_guardrail,
)
from agents.exceptions import MessageQueuedError, RunCancelledError
from agents.guardrail import input_guardrail
from agents.messages import ToolResult
from agents.serving import running
from agents.stores.base import Claim
from agents.stores.summary import Summary
from agents.studio.widgets import chat_url
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.tool_context import ToolContext
from tests.contract.team import until
from tests.studio.team import Shop, button, say

pytestmark = pytest.mark.browser


class Hesitant(FunctionModel):
    """Streams "First second", and stops after the first word until it is let go on."""

    def __init__(self):
        super().__init__(lambda request: "First second")
        self.may_go_on = asyncio.Event()

    async def stream(self, request):
        async with aclosing(super().stream(request)) as parts:
            async for part in parts:
                if isinstance(part, dict) and part.get("delta") == "second":
                    await self.may_go_on.wait()
                yield part


async def test_a_chat_with_a_handoff_and_an_approval(visit):
    shop = Shop()
    async with visit(shop.triage) as page:
        await expect(page.locator(".node.active text")).to_have_text("Triage")
        await expect(page.locator(".link.lit")).to_have_count(0)
        await page.get_by_label("Message", exact=True).fill("Please refund me")
        await page.keyboard.press("Enter")

        await expect(page.locator(".card")).to_contain_text('"order": "A100"')
        await expect(page.locator(".node.active text")).to_have_text("Billing")
        await expect(page.locator(".node.visited text")).to_have_text("Triage")
        await expect(page.locator(".link.lit")).to_have_count(1)
        await expect(page.get_by_label("Message", exact=True)).to_have_value("")
        await expect(page.locator("nav .of-inbox")).to_have_text("1")
        assert shop.refunded == []

        await button(page, "Approve").dblclick()
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("Outcome: refunded A100")
        assert shop.refunded == ["A100"]

        await page.reload()
        names = ["Triage", "Billing", "Billing", "refund", "refund", "Billing"]
        await expect(page.locator(".step .name")).to_have_text(names)
        await expect(page.locator(".step.model").last).to_contain_text("1,100 tok$0.0028")
        await page.locator(".step.model").last.click()
        await expect(page.locator(".sent")).to_contain_text("You handle refunds.")
        await expect(page.locator(".sent")).not_to_contain_text("transfer_to_billing")
        await expect(page.locator(".withheld")).to_contain_text("transfer_to_billing")
        await button(page, "Close").click()
        await page.locator(".step.approval").click()
        await expect(page.locator(".sheet")).to_contain_text("Decided byAnn")


async def test_words_stream_and_a_closed_tab_does_not_cut_the_run_off(visit):
    model = Hesitant()
    async with visit(Agent("a", model=model), "/?id=one") as page:
        await say(page, "Hello")
        await expect(page.locator(".live .lines")).to_have_text("First")
        await expect(button(page, "Send")).to_be_disabled()
        await page.close()

        again = await page.context.new_page()
        await again.goto("/?id=one")
        await expect(again.locator(".live .lines")).to_have_text("First")
        model.may_go_on.set()
        await expect(again.locator(".theirs:not(.live) .lines")).to_have_text("First second")
        await expect(again.locator(".live")).to_be_hidden()
    assert len(model.requests) == 1


async def test_it_follows_a_conversation_of_another_program_and_team(visit, store):
    stranger = Agent("Stranger", model=FunctionModel(lambda request: "From afar"))
    chat = Conversation(stranger, "a/b?c=d #é", store=store)
    async with visit(Shop().triage, chat_url(chat.id)) as page:
        await expect(page.get_by_text("No steps yet")).to_be_visible()
        for number in range(12):
            await chat.send(f"Message {number}")
        await expect(page.locator(".mine")).to_have_text([f"Message {n}" for n in range(2, 12)])
        await expect(page.locator(".node.active text")).to_have_text("Stranger")
        await button(page.locator(".chat"), "Show earlier turns (2)").click()
        await expect(page.locator(".mine")).to_have_text([f"Message {n}" for n in range(12)])


async def test_a_failed_turn_says_why_and_can_be_resumed(visit):
    model = ScriptedModel([ConnectionError("the line is down"), "Back again"])
    async with visit(Agent("a", model=model)) as page:
        await say(page, "Hello")
        await expect(page.locator(".chat .notice:visible")).to_contain_text("the line is down")
        await page.reload()
        await expect(page.locator(".chat .notice:visible")).to_contain_text("the line is down")
        await button(page, "Resume").dblclick()
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("Back again")
        await expect(page.locator(".chat .notice:visible")).to_have_count(0)


async def test_there_is_a_way_out_of_a_hang_a_refusal_and_too_many_turns(visit):
    @function_tool
    def look() -> str:
        raise KeyError("no such shelf")

    async def reply(request):
        history = list(request.history)
        if "poison" in str(history):
            return ValueError("The provider refuses that.")
        if getattr(history[-1], "text", "") == "hang":
            await asyncio.Event().wait()
        looks = sum(isinstance(item, ToolResult) for item in history)
        return function_call("look") if looks < 3 else f"Found it. {len(history)}"

    async with visit(Agent("a", model=FunctionModel(reply), tools=[look]), max_turns=2) as page:
        answers = page.locator(".theirs:not(.live)")
        await say(page, "Search")
        await button(page, "Allow 10 more turns").click()
        await expect(answers).to_have_count(1)
        await page.locator(".step.tool").first.click()
        await expect(page.locator(".sheet")).to_contain_text("CauseKeyError: 'no such shelf'")
        await button(page, "Close").click()

        await say(page, "hang")
        await button(page, "Stop").click()
        await expect(page.locator(".note").last).to_contain_text("Stopped the turn.")
        await expect(page.locator(".note .speaker").last).to_contain_text("Ann")

        await say(page, "poison")
        await button(page.locator(".card", has_text="failed"), "Drop the message").click()
        await page.get_by_label("What to send in its place").fill("Never mind")
        await button(page, "Drop and send").click()
        await expect(answers).to_have_count(2)
        await expect(page.locator(".card")).to_have_count(0)


async def test_progress_queued_messages_and_removed_text(visit, store):
    may_finish, may_block = asyncio.Event(), asyncio.Event()

    @function_tool
    async def pack(call: ToolContext) -> str:
        call.report_progress("Packing", 0.5)
        await may_finish.wait()
        return "packed"

    @input_guardrail
    async def no_pins(run, agent, said):
        if is_bad := "PIN" in str(said):
            await may_block.wait()
        return GuardrailFunctionOutput(None, is_bad)

    model = ScriptedModel([function_call("pack"), "Packed.", "Unused"])
    agent = Agent("a", model=model, tools=[pack], input_guardrails=[no_pins])
    async with visit(agent, "/?id=one") as page:
        await say(page, "Pack it")
        await expect(page.locator(".progress")).to_have_text("Packing")
        with pytest.raises(MessageQueuedError):
            await Conversation(agent, "one", store=store, wait=2).send("My PIN is 4321")
        await expect(page.locator(".queued")).to_contain_text("4321")
        may_finish.set()
        await expect(page.locator(".mine")).to_have_count(2)
        await expect(page.locator(".progress, .queued")).to_have_count(0)
        may_block.set()
        await expect(page.locator(".mine").last).to_have_text("[Removed by a guardrail.]")
        assert "4321" not in await page.inner_text("body")


async def test_a_message_that_was_never_logged_is_given_back(visit):
    def no_context():
        raise OSError("no database")

    async with visit(Shop().triage, context=no_context) as page:
        await say(page, "A long message")
        await expect(page.locator(".chat .notice:visible")).to_contain_text("no database")
        await expect(page.get_by_label("Message", exact=True)).to_have_value("A long message")


async def test_a_blocked_answer_that_was_kept_is_in_the_timeline_and_not_the_chat(visit):
    never = output_guardrail(name="never")(lambda *_: GuardrailFunctionOutput(None, True))
    agent = Agent("a", model=ScriptedModel(["The secret"]), output_guardrails=[never])
    async with visit(agent, run_config=RunConfig(keep_blocked_text=True)) as page:
        await say(page, "Tell me")
        await expect(page.get_by_text("A guardrail blocked this turn.")).to_be_visible()
        await expect(page.locator(".chat")).not_to_contain_text("The secret")
        await page.locator(".step.model").click()
        await expect(page.locator(".sheet")).to_contain_text("The secret")


async def test_an_answer_is_not_in_the_chat_while_it_is_being_checked(visit):
    may_pass = asyncio.Event()

    @output_guardrail
    async def slow(*_):
        await may_pass.wait()
        return GuardrailFunctionOutput(None, False)

    async with visit(Agent("a", model=ScriptedModel(["Fine"]), output_guardrails=[slow])) as page:
        await say(page, "Tell me")
        await expect(page.locator(".step.model")).to_be_visible()
        assert "Fine" not in await page.inner_text(".chat")
        may_pass.set()
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("Fine")


async def test_stop_reaches_another_program_and_lets_its_tool_finish(visit, store, monkeypatch):
    shop, letters, take_mail = Shop(), [], Claim.take_mail

    async def noting_mail(claim):
        letters.extend(taken := await take_mail(claim))
        return taken

    async def has_been_told():
        return letters

    monkeypatch.setattr(Claim, "take_mail", noting_mail)
    chat = await shop.paused(store, "one")
    await chat.approve("call_refund")
    shop.may_finish.clear()
    elsewhere = asyncio.create_task(chat.resume())
    await shop.refund_began.wait()
    async with visit(shop.triage, "/?id=one") as page:
        await expect(page.get_by_text("This turn is under way.")).to_be_visible()
        await expect(button(page, "Send")).to_be_disabled()
        await button(page, "Stop").click()
        await expect(button(page, "Stopping…")).to_be_disabled()
        await until(has_been_told)
        shop.may_finish.set()
        await expect(page.locator(".error-code")).to_have_text("cancelled")
        await expect(button(page, "Stop")).to_be_hidden()
        await button(page, "Resume").click()
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("Outcome: refunded A100")
    assert isinstance(elsewhere.exception(), RunCancelledError)
    assert shop.refunded == ["A100"]


@pytest.mark.parametrize("path", ["/?id=one", "/inbox"])
async def test_a_page_at_rest_reads_no_log_and_takes_no_claim(visit, store, monkeypatch, path):
    shop, used = Shop(), []
    await shop.cut_off(store, "one")

    def watch(name):
        real = getattr(store, name)
        monkeypatch.setattr(store, name, lambda *a, **k: used.append(name) or real(*a, **k))

    async def has_looked_often():
        return used.count("info") + used.count("conversations") > 5

    for name in ("claim", "read", "read_latest", "info", "conversations"):
        watch(name)
    async with visit(shop.triage, path) as page:
        await expect(page.locator(".card")).to_contain_text("refund was cut off")
        assert "claim" not in used
        used.clear()
        await until(has_looked_often)
    assert set(used) <= {"info", "conversations"}


async def test_a_damaged_log_is_explained(visit, store):
    chat = await Shop().paused(store, "bad")
    [info] = await store.conversations()
    async with store.claim(chat.id) as claim:
        await claim.append(info.record_count, ['{"kind": "nonsense"}'], Summary("a", "running"))
    async with visit(Shop().triage, "/?id=bad") as page:
        await expect(page.locator(".problems")).to_contain_text("'bad' cannot be read")


async def test_text_stays_text_and_loads_nothing(visit, store):
    fetched = []

    async def images(scope, receive, send):
        if scope["type"] == "http":
            fetched.append(scope["path"])
            await Response()(scope, receive, send)

    async with running(images) as elsewhere:
        markup = (
            f'</script><img src="{elsewhere}/a" onerror="window.ran=1"> ![b]({elsewhere}/b) '
            "<script>window.ran=1</script> {{ 7*7 }} ${window.ran=1} `"
        )

        @function_tool(needs_approval=True, description_override=markup)
        def echo(words: str) -> str:
            return f"{markup} \ud800"

        model = ScriptedModel([[markup, function_call("echo", {"words": markup})], markup])
        agent = Agent(markup, instructions=markup, tools=[echo], model=model)
        agent.handoffs.append(Agent(f"{markup}2", handoffs=[agent]))
        picture = {"type": "input_image", "image_url": f"{elsewhere}/c"}
        content = [{"type": "input_text", "text": markup}, picture]
        chat = Conversation(agent, markup, store=store)
        await chat.send([{"role": "user", "content": content}])

        async def shows_as_text(selector):
            await expect(page.locator(selector).last).to_contain_text("![b](")
            assert await page.locator("img:not(.logo), image").count() == 0
            assert await page.evaluate("window.ran") is None

        async with visit(agent, "/inbox") as page:
            await shows_as_text(".card .code")
            await page.goto("/routing")
            await page.locator(".menu").click()
            await shows_as_text(".q-menu")
            await shows_as_text(".bars")
            await page.goto("/conversations")
            await shows_as_text(".entry")
            await page.locator(".entry").click()
            await button(page, "Approve").click()
            await expect(page.locator(".theirs:not(.live) .lines")).to_have_text([markup] * 2)
            await expect(page.locator(".mine")).to_have_text(markup)
            await shows_as_text(".node title")
            for kind in ("model", "tool"):
                await page.locator(f".step.{kind}").last.click()
                await shows_as_text(".sheet")
                await button(page, "Close").click()
    assert fetched == []
