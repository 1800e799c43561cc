// Long actions, Stop, and calls that meet a lost network.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { browserTest, button, ran, row, status, until } from "./browser.js";
import { disconnect, focused, inspect } from "./inspect.js";

/** Gives the tab `import`, which runs until it is stopped and then ends as its input says, `count` and `save`. */
function jobs() {
  const { page, ActionError } = globalThis;
  page.action({
    id: "import", description: "Import", effect: "write", timeoutMs: 600_000, inputSchema: { properties: { end: {} } },
    async run({ end }, { signal, progress }) {
      (globalThis.progress = progress)({ done: 1, total: 40, message: "Reading <b>tasks.csv</b>" });
      await new Promise((stopped) => signal.addEventListener("abort", stopped));
      if (end !== "returns") throw end === "undoes" ? new ActionError("Undone.", "CANCELLED") : signal.reason;
    },
  });
  page.action({ id: "count", description: "Count", effect: "read", run: () => 2 });
  page.action({ id: "save", description: "Save", effect: "write", run: () => fetch("/save", { method: "POST" }).then((answer) => answer.json()) });
}

browserTest("a long action shows its progress, lets reads pass, and is stopped from the keyboard", async (world) => {
  const { tab, session } = await world.modern();
  await tab.evaluate(jobs);
  const id = session.request("import");
  await row(tab, "1 of 40 · Reading <b>tasks.csv</b>");
  assert.equal((await session.frame("start", id)).timeoutMs, 600_000);
  const stop = button(tab, "Stop import");
  await stop.focus();
  const write = session.request("add_task");
  for (let reads = 0; reads < 21; reads++) assert.equal(await session.outcome(session.request("count")), "ok");
  await tab.evaluate(() => {
    // The clocks stand still, so that these are one burst however slowly the panel draws.
    const clocks = [Date, performance].map((clock) => [clock, clock.now, clock.now()]);
    for (const [clock, , now] of clocks) clock.now = () => now;
    for (const done of [2, 3, 4, 5, 6, 7, 17]) globalThis.progress({ done, total: 40, message: "Adding tasks" });
    for (const [clock, real] of clocks) clock.now = real;
  });
  await row(tab, "17 of 40");
  assert.ok(await focused(stop));
  assert.deepEqual(await ran(tab), []);
  await inspect(tab, "progress");

  await tab.keyboard.press("Enter");
  const { code, executed } = await session.error(id);
  assert.deepEqual([code, executed], ["CANCELLED", "unknown"]);
  assert.ok(await focused(tab.getByRole("list", { name: "Recent calls" })));
  assert.equal(await session.outcome(write), "ok");
  assert.ok(!session.frames.some(({ progress }) => progress?.done === 7), "after a burst, only the newest report of an interval is sent");
});

browserTest("a number that is read as a string keeps the digits that the agent wrote", async (world) => {
  const { tab, session } = await world.modern();
  await tab.evaluate(() => globalThis.page.action({ id: "echo", description: "Echo", effect: "read", inputSchema: { properties: { v: { type: "string" } } }, run: ({ v }) => v }));
  const send = session.socket.send.bind(session.socket);
  session.socket.send = (text) => send(text.replace(/"raw:(.*?)"/, "$1"));
  assert.equal((await session.frame("response", session.request("echo", { v: "raw:1.10" }))).response.result.result, "1.10");
  assert.equal(await session.outcome(session.request("echo", { v: "raw:0.1234567890123456789" })), "INVALID_PARAMS");
});

browserTest("an action that the person's click makes available is announced", async (world) => {
  const { tab, session } = await world.modern();
  const announced = (times) => until("the news", () => session.frames.filter(({ type }) => type === "capabilities_changed").length === times);
  await tab.evaluate(() => {
    let clicked = false;
    document.querySelector("h1").addEventListener("click", () => (clicked = true));
    for (const available of [() => true, () => clicked]) globalThis.page.action({ id: `is_${available()}`, description: "Act", effect: "read", available, run() {} });
  });
  await announced(1);
  await tab.getByRole("heading", { name: "Todo" }).click();
  await announced(2);
});

browserTest("the panel gives each stopped call its true end", async (world) => {
  const { tab, session } = await world.modern();
  await tab.evaluate(jobs);
  for (const [end, outcome, words] of [["undoes", "CANCELLED", /Cancelled(?!,)/], ["throws", "CANCELLED", "Cancelled, may have run"], ["returns", "ok", "Done"]]) {
    const id = session.request("import", { end });
    await row(tab, "1 of 40");
    await button(tab, "Stop import").click();
    assert.equal(await session.outcome(id), outcome);
    await row(tab, words);
  }
  await session.outcome(session.request("count", { wrong: 1 }));
  await row(tab, "Failed, nothing changed");
  await inspect(tab, "outcomes");

  const [running, queued] = [session.request("import"), session.request("add_task")];
  await button(tab, "Stop add_task").click();
  assert.equal((await session.error(queued)).executed, "no");
  await disconnect(tab);
  assert.equal(await session.outcome(running), "CANCELLED");
  assert.deepEqual(await ran(tab), []);
});

browserTest("a write whose answer is lost, or whose page is reloaded, may have run", async (world) => {
  const { tab, session } = await world.modern();
  await tab.evaluate(jobs);
  let saved = 0;
  for (const [onSave, then] of [
    [(_, response) => response.writeHead(200).write("{", () => response.destroy()), () => row(tab, "May have run")],
    [() => {}, () => tab.reload()],
  ]) {
    const before = saved;
    world.onSave = (...parts) => (saved++, onSave(...parts));
    const id = session.request("save");
    await until("the back end to be reached", () => saved > before);
    await then();
    const { code, executed, message } = await session.error(id);
    assert.deepEqual([code, executed], ["EXECUTION_FAILED", "unknown"]);
    assert.match(message, /look before you try again/);
  }
});

browserTest("a browser that goes offline says so, and takes its running action to the next socket", async (world) => {
  const { tab, session } = await world.modern();
  await tab.evaluate(jobs);
  const id = session.request("import");
  await session.frame("progress", id);
  await world.context.setOffline(true);
  await status(tab, "Offline");
  await world.context.setOffline(false);
  await status(tab, "research-agent is connected");
  await until("the progress again", () => session.story(id).length === 4);
  assert.deepEqual(session.story(id), ["start", "progress", "running", "progress"]);
});

browserTest("a network that dies without a word is noticed within 10 s, and a quiet one is kept", async (world) => {
  await world.context.clock.install();
  const { tab, session } = await world.modern();
  await world.context.clock.pauseAt(Date.now() + 3_600_000);
  const connection = () => tab.evaluate(() => globalThis.page.view.connection);
  for (let round = 0; round < 3; round++) {
    await world.context.clock.runFor(5000);
    await session.outcome(session.request());
  }
  assert.deepEqual([await connection(), session.sockets], ["online", 1]);
  session.mute = world.down = true;
  await world.context.clock.runFor(10_000);
  assert.equal(await connection(), "offline");
});

browserTest("leave that waited out a paused script does not start the write", async (world) => {
  const { tab, session } = await world.modern();
  const cdp = await world.context.newCDPSession(tab);
  await cdp.send("Debugger.enable");
  session.withholdsLeave = true;
  const requestId = session.request("add_task");
  await session.frame("start", requestId);
  await cdp.send("Debugger.pause");
  const paused = new Promise((resolve) => cdp.once("Debugger.paused", resolve));
  session.send({ type: "proceed", requestId, timeoutMs: 60_000 });
  await paused;
  // Leave is fresh for a second.
  await sleep(1100);
  session.send({ type: "cancel", requestId, reason: "timeout" });
  await cdp.send("Debugger.resume");
  const { code, executed } = await session.error(requestId);
  assert.deepEqual([code, executed, await ran(tab)], ["GATEWAY_TIMEOUT", "no", []]);
  await row(tab, "Not run");
}, { only: "pausing a script needs Chromium's debugger" });
