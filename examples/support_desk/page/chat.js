// Everything on the page comes from the conversation's events, so a reload shows the same.
const $ = (id) => document.getElementById(id);
const STATUSES = {
  running: "Working on it…",
  paused: "Waiting for a supervisor to approve this. You can leave and come back.",
  with_human: "A member of staff will reply here. You can go on writing.",
  cancelled: "Stopped.",
  failed: "Something went wrong on our side. Please write again.",
  blocked: "We could not answer that message.",
};

let id, source, status, agent, writing, unsent;
let sinceRun = [];

const handlers = {
  run: () => (sinceRun = []),
  retracted: () => sinceRun.forEach((element) => element.remove()),
  agent: (data) => (agent = data.agent),
  text: ({ delta }) => (writing ??= bubble("assistant", agent, "")).lastChild.append(delta),
  restart: discardWriting,
  message({ role, agent, content }) {
    discardWriting();
    const text = typeof content === "string" ? content : content.map((part) => part.text).join("");
    bubble(role, role === "staff" ? `${agent} (staff)` : agent, text);
  },
  handoff: ({ target }) => target !== "Triage" && add("handoff", `Passed to ${target}`),
  status: (data) => showStatus(data.status),
};

function add(className, text) {
  const element = Object.assign(document.createElement("div"), { className, textContent: text });
  $("log").append(element);
  sinceRun.push(element);
  return element;
}

function bubble(role, author, text) {
  const element = add(`message ${role}`, "");
  for (const [tag, textContent] of [["b", author ?? "You"], ["p", text]]) {
    element.append(Object.assign(document.createElement(tag), { textContent }));
  }
  return element;
}

function discardWriting() {
  writing?.remove();
  writing = null;
}

function showStatus(now) {
  status = now;
  $("status").textContent = STATUSES[status] ?? "";
  $("stop").hidden = status !== "running" && status !== "paused";
}

function open(conversation) {
  source?.close();
  [id, source, writing, unsent] = [conversation ?? crypto.randomUUID()];
  $("log").replaceChildren();
  $("problem").textContent = "";
  $("welcome").hidden = Boolean(conversation);
  showStatus();
  if (conversation) follow();
}

function follow() {
  // After a break the browser reconnects by itself, and says which event it had last.
  source = new EventSource(`/api/conversations/${encodeURIComponent(id)}/events`);
  for (const [type, handle] of Object.entries(handlers)) {
    source.addEventListener(type, (event) => {
      const main = document.querySelector("main");
      const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 80;
      handle(JSON.parse(event.data));
      if (isAtEnd) main.scrollTop = main.scrollHeight;
    });
  }
  source.onopen = () => showStatus(status);
  source.onerror = () => {
    const isOver = source.readyState === EventSource.CLOSED;
    $("status").textContent = isOver ? "This chat has ended. Start a new one." : "Reconnecting…";
  };
}

async function api(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/api/conversations${path}`, options).catch(() => {
    throw new Error("We cannot be reached just now. Please try again.");
  });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function attempt(act) {
  $("problem").textContent = "";
  await act().catch((error) => ($("problem").textContent = error.message));
}

async function send(message) {
  if (!message.trim() || $("send").disabled) return;
  // With the same id, a second try cannot deliver the message twice.
  if (unsent?.message !== message) unsent = { message, message_id: crypto.randomUUID() };
  const to = id;
  $("send").disabled = true;
  await attempt(async () => {
    // Streamed, so that the events have the text as it is written.
    const response = await api(`/${encodeURIComponent(to)}/messages`, { ...unsent, stream: true });
    response.body.cancel();
    if ($("draft").value === message) $("draft").value = "";
    if (to !== id) return;
    [unsent, $("welcome").hidden] = [null, true];
    if (!source) follow();
  });
  $("send").disabled = false;
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  send($("draft").value);
};
$("draft").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send($("draft").value);
};
for (const button of $("welcome").querySelectorAll("button")) {
  button.onclick = () => send(button.textContent);
}
$("stop").onclick = () => attempt(() => api(`/${encodeURIComponent(id)}/cancel`, {}));
$("new").onclick = () => open();

await attempt(async () => {
  const { conversations } = await (await api("?limit=1")).json();
  open(conversations[0]?.id);
  $("send").disabled = false;
});
