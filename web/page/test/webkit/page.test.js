import assert from "node:assert/strict";
import { test } from "node:test";
import { serveWorld } from "../browser.js";
import { startWebKit } from "./driver.js";

const ESCAPE = "\uE00C";

test("in WebKit a page pairs, checks input, asks the person, sends a file, and keeps its agent through a reload and a navigation", async (t) => {
  const world = await serveWorld(t);
  world.features = ["approval_decided", "session_check", "calls", "files", "reloads"];
  const tab = await startWebKit(t);
  await tab.goto(`${world.appUrl}/?user=ann`);
  const session = await world.online(0);
  const answer = async (id) => (await session.frame("response", id)).response;
  await tab.click("[part~=connect]");
  await tab.shows("[part~=code]", "3FA9");
  session.pair({ scope: ["*"] });
  await tab.shows("[part~=status]", "research-agent is connected");

  assert.deepEqual((await answer(session.request())).result.context.recordIds, ["t_1", "t_2"]);
  assert.equal(await session.outcome(session.request("add_task", { nite: 1 })), "INVALID_PARAMS");
  assert.equal(await session.outcome(session.request("add_task", { note: "Café" })), "ok");

  const approved = session.request("delete@t_1");
  await tab.shows("[part~=description]", "Buy milk");
  await tab.click("[part~=approve]");
  assert.equal(await session.outcome(approved), "ok");
  const denied = session.request("delete@t_2");
  await tab.shows("[part~=deny]", "Deny");
  await tab.press(ESCAPE);
  assert.equal(await session.outcome(denied), "PERMISSION_DENIED");
  assert.deepEqual(await tab.evaluate(() => [globalThis.ran.map(({ id }) => id), globalThis.violations]), [["add_task", "delete"], []]);

  await tab.evaluate(() => void globalThis.page.action({ id: "export", description: "Export", effect: "read", run: () => new File(["a,b"], "rows.csv") }));
  assert.equal(atob((await session.frame("file", session.request("export"))).data), "a,b");

  const cut = session.request("delete@t_2");
  await tab.shows("[part~=description]", "Call the bank");
  await tab.reload();
  assert.equal(await session.outcome(cut), "PERMISSION_DENIED");
  await tab.shows("[part~=status]", "research-agent is connected");

  await tab.evaluate(() => void globalThis.page.action({ id: "go", description: "Go", effect: "write", navigates: true, run: () => (location.assign("/next?user=ann"), "gone") }));
  const { result, after } = await answer(session.request("go"));
  assert.deepEqual([result, after.page.url, world.sessions.length], [{ result: "gone" }, `${world.appUrl}/next`, 1]);
});
