import { api } from "./api.js";
import { attempt, find, onSubmit } from "./dom.js";
import { showPlan } from "./plan.js";
import { showTasks } from "./tasks.js";

// Tabs share the cookie, so each must hear when another changes who is signed in.
const otherTabs = new BroadcastChannel("todo-sign-in");
otherTabs.addEventListener("message", () => location.reload());

function startOver() {
  otherTabs.postMessage("changed");
  location.reload();
}

function showSignIn() {
  onSubmit("#sign-in", (input) => api("POST", "/api/sign-in", { name: input.value }).then(startOver));
  find("#welcome", HTMLElement).hidden = false;
  find("#name", HTMLElement).focus();
}

/** @param {string} user */
async function showApp(user) {
  /** @type {import("@postern/page").Page | undefined} */
  let page;
  find("#user", HTMLElement).textContent = user;
  find("#sign-out", HTMLElement).addEventListener("click", () => attempt(async () => {
    await page?.signOut();
    await api("POST", "/api/sign-out");
    startOver();
  }));
  await showTasks();
  showPlan();
  find("#account", HTMLElement).hidden = find("#app", HTMLElement).hidden = false;

  // Loaded last, so that the list works even when the gateway, which serves the library, is down.
  const panel = find("#agent", HTMLElement);
  const agents = await import("./agents.js").catch(console.error);
  if (agents) page = agents.openToAgents(user, panel);
  else panel.textContent = "The gateway is out of reach, so no agent can connect. Reload the page to try again.";
}

await attempt(async () => {
  const { user } = await api("GET", "/api/me");
  await (user ? showApp(user) : showSignIn());
});
