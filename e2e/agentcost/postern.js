// The routes through Postern's /mcp/tools. All but `tools` use only what /mcp has too.
import assert from "node:assert/strict";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { matches } from "./tasks.js";

/** @import { Side } from "./main.js" */
/** @import { Call } from "./meter.js" */
/** @import { Query, Route, Row } from "./tasks.js" */

/**
 * What an invoke gave, after the person has decided if need be.
 * @param {Call} call
 * @param {string} text
 */
async function resultOf(call, text) {
  const requestId = /^requestId: (.+)$/m.exec(text)?.[1];
  if (requestId) text = await call("pling_surface_approval_status", { requestId, waitMs: 45000 });
  return JSON.parse(text).response.result.result;
}

/** @typedef {(capability: string, input: Record<string, unknown>) => Promise<any>} Invoke */

/**
 * Does everything through the page's actions, its own search among them.
 * @param {Invoke} invoke
 * @returns {Route}
 */
function byActions(invoke) {
  return {
    find: async (query) => (await invoke("find_tasks", { text: query.title ?? query.word, done: query.done })).tasks.filter(matches(query)),
    countLeft: async () => (await invoke("find_tasks", { done: false, limit: 0 })).total,
    add: (title) => invoke("add_task", { title }),
    setDone: async (rows, done) => {
      for (const { id } of rows) await invoke("set_done", { record: id, done });
    },
    remove: ({ id }) => invoke("delete", { record: id }),
  };
}

/**
 * Reads the list from the description's records, a window at a time.
 * @param {Call} call
 */
function byDescribing(call) {
  /** @type {{id: string}[] | undefined} */
  let capabilities;
  let requests = 0;

  /** @param {Record<string, unknown>} window */
  async function describe(window) {
    const description = JSON.parse(await call("pling_surface_describe", capabilities ? { ...window, capabilities: "changed" } : window));
    capabilities ??= description.capabilities;
    return description.context;
  }

  /** @type {Invoke} */
  async function invoke(capability, input) {
    if (!capabilities) await describe({ limit: 0 });
    assert(capabilities?.some(({ id }) => id === capability), `No description offered ${capability}.`);
    return resultOf(call, await call("pling_surface_invoke", { capability, input, requestId: `r${++requests}` }));
  }

  /** @param {Query} query */
  async function find(query) {
    /** @type {Row[]} */
    const found = [];
    for (let offset; ;) {
      const { records, recordWindow } = await describe({ offset, limit: 100 });
      found.push(...records.map((/** @type {any} */ { id, fields }) => ({ id, ...fields })).filter(matches(query)));
      offset = recordWindow?.next;
      if (!offset || (query.title && found.length > 0)) return found;
    }
  }

  return { find, invoke };
}

/** @type {Side} */
export const postern = {
  name: "Postern",
  routes: {
    whole(call) {
      const { find, invoke } = byDescribing(call);
      return { ...byActions(invoke), find, countLeft: async () => (await find({ done: false })).length };
    },
    search: (call) => byActions(byDescribing(call).invoke),
    tools: (call) => byActions(async (tool, input) => resultOf(call, await call(tool, input))),
  },
  async connect(page, gateway) {
    await page.getByRole("button", { name: "Connect an agent" }).click();
    const code = await page.locator("[part~=code]:not(:empty)").textContent();
    const response = await fetch(`${gateway}/v1/agent-sessions`, {
      method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ code, agentId: "agent-cost" }),
    });
    const session = await response.json();
    assert(response.ok, `Pairing failed: ${session.error?.message}`);
    // The person approves whatever is asked. Where nothing is, the wait ends with the page.
    page.getByRole("button", { name: "Approve", exact: true }).click({ timeout: 0 }).catch(() => {});
    return new StreamableHTTPClientTransport(new URL(`${session.mcpUrl}/tools`), { requestInit: { headers: { Authorization: `Bearer ${session.token}` } } });
  },
};
