// The plan is a continuity task. The tab that holds its lease may write it, and any other may take it over.
// These routes are the gateway's: the back end forwards them for the signed-in user.
import { api, Refusal } from "./api.js";
import { attempt, find } from "./dom.js";

const ROUTES = "/pling/continuity";
const PLAN = `${ROUTES}/tasks/plan`;
// A hidden tab's timers may fire only once a minute, and its lease should outlast that.
const LEASE_MS = 150_000;
const RENEW_MS = 30_000;

const field = find("#plan", HTMLTextAreaElement);
const status = find("#plan-status", HTMLElement);
const button = find("#plan-button", HTMLButtonElement);

// Not stored, so a duplicated tab is another owner.
const ownerId = `tab-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
/** @type {{ownerId: string, leaseId: string} | undefined} */
let lease;
let revision = 0;
let heldElsewhere = false;
let lost = false;

export const readPlan = () => ({ text: field.value, heldHere: Boolean(lease) });

/** @type {Promise<unknown>} */
let line = Promise.resolve();

/**
 * Each write names the revision that the last one made, so this tab's calls go one at a time.
 * @param {() => Promise<void>} work
 */
function inTurn(work) {
  const turn = line.then(work).finally(render);
  line = turn.catch(() => {});
  return turn;
}

/** @param {string} summary */
const envelope = (summary) => ({ version: 2, sessionId: "plan", revision, status: "active", summary, messages: [], events: [] });

async function refresh() {
  const { task } = await api("GET", PLAN);
  revision = task?.revision ?? 0;
  if (lease && task?.leaseId === lease.leaseId) return;
  // Only for the label. The gateway's clock decides who may write.
  heldElsewhere = task?.leaseExpiresAt > Date.now();
  lost = heldElsewhere && (lost || Boolean(lease));
  lease = undefined;
  field.value = task?.summary ?? "";
}

async function take() {
  await refresh();
  const { grant } = revision
    ? await api("POST", `${PLAN}/claim`, { ownerId, ttlMs: LEASE_MS, expectedRevision: revision, preempt: true })
    : await api("POST", `${ROUTES}/tasks`, { ownerId, ttlMs: LEASE_MS, envelope: envelope("") });
  lease = { ownerId, leaseId: grant.leaseId };
  revision = grant.revision;
  lost = false;
}

async function release() {
  await api("POST", `${PLAN}/release`, lease);
  lease = undefined;
  await refresh();
}

/**
 * Makes a call as the lease's holder. A refusal means that this tab no longer is.
 * @param {string} method
 * @param {string} path
 * @param {object} body
 */
async function asHolder(method, path, body) {
  try {
    return await api(method, path, { ...lease, ...body });
  } catch (error) {
    if (error instanceof Refusal && error.status === 410) lease = undefined;
    if (error instanceof Refusal) await refresh();
    throw error;
  }
}

/** @param {string} text */
async function write(text) {
  revision = (await asHolder("PUT", PLAN, { expectedRevision: revision, next: envelope(text) })).envelope.revision;
}

/** @param {string} text */
export function savePlan(text) {
  return inTurn(async () => {
    await write(text);
    field.value = text;
  });
}

function render() {
  status.textContent = lease ? "Held by this tab" : lost ? "Taken over by another tab" : heldElsewhere ? "Held by another tab" : "No tab holds it";
  status.classList.toggle("held", Boolean(lease));
  button.textContent = lease ? "Let go" : heldElsewhere ? "Take over" : "Work here";
  button.disabled = false;
  field.readOnly = !lease;
}

/** @param {() => Promise<void>} work Its failure is for the next event or timer to mend. */
const quietly = (work) => void inTurn(work).catch(() => {});

/** @type {EventSource | undefined} */
let events;

// Only a tab in sight listens: a browser allows six connections to a site over HTTP/1.1.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(`${ROUTES}/events`);
  events.addEventListener("ready", () => quietly(refresh));
  events.addEventListener("continuity", ({ data }) => {
    const change = JSON.parse(data);
    if (change.sessionId === "plan" && (!lease || change.leaseId !== lease.leaseId)) quietly(refresh);
  });
}

export function showPlan() {
  button.addEventListener("click", () => attempt(async () => {
    await inTurn(lease ? release : take);
    if (lease) field.focus();
  }));
  let unsaved = false;
  field.addEventListener("input", () => {
    if (unsaved) return;
    unsaved = true;
    void attempt(() => inTurn(async () => {
      unsaved = false;
      if (lease) await write(field.value);
    }));
  });
  setInterval(() => {
    // An EventSource gives up for good after an error's status.
    if (events?.readyState === EventSource.CLOSED) listen();
    quietly(() => (lease ? asHolder("POST", `${PLAN}/renew`, { ttlMs: LEASE_MS }) : refresh()));
  }, RENEW_MS);
  addEventListener("pagehide", () => lease && api("POST", `${PLAN}/release`, lease, { keepalive: true }).catch(() => {}));
  document.addEventListener("visibilitychange", listen);
  listen();
}
