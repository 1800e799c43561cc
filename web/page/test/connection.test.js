import assert from "node:assert/strict";
import { browserTest, button, ran, status, until } from "./browser.js";
import { disconnect } from "./inspect.js";

async function cut(world, tab, session) {
  world.down = true;
  session.socket.terminate();
  await status(tab, "Offline");
}

/** `window.open` copies sessionStorage, as "Duplicate tab" does. */
const duplicate = (tab) => tab.evaluate(() => void window.open(location.href));

browserTest("a reload stays paired, and reports the unanswered approval as denied", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("delete@t_1");
  await session.frame("approval_pending", id);
  await cut(world, tab, session);
  await tab.reload();
  world.down = false;
  assert.equal(await session.outcome(id), "PERMISSION_DENIED");
  assert.deepEqual(session.story(id), ["approval_pending", "denied", "response"]);
  assert.equal(await session.outcome(session.request("add_task")), "ok");
  assert.equal(world.sessions.length, 1);
});

browserTest("a page that is left or closed says so, in place of the person's answer", async (world) => {
  for (const [capability, leave, code] of [
    ["delete@t_1", (tab) => tab.close(), "PERMISSION_DENIED"],
    ["sign", (tab) => tab.goto("about:blank"), "HANDOFF_FAILED"],
  ]) {
    const { tab, session } = await world.paired();
    const id = session.request(capability);
    await tab.getByRole("dialog").waitFor();
    await leave(tab);
    assert.equal(await session.outcome(id), code);
  }
}, { only: "Firefox closes the socket before it tells the page that it is going" });

browserTest("a reload says that a write which had begun may have run", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("slow");
  await button(tab, "Approve").click();
  await until("the handler", async () => (await ran(tab)).length);
  await tab.reload();
  await status(tab, "research-agent is connected");
  await session.outcome(session.request());
  const answers = session.frames.filter(({ type, requestId }) => type === "response" && requestId === id);
  assert.deepEqual([...new Set(answers.map(({ response }) => response.result.error.executed))], ["unknown"]);
});

browserTest("a page that comes back from the back-forward cache is still paired", async (world) => {
  const { tab, session } = await world.paired();
  // An automated browser has that cache off, so the test sends its events.
  await tab.evaluate(() => ["pagehide", "pageshow"].forEach((type) => dispatchEvent(new PageTransitionEvent(type, { persisted: true }))));
  await until("a second socket", () => session.sockets === 2);
  assert.equal(await session.outcome(session.request("add_task")), "ok");
});

browserTest("an answer finished offline is delivered on the next socket", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("slow");
  await button(tab, "Approve").click();
  await until("the handler", async () => (await ran(tab)).length);
  await cut(world, tab, session);
  await tab.evaluate(() => globalThis.finish("imported"));
  world.down = false;
  assert.deepEqual((await session.frame("response", id)).response.result, { result: "imported" });
  assert.equal(world.sessions.length, 1);
});

browserTest("the last answer is repeated, in case its socket was already dead", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("add_task");
  await session.outcome(id);
  session.frames.length = 0;
  session.socket.close(1001);
  assert.equal(await session.outcome(id), "ok");
  assert.equal((await ran(tab)).length, 1);
});

browserTest("an approval given offline runs only after the gateway confirms the session", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("delete@t_1");
  await session.frame("approval_pending", id);
  await cut(world, tab, session);
  await button(tab, "Approve").click();
  assert.deepEqual(await ran(tab), []);
  world.down = false;
  assert.equal(await session.outcome(id), "ok");
  assert.deepEqual(session.story(id), ["approval_pending", "approved", "session_check", "response"]);

  session.live = false;
  const refused = session.request("delete@t_2");
  await button(tab, "Approve").click();
  assert.equal(await session.outcome(refused), "PERMISSION_DENIED");
  assert.equal((await ran(tab)).length, 1);
});

browserTest("an agent revoked while the page was offline loses its dialog", async (world) => {
  const { tab, session } = await world.paired();
  const id = session.request("delete@t_1");
  await session.frame("approval_pending", id);
  session.agent = undefined;
  session.socket.terminate();
  assert.equal(await session.outcome(id), "PERMISSION_DENIED");
  await button(tab, "Connect an agent").waitFor();
});

browserTest("a gateway without the added frames is sent none, and junk is ignored", async (world) => {
  world.features = undefined;
  const { tab, session } = await world.paired();
  for (const junk of ["{", "null", '{"type":"later"}', '{"type":"request","requestId":"x"}', Buffer.from("x")]) session.socket.send(junk);
  const id = session.request("delete@t_1");
  await button(tab, "Approve").click();
  assert.equal(await session.outcome(id), "ok");
  assert.deepEqual(session.story(id), ["approval_pending", "response"]);
});

browserTest("a page session that is revoked or expired is replaced, also if the page was offline", async (world) => {
  const tab = await world.open();
  const ends = [(socket) => socket.close(4002), (socket) => socket.terminate(), (socket) => socket.close(4003)];
  for (const [index, end] of ends.entries()) {
    const session = await world.online(index);
    session.dead = true;
    end(session.socket);
  }
  (await world.online(3)).pair();
  await status(tab, "research-agent is connected");
});

browserTest("a failing back end is tried again, and a signed-out user is not", async (world) => {
  world.backEndFails = true;
  const tab = await world.open();
  await tab.getByRole("alert").filter({ hasText: "could not start a session" }).waitFor();
  world.backEndFails = false;
  const session = await world.online(0);
  world.signedIn = false;
  session.socket.close(4002);
  await tab.getByRole("alert").filter({ hasText: "signed out" }).waitFor();
  assert.equal(await tab.evaluate(() => globalThis.page.view.connection), "closed");
});

browserTest("a duplicated tab gets its own session, and the original keeps its agent", async (world) => {
  const { tab, session } = await world.paired();
  await duplicate(tab);
  await world.online(1);
  assert.equal(session.sockets, 1);
  assert.equal(await session.outcome(session.request("add_task")), "ok");
  assert.equal((await ran(tab)).length, 1);
});

browserTest("without Web Locks the replaced tab gets a new session, and does not fight", async (world) => {
  await world.context.addInitScript(() => delete Navigator.prototype.locks);
  const { tab, session } = await world.paired();
  await duplicate(tab);
  await world.online(1);
  await status(tab, "No agent is connected");
  assert.equal(session.sockets, 2);
});

browserTest("another user in the same tab gets another session", async (world) => {
  const { tab, session } = await world.paired();
  await tab.goto(`${world.appUrl}/?user=bob`);
  assert.equal((await world.online(1)).userId, "bob");
  assert.equal(session.sockets, 1);
});

browserTest("an agent of another user than the page's is turned away", async (world) => {
  const tab = await world.open();
  (await world.online(0)).pair({ userId: "bob" });
  await tab.getByRole("alert").filter({ hasText: "Another user" }).waitFor();
  await until("the revocation", () => world.revoked.length);
});

browserTest("signing out revokes the agents of every tab and forgets their sessions", async (world) => {
  const tabs = [(await world.paired()).tab, (await world.paired({ sessionId: "as_2" })).tab];
  await tabs[0].evaluate(() => globalThis.page.signOut());
  await until("both revocations", () => world.revoked.length === 2);
  for (const tab of tabs) assert.equal(await tab.evaluate(() => sessionStorage.length), 0);
});

browserTest("a disconnect while offline holds over a reload", async (world) => {
  const { tab, session } = await world.paired();
  await cut(world, tab, session);
  await disconnect(tab);
  await tab.reload();
  world.down = false;
  await until("the revocation", () => world.revoked.includes("as_1"));
  await status(tab, "No agent is connected");
});
