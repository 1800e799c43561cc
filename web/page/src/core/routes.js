// Actions that live on another route, and the one action that leads there.
import { isText } from "./envelope.js";
import { ActionError } from "./errors.js";
import { covers, coversSomeRow, rowPrefix, shown } from "./scope.js";

/** @import { Registry } from "./registry.js" */
/** @import { Action, Route } from "../types/declarations.js" */

const OPEN_ROUTE = "open_route";

/** @type {(route: Route) => string | undefined} Why it cannot be opened now. */
function closed({ available = () => true }) {
  const verdict = available();
  return verdict === true ? undefined : isText(verdict) ? verdict : "That page is not available now.";
}

/** @type {(routes: Map<string, Route>) => Action["run"]} */
export const opener = (routes) => async (input) => {
  const route = /** @type {Route} */ (routes.get(input.route));
  const reason = closed(route);
  if (reason) throw new ActionError(reason, "ACTION_UNAVAILABLE");
  // What a router returns is not for the agent.
  await route.open();
};

/** @type {(registry: Registry, scope: string[]) => Action<any>[]} The actions within a scope that need no row. */
export function plainActions(registry, scope) {
  const actions = [...registry.actions.values()];
  const routes = shown(scope, registry.routes);
  if (routes.length > 0 && !registry.actions.has(OPEN_ROUTE)) {
    const description = routes.map(({ id, label, description }) => `${id}: ${label}${description ? ` (${description})` : ""}`).join("; ");
    actions.push({
      id: OPEN_ROUTE,
      description: "Go to another page of this application",
      effect: "write",
      navigates: true,
      inputSchema: { properties: { route: { type: "string", enum: routes.map(({ id }) => id), description } }, required: ["route"] },
      run: registry.openRoute,
    });
  }
  return actions.filter(({ id }) => covers(scope, id));
}

/** @type {(registry: Registry, scope: string[]) => (Route["actions"][0] & {route: Route})[]} Those within a scope that are not declared now. */
export function actionsElsewhere(registry, scope) {
  const seen = new Set([...registry.actions.keys(), ...[...registry.records.values()].flatMap(({ actions = [] }) => actions.map(({ id }) => id))]);
  return shown(scope, registry.routes)
    .flatMap((route) => route.actions.map((action) => ({ ...action, route })))
    .filter((action) => coversSomeRow(scope, rowPrefix(action)) && !seen.has(action.id) && seen.add(action.id));
}

/** @type {(route: Route, scope: string[]) => string} */
export const wayTo = (route, scope) =>
  `It is on the page “${route.label}”. ${closed(route) ?? (covers(scope, OPEN_ROUTE) ? `Call ${OPEN_ROUTE} with ${JSON.stringify({ route: route.id })} first.` : "Ask the person to go there.")}`;
