// All that an agent can see and do in this page.
import { ActionError, Page } from "@postern/page";
import { api, Refusal } from "./api.js";
import { readPlan, savePlan } from "./plan.js";
import { addTask, deleteTask, setDone, tasks } from "./tasks.js";

/**
 * Lets the agent read why the back end said no. The text of any other error stays in the page.
 * @param {unknown} error
 * @returns {never}
 */
function explain(error) {
  throw error instanceof Refusal ? new ActionError(error.message) : error;
}

/**
 * @param {string} userId
 * @param {Element} panel
 */
export function openToAgents(userId, panel) {
  const page = new Page({
    app: "Todo",
    userId,
    session: () => fetch("/api/agent/page-sessions", { method: "POST" }),
    witness: (binding, { signal }) => api("POST", "/api/agent/approvals", binding, { signal }),
  });

  page.action({
    id: "add_task",
    description: "Add a task",
    effect: "write",
    inputSchema: { properties: { title: { type: "string", minLength: 1, maxLength: 200 } }, required: ["title"] },
    run: ({ title }) => addTask(title).catch(explain),
  });

  // A describe can only page through records, so without this an agent reads the whole list to find one task.
  page.action({
    id: "find_tasks",
    description: "Search and count tasks",
    effect: "read",
    inputSchema: { properties: { text: { type: "string" }, done: { type: "boolean" }, limit: { type: "integer", minimum: 0 } } },
    run: ({ text = "", done, limit }) => {
      const found = tasks.filter((task) => task.title.toLowerCase().includes(text.trim().toLowerCase()) && task.done === (done ?? task.done));
      return { total: found.length, tasks: found.slice(0, limit) };
    },
  });

  page.records({
    id: "tasks",
    label: "Your tasks",
    list: () => tasks,
    fields: ["title", "done"],
    labelField: "title",
    actions: [
      {
        id: "set_done",
        label: "Mark a task as done, or not",
        description: "Mark {record} as done, or not",
        effect: "write",
        inputSchema: { properties: { done: { type: "boolean" } }, required: ["done"] },
        run: ({ done }, { record }) => setDone(record.id, done).catch(explain),
      },
      {
        id: "delete",
        label: "Delete a task",
        description: "Delete {record}",
        effect: "destructive",
        run: (_, { record, receipt, agent, requestId }) => deleteTask(record.id, { receipt, sessionId: agent.sessionId, requestId }).catch(explain),
      },
    ],
  });

  page.state({ id: "plan", label: "Your plan", read: readPlan });
  page.action({
    id: "save_plan",
    description: "Rewrite the plan",
    effect: "write",
    inputSchema: { properties: { text: { type: "string", maxLength: 2000 } }, required: ["text"] },
    available: () => readPlan().heldHere || "This tab does not hold the plan. The person can take it in the page.",
    run: ({ text }) => savePlan(text).catch(explain),
  });

  page.mountPanel(panel);
  return page;
}
