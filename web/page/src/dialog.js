import { button, countdown, el, foreign, widget } from "./dom.js";

/** @import { Prompt } from "./types.js" */

// The dialog comes unasked, so a click meant for what was under it must not approve.
const ARMING_MS = 500;

/**
 * Shows a prompt until it is answered or withdrawn. An approval is modal; a hand-off leaves the page usable.
 * @param {Prompt} prompt
 */
export function showDialog(prompt) {
  const { challenge, signal } = prompt;
  const approval = prompt.kind === "approval";
  const danger = approval && prompt.effect === "destructive";
  const hasInput = Object.keys(challenge.args).length > 0;

  const remember = el("input", { type: "checkbox" });
  const deny = button(approval ? "Deny" : "Cancel", "deny", prompt.deny);
  const approve = button(approval ? "Approve" : "Done", danger ? "approve danger" : "approve primary", () => {
    prompt.approve({ remember: remember.checked });
  });
  approve.disabled = true;
  const input = el("pre", { part: "input", tabindex: "0", role: "group", "aria-label": "Exact input" }, foreign(JSON.stringify(challenge.args, null, 2)));
  const description = el("p", { part: "description" }, foreign(challenge.description));
  const hidden = el("p", { class: "warning" }, "This request holds hidden characters. They are highlighted, as \\u codes.");
  const long = el("p", { class: "warning" }, "The input is long. Scroll to read all of it.");
  const timer = el("p", { class: "muted", role: "timer", part: "countdown" });
  const facts = el("dl", {}, el("dt", {}, "Action"), el("dd", {}, foreign(challenge.capability)));
  if (challenge.record !== null) facts.append(el("dt", {}, "Record"), el("dd", {}, foreign(challenge.record)));
  if (!hasInput) facts.append(el("dt", {}, "Input"), el("dd", {}, "none"));

  const dialog = el(
    "dialog",
    { part: `dialog ${prompt.kind}`, tabindex: "-1", "aria-labelledby": "title", "aria-describedby": "what" },
    el("header", {},
      el("h2", { id: "title", part: "title" }, approval ? "Approve this action?" : "Your turn"),
      danger ? el("span", { class: "tag destructive" }, "Destructive") : ""),
    el("div", { id: "what", class: "stack" },
      el("p", { class: "muted" }, "The agent ", el("strong", {}, foreign(challenge.agentId)), approval ? " asks to:" : " needs you to:"),
      description),
    facts,
    hasInput ? input : "",
    hidden,
    long,
    prompt.canRemember ? el("label", {}, remember, "Allow this same call again while this agent is connected") : "",
    el("footer", {}, timer, deny, prompt.canApprove ? approve : ""),
  );
  hidden.hidden = !dialog.querySelector("mark");
  // Escape closes a modal dialog.
  dialog.addEventListener("close", prompt.deny);

  const { element } = widget("postern-dialog", dialog);
  // Whatever is outside the application's own modal dialog is inert, and a hand-off is not modal itself.
  ((!approval && document.querySelector("dialog:modal")) || document.body).append(element);
  if (approval) dialog.showModal();
  else dialog.show();
  long.hidden = input.scrollHeight <= input.clientHeight;
  // Someone who was typing may deny by accident, but never approve, and never cancel a hand-off.
  (approval ? deny : dialog).focus();

  const tick = () => (timer.textContent = `${approval ? "Denied" : "Ends"} in ${countdown(challenge.expiresAt)}`);
  tick();
  const ticking = setInterval(tick, 1000);
  const arming = setTimeout(() => (approve.disabled = false), ARMING_MS);
  signal.addEventListener("abort", () => {
    clearInterval(ticking);
    clearTimeout(arming);
    // Closing gives the focus back to where it was.
    dialog.close();
    element.remove();
  });
}
