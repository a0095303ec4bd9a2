// What both scripts need of the two workers that test_clients.py has started.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";

export const { FIRST, SECOND, FOLDER } = process.env;
export const STORY = "Once upon a time there was an end.";

export const release = (name) => writeFileSync(join(FOLDER, name), "");

export async function until(condition) {
  const patience = AbortSignal.timeout(20_000);
  while (!(await condition())) {
    assert.ok(!patience.aborted, `Never true: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** Calls the service's own endpoints, on the second worker. */
export async function api(user, path, body) {
  const method = body ? "POST" : "GET";
  const options = { method, headers: { "x-user": user }, body: JSON.stringify(body) };
  const response = await fetch(SECOND + path, options);
  assert.ok(response.ok, `${path}: ${response.status}`);
  return response.status === 204 ? null : response.json();
}

/** A way to the first worker that can be cut, and then leads to another. */
export async function line(t) {
  const sockets = [];
  let target = FIRST;
  const server = net.createServer((near) => {
    const far = net.connect(new URL(target).port, "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const cut = (next) => {
    target = next;
    for (const socket of sockets.splice(0)) socket.destroy();
  };
  t.after(() => (cut(), server.close()));
  return { url: `http://127.0.0.1:${server.address().port}`, cut };
}
