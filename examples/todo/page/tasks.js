// The list. The person's clicks and the agent's calls go through the same functions.
import { api } from "./api.js";
import { attempt, find, onSubmit } from "./dom.js";

/** @typedef {{id: string, title: string, done: boolean}} Task */

/** @type {Task[]} */
export let tasks = [];

const list = find("#tasks", HTMLElement);
const otherTabs = new BroadcastChannel("todo-tasks");

export async function showTasks() {
  onSubmit("#add", async (input) => {
    await addTask(input.value);
    input.value = "";
  });
  otherTabs.addEventListener("message", () => attempt(load));
  await load();
}

/**
 * @param {string} title
 * @returns {Promise<Task>}
 */
export async function addTask(title) {
  const task = await api("POST", "/api/tasks", { title });
  changed([...tasks.filter(({ id }) => id !== task.id), task]);
  return task;
}

/**
 * @param {string} id
 * @param {boolean} done
 */
export async function setDone(id, done) {
  await api("PATCH", `/api/tasks/${id}`, { done });
  changed(tasks.map((task) => (task.id === id ? { ...task, done } : task)));
}

/**
 * @param {string} id
 * @param {{receipt: string, sessionId: string, requestId: string}} [approval] An agent's delete needs one.
 */
export async function deleteTask(id, approval) {
  await api("DELETE", approval ? `/api/agent/tasks/${id}` : `/api/tasks/${id}`, approval);
  changed(tasks.filter((task) => task.id !== id));
}

async function load() {
  tasks = await api("GET", "/api/tasks");
  render();
}

/** @param {Task[]} next */
function changed(next) {
  tasks = next;
  render();
  otherTabs.postMessage("changed");
}

/** @type {Map<string, HTMLElement>} Rows are kept, so that the keyboard's focus is too. */
const rows = new Map();

function render() {
  const ids = new Set(tasks.map(({ id }) => id));
  for (const [id, row] of rows) if (!ids.has(id) && rows.delete(id)) row.remove();
  for (const task of tasks) find("input", HTMLInputElement, rows.get(task.id) ?? addRow(task)).checked = task.done;
  find("#left", HTMLElement).textContent = `${tasks.filter(({ done }) => !done).length} to do`;
  find("#empty", HTMLElement).hidden = tasks.length > 0;
}

/** @param {Task} task */
function addRow({ id, title }) {
  const row = find("li", HTMLElement, document.importNode(find("#task", HTMLTemplateElement).content, true));
  row.dataset.id = find(".id", HTMLElement, row).textContent = id;
  find(".title", HTMLElement, row).textContent = title;
  const box = find("input", HTMLInputElement, row);
  box.addEventListener("change", () => attempt(() => setDone(id, box.checked).finally(render)));
  const remove = find("button", HTMLElement, row);
  remove.setAttribute("aria-label", `Delete ${title}`);
  remove.addEventListener("click", () => attempt(() => deleteTask(id)));
  rows.set(id, row);
  return list.appendChild(row);
}
