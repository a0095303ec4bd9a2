import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import * as ai from "ai";
import { FIRST, SECOND, STORY, api, line, release, until } from "./workers.mjs";

/** What `useChat` wraps, with its state in a plain object. */
class Chat extends ai.AbstractChat {
  constructor({ url = FIRST, user = "ann", id = randomUUID(), messages = [] } = {}) {
    const data = [];
    super({
      id,
      transport: new ai.DefaultChatTransport({ api: `${url}/ui/vercel`, headers: { "x-user": user } }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      onData: (part) => data.push(part),
      state: {
        status: "ready",
        messages,
        snapshot: structuredClone,
        pushMessage(message) {
          this.messages = [...this.messages, structuredClone(message)];
        },
        popMessage() {
          this.messages = this.messages.slice(0, -1);
        },
        replaceMessage(index, message) {
          this.messages = this.messages.with(index, structuredClone(message));
        },
      },
    });
    this.data = data;
  }

  get texts() {
    return this.messages.map(({ parts }) => parts.flatMap((part) => part.text ?? []).join("|"));
  }

  part(type) {
    return this.lastMessage.parts.find((part) => part.type === type);
  }

  async says(text) {
    await until(() => this.error || (this.status === "ready" && this.texts.at(-1) === text));
    assert.ifError(this.error);
  }
}

async function reloaded({ id }, user = "ann") {
  const { messages } = await api(user, `/ui/vercel/${id}/messages`);
  return new Chat({ url: SECOND, user, id, messages: await ai.validateUIMessages({ messages }) });
}

const parts = (chat) => JSON.parse(JSON.stringify(chat.messages.map((m) => [m.id, m.parts])));

test("a handoff and a visible tool, then a reload on the other worker", async () => {
  const chat = new Chat();
  await chat.sendMessage({ text: "track" });
  assert.deepEqual(chat.texts, ["track", "It is in Leeds."]);
  assert.deepEqual(chat.part("data-handoff").data, { source: "Desk", target: "Clerk" });
  const { input, output } = chat.part("tool-track");
  assert.deepEqual([input, output], [{ order: "A1" }, "in Leeds"]);
  assert.equal(chat.data.find((d) => d.type === "data-progress").data.message, "Asking the courier");
  assert.deepEqual(chat.lastMessage.metadata, { status: "idle", agent: "Clerk" });

  const again = await reloaded(chat);
  assert.deepEqual(parts(again), parts(chat));
  await again.resumeStream();
  await again.sendMessage({ text: "hi" });
  assert.deepEqual(again.texts, ["track", "It is in Leeds.", "hi", "Hello there."]);
});

test("an owner waits for an approval, and sees nothing of the call", async () => {
  const chat = new Chat();
  await chat.sendMessage({ text: "refund" });
  assert.equal(chat.lastMessage.metadata.status, "paused");
  const staff = await reloaded(chat, "sam");
  await staff.addToolApprovalResponse({ id: staff.part("tool-refund").approval.id, approved: true });
  await staff.says("Refunded.");
  assert.equal(staff.part("tool-refund").state, "output-available");
  await chat.resumeStream();
  assert.deepEqual(chat.texts, ["refund", "Refunded."]);
  assert.doesNotMatch(JSON.stringify(chat.messages), /SECRET/);
});

test("staff reject a call in their own chat", async () => {
  const chat = new Chat({ user: "sam" });
  await chat.sendMessage({ text: "refund" });
  await chat.addToolApprovalResponse({ id: chat.part("tool-refund").approval.id, approved: false });
  await chat.says("Not refunded.");
  assert.equal(chat.part("tool-refund").state, "output-denied");
  assert.equal((await reloaded(chat, "sam")).part("tool-refund").state, "output-denied");
});

test("an owner answers a question", async () => {
  const first = new Chat();
  await first.sendMessage({ text: "size" });
  const chat = await reloaded(first);
  assert.deepEqual(parts(chat), parts(first));
  const { toolCallId, input } = chat.part("tool-ask_user");
  assert.equal(input.question, "Which size?");
  await chat.addToolOutput({ tool: "ask_user", toolCallId, output: "M" });
  await chat.says("It is M.");
  await chat.resumeStream();
  assert.deepEqual(chat.texts, ["size", "It is M."]);
});

for (const [where, url] of [["the same", FIRST], ["the other", SECOND]]) {
  test(`a dropped connection is taken up on ${where} worker`, async (t) => {
    const [way, gate] = [await line(t), randomUUID()];
    const chat = new Chat({ url: way.url });
    const sending = chat.sendMessage({ text: `story ${gate}` });
    await until(() => chat.texts[1] === "Once upon ");
    way.cut(url);
    await sending;
    assert.equal(chat.status, "error");
    const resuming = chat.resumeStream();
    await until(() => chat.status === "streaming");
    release(gate);
    await resuming;
    assert.deepEqual([chat.status, chat.texts.slice(1)], ["ready", [STORY]]);
  });
}

test("an answer that ended while the connection was down is not lost", async (t) => {
  const [way, gate] = [await line(t), randomUUID()];
  const chat = new Chat({ url: way.url });
  const sending = chat.sendMessage({ text: `story ${gate}` });
  await until(() => chat.texts[1]);
  way.cut(SECOND);
  await sending;
  release(gate);
  await until(async () => (await api("ann", `/conversations/${chat.id}`)).status === "idle");
  await chat.resumeStream();
  assert.deepEqual(chat.texts.slice(1), [STORY]);
});

test("a reply that is retried takes back its start", async () => {
  const [chat, gate] = [new Chat(), randomUUID()];
  const sending = chat.sendMessage({ text: `story-retried ${gate}` });
  await until(() => chat.texts[1] === "A false ");
  release(gate);
  await sending;
  assert.deepEqual(chat.texts.slice(1), [STORY]);
  assert.ok(chat.part("data-handoff"));
});

test("a stop on the other worker ends the stream", async () => {
  const chat = new Chat();
  const sending = chat.sendMessage({ text: "story never" });
  await until(() => chat.texts[1]);
  assert.deepEqual(await api("ann", `/conversations/${chat.id}/cancel`, {}), { cancelled: true });
  await sending;
  assert.deepEqual([chat.status, chat.lastMessage.metadata.status], ["ready", "cancelled"]);
  await chat.sendMessage({ text: "hi" });
  assert.equal(chat.texts.at(-1), "Hello there.");
});

test("what staff wrote meanwhile begins the next reply", async () => {
  const chat = new Chat();
  await chat.sendMessage({ text: "person" });
  assert.equal(chat.lastMessage.metadata.status, "with_human");
  await api("sam", `/conversations/${chat.id}/posts`, { text: "SECRET note", private: true });
  await api("sam", `/conversations/${chat.id}/posts`, { text: "Sam here." });
  await chat.sendMessage({ text: "Thanks" });
  assert.deepEqual(chat.part("text").providerMetadata.agents, { author: "sam", role: "staff" });
  await api("sam", `/conversations/${chat.id}/posts`, { text: "Bye." });
  await api("sam", `/conversations/${chat.id}/hand-back`, {});
  await chat.sendMessage({ text: "hi" });
  assert.deepEqual(chat.texts, ["person", "", "Thanks", "Sam here.", "hi", "Bye.|Hello there."]);
});

test("the last message is answered again or edited, and no earlier one", async () => {
  const chat = new Chat();
  await chat.sendMessage({ text: "hi" });
  await chat.sendMessage({ text: "track" });
  await chat.regenerate();
  assert.deepEqual([chat.error, chat.texts[2], chat.texts.length], [undefined, "track", 4]);
  await chat.sendMessage({ text: "story", messageId: chat.messages[2].id });
  assert.deepEqual(chat.texts, ["hi", "Hello there.", "story", STORY]);
  assert.deepEqual(parts(await reloaded(chat)), parts(chat));
  await chat.regenerate({ messageId: chat.messages[1].id });
  assert.equal(JSON.parse(chat.error.message).error.code, "cannot_regenerate");
});

test("errors have codes, and other owners get nothing", async () => {
  const chat = new Chat();
  await chat.resumeStream();
  assert.deepEqual([chat.status, chat.messages], ["ready", []]);
  for (const [text, code] of [["rude", "input_blocked"], ["fail", "internal_error"]]) {
    await chat.sendMessage({ text });
    assert.equal(JSON.parse(chat.error.message).error.code, code);
    assert.doesNotMatch(chat.error.message, /SECRET/);
  }
  const other = new Chat({ user: "bob", id: chat.id });
  await other.resumeStream();
  assert.equal(JSON.parse(other.error.message).error.code, "forbidden");
});
