// The library where there is no browser, or only a part of one.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { JSDOM, VirtualConsole } from "jsdom";
import { WebSocketServer } from "ws";
import { until } from "./browser.js";
import { AGENT, PROTOCOL } from "./host.js";

const library = new URL("../src/page.js", import.meta.url);

test("in Node, a Page says that it needs a browser, and the process ends", () => {
  const script = `import { Page } from "${library}";
    try { new Page({ app: "Shop", userId: null, session() {} }); } catch (error) { console.log(error.message); }`;
  const { status, stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8", timeout: 60_000 });
  assert.equal(status, 0);
  assert.match(stdout, /needs a browser/);
});

test("in jsdom, a Page shows its panel, outlasts a failure, and answers a call", async (t) => {
  const gateway = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(gateway, "listening");
  const url = `ws://127.0.0.1:${gateway.address().port}`;
  let answer;
  gateway.on("connection", (socket) => socket.on("message", (data) => {
    const frame = JSON.parse(data);
    if (frame.type === "response") answer = frame.response;
    if (frame.type !== "hello") return;
    socket.send(JSON.stringify({ type: "hello_ack", protocol: frame.protocol, features: ["reloads"] }));
    socket.send(JSON.stringify({ type: "agent_session", action: "opened", session: { ...AGENT, scope: ["*"] } }));
    socket.send(JSON.stringify({ type: "request", requestId: "g", request: { protocol: PROTOCOL, id: "r", method: "invoke", capability: "add" } }));
  }));

  const errors = [];
  const virtualConsole = new VirtualConsole().on("jsdomError", (error) => errors.push(error.message));
  const { window } = new JSDOM("<main></main>", { url: "http://localhost/", runScripts: "outside-only", virtualConsole });
  const { outputFiles } = await build({ entryPoints: [fileURLToPath(library)], bundle: true, globalName: "postern", write: false });
  const { Page } = window.eval(`${outputFiles[0].text}; postern`);
  const sessions = [{ pageSessionId: "p", token: "t", scope: ["*"], surfaceUrl: url, pairingUrl: url, agentSessionsUrl: url }, {}];
  const page = new Page({ app: "Shop", userId: null, session: () => sessions.pop(), onError: (error) => errors.push(error.message) });
  t.after(() => (page.close(), window.close(), gateway.close()));
  page.action({ id: "add", description: "Add", effect: "write", run: () => "added" });
  page.mountPanel(window.document.querySelector("main"));

  await until("the answer", () => answer);
  assert.deepEqual(errors, ["The session callback must return the answer of POST /v1/page-sessions."]);
  assert.deepEqual(answer.result, { result: "added" });
  assert.match(window.document.querySelector("main > *").shadowRoot.textContent, /(?<!No )agent is connected/);
});
