import { Refusal } from "./api.js";

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [parent]
 * @returns {T}
 */
export function find(selector, type, parent = document) {
  const element = parent.querySelector(selector);
  if (element instanceof type) return element;
  throw new TypeError(`${selector} is not a ${type.name}.`);
}

export const problem = find("#problem", HTMLElement);

/**
 * Does something for the person, and shows why if it fails.
 * @param {() => unknown} work
 */
export async function attempt(work) {
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) location.reload();
    problem.textContent = error instanceof Refusal ? error.message : "The server is out of reach. Try again in a moment.";
  }
}

/**
 * @param {string} selector
 * @param {(input: HTMLInputElement) => Promise<unknown>} work
 */
export function onSubmit(selector, work) {
  const form = find(selector, HTMLFormElement);
  const button = find("button", HTMLButtonElement, form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    await attempt(() => work(find("input", HTMLInputElement, form)));
    button.disabled = false;
  });
}
