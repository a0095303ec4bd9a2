import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { HttpAgent, buildResumeArray } from "@ag-ui/client";
import { FIRST, SECOND, STORY, api, line, release, until } from "./workers.mjs";

// The client warns of whatever it has to strip or repair.
console.warn = (...words) => assert.fail(words.join(" "));
console.error = () => {}; // It also logs each error that it throws.

class Chat extends HttpAgent {
  events = [];

  constructor({ url = FIRST, user = "ann", threadId = randomUUID() } = {}) {
    super({ url: `${url}/ui/ag-ui`, headers: { "x-user": user }, threadId });
    this.subscribe({ onEvent: ({ event }) => void this.events.push(event) });
  }

  get texts() {
    return this.messages.flatMap(({ role, content }) => (role !== "tool" && content) || []);
  }

  say(content, parameters) {
    this.addMessage({ id: randomUUID(), role: "user", content });
    return this.runAgent(parameters);
  }

  resume(response) {
    const [{ id }] = this.pendingInterrupts;
    return { resume: buildResumeArray(this.pendingInterrupts, { [id]: response }) };
  }

  custom(name) {
    return this.events.find((event) => event.name === name)?.value;
  }
}

async function reloaded({ threadId }, user = "ann") {
  const chat = new Chat({ url: SECOND, user, threadId });
  await chat.runAgent();
  return chat;
}

test("a handoff and a visible tool, then a reload on the other worker", async () => {
  const chat = new Chat();
  assert.deepEqual((await chat.say("track")).result, { status: "idle", agent: "Clerk" });
  const [, called, returned, said] = chat.messages;
  assert.equal(called.toolCalls[0].function.name, "track");
  assert.deepEqual([returned.content, said.name, said.content], ["in Leeds", "Clerk", "It is in Leeds."]);
  assert.deepEqual(chat.custom("handoff"), { source: "Desk", target: "Clerk" });
  assert.equal(chat.custom("progress").message, "Asking the courier");

  const again = await reloaded(chat);
  assert.deepEqual(again.messages, chat.messages);
  await again.say("hi");
  assert.deepEqual(again.texts, ["track", "It is in Leeds.", "hi", "Hello there."]);
});

test("an owner waits for an approval, and can neither see nor give it", async () => {
  const chat = new Chat();
  assert.equal((await chat.say("refund")).result.status, "paused");
  assert.deepEqual(chat.pendingInterrupts, []);
  const staff = await reloaded(chat, "sam");
  const approval = staff.resume({ status: "resolved", payload: { approved: true } });
  await assert.rejects(chat.runAgent(approval), /403/);
  await staff.runAgent(approval);
  await staff.runAgent(approval); // As after a dropped connection.
  assert.deepEqual(staff.texts, ["refund", "Refunded."]);
  await chat.runAgent();
  assert.deepEqual(chat.texts, ["refund", "Refunded."]);
  assert.doesNotMatch(JSON.stringify(chat.events), /SECRET/);
});

test("an approval that staff abandon is a rejection", async () => {
  const chat = new Chat({ user: "sam" });
  await chat.say("refund");
  await chat.runAgent(chat.resume({ status: "cancelled" }));
  assert.deepEqual(chat.texts, ["refund", "Not refunded."]);
});

test("an owner answers a question, after a wrong answer", async () => {
  const chat = new Chat();
  await chat.say("size");
  assert.equal(chat.pendingInterrupts[0].message, "Which size?");
  await assert.rejects(chat.runAgent(chat.resume({ status: "resolved", payload: "XXL" })), /400/);
  await chat.runAgent(chat.resume({ status: "resolved", payload: "M" }));
  assert.deepEqual([chat.texts, chat.pendingInterrupts], [["size", "It is M."], []]);
});

test("an owner abandons a question, with a new message or without", async () => {
  const [chat, other] = [new Chat(), new Chat()];
  await Promise.all([chat.say("size"), other.say("size")]);
  await chat.say("hi", chat.resume({ status: "cancelled" }));
  assert.deepEqual([chat.texts.at(-1), chat.pendingInterrupts], ["Hello there.", []]);
  await other.runAgent(other.resume({ status: "cancelled" }));
  assert.equal(other.events.at(-1).outcome.type, "cancelled");
});

for (const [where, url] of [["the same", FIRST], ["the other", SECOND]]) {
  test(`a dropped connection is taken up on ${where} worker`, async (t) => {
    const [way, gate] = [await line(t), randomUUID()];
    const chat = new Chat({ url: way.url });
    const sending = chat.say(`story ${gate}`);
    await until(() => chat.texts[1] === "Once upon ");
    way.cut(url);
    await assert.rejects(sending);
    const resuming = chat.runAgent();
    await until(() => chat.events.some((event) => event.type === "MESSAGES_SNAPSHOT"));
    release(gate);
    await resuming;
    assert.deepEqual(chat.texts, [`story ${gate}`, STORY]);
  });
}

test("a reply that is retried takes back its start", async () => {
  const [chat, gate] = [new Chat(), randomUUID()];
  const sending = chat.say(`story-retried ${gate}`);
  await until(() => chat.texts[1] === "A false ");
  release(gate);
  await sending;
  assert.deepEqual(chat.texts.slice(1), [STORY]);
});

test("a stop on the other worker ends the run", async () => {
  const chat = new Chat();
  const sending = chat.say("story never");
  await until(() => chat.texts[1]);
  await api("ann", `/conversations/${chat.threadId}/cancel`, {});
  await sending;
  assert.equal(chat.events.at(-1).outcome.type, "cancelled");
  await chat.say("hi");
  assert.deepEqual(chat.texts, ["story never", "hi", "Hello there."]);
});

test("what staff wrote meanwhile is put in its place", async () => {
  const chat = new Chat();
  assert.equal((await chat.say("person")).result.status, "with_human");
  await api("sam", `/conversations/${chat.threadId}/posts`, { text: "SECRET", private: true });
  await api("sam", `/conversations/${chat.threadId}/posts`, { text: "Sam here." });
  await chat.say("Thanks");
  await chat.runAgent();
  assert.deepEqual(chat.texts, ["person", "Sam here.", "Thanks"]);
  assert.deepEqual([chat.messages[1].name, chat.messages[1].metadata], ["sam", { role: "staff" }]);
});

test("errors have codes, and other owners get nothing", async () => {
  const chat = new Chat();
  await assert.rejects(chat.say("rude"), /input_blocked/);
  await chat.say("fail");
  assert.deepEqual([chat.events.at(-1).type, chat.events.at(-1).code], ["RUN_ERROR", "internal_error"]);
  assert.doesNotMatch(JSON.stringify(chat.events), /SECRET/);
  await assert.rejects(reloaded(chat, "bob"), /403/);
});
