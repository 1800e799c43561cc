// Forwards a browser's delegation and continuity requests to the gateway, as Backend.Forward does in Go.
// It needs Node 20 and no package. Mount it before any middleware that reads the body.
import { pipeline } from "node:stream/promises";

const ROUTE = /^\/(delegation\/[a-z]+|pling\/continuity\/([a-z]+|tasks\/[^/]+(\/[a-z]+)?))$/;
/** @type {(entry: string, id: string) => boolean} */
const covers = (entry, id) => entry === "*" || (id.startsWith(entry) && (/[@:]$/.test(entry) || /^($|[@:])/.test(id.slice(entry.length))));

/**
 * @param {object} options
 * @param {string} options.gateway The gateway's address
 * @param {string} options.tenant
 * @param {string} options.key A key of the tenant with the role "backend"
 * @param {string[]} options.maxScope The most that a browser may delegate
 * @param {(request: import("node:http").IncomingMessage) => string | undefined | Promise<string | undefined>} options.userOf The signed-in user's id, or nothing
 * @param {string[]} [options.origins] Origins that may call besides the application's own
 * @returns {import("node:http").RequestListener}
 */
export function forwarder({ gateway, tenant, key, maxScope, userOf, origins = [] }) {
  async function forward(request, response, refuse) {
    // Parsing resolves "..", so the path that is checked is the path that is sent.
    const path = new URL(request.url, "http://localhost").pathname;
    if (!ROUTE.test(path)) return refuse(404, "DELEGATION_NOT_FOUND", "NOT_FOUND", "There is no such route.");

    const { origin, host, authorization, "sec-fetch-site": site } = request.headers;
    const ours = site ? ["same-origin", "none"].includes(site) : !origin || origin.replace(/^https?:\/\//, "") === host;
    if (!ours && !origins.includes(origin)) return refuse(403, "ORIGIN_NOT_ALLOWED", "ORIGIN_NOT_ALLOWED", "The request comes from another site.");

    const chunks = [];
    let size = 0;
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      if ((size += chunk.length) <= 256 * 1024) chunks.push(chunk);
      else return refuse(path.startsWith("/delegation/") ? 400 : 422, "DELEGATION_INVALID_REQUEST", "INVALID_STATE", "The body is too large.");
    }
    let body = size > 0 ? Buffer.concat(chunks) : undefined;

    const user = await userOf(request);
    if (user && path === "/delegation/issue") {
      const issue = await new Response(body).json().catch(() => null);
      if (!Array.isArray(issue?.scope)) return refuse(400, "DELEGATION_INVALID_REQUEST", "", "The body must be JSON, with a scope.");
      const allowed = (id) => typeof id === "string" && maxScope.some((entry) => covers(entry, id.trim()));
      if (!issue.scope.every(allowed)) return refuse(403, "SCOPE_NOT_ALLOWED", "", "A browser may not delegate that scope.");
      // Only what was checked goes on.
      body = JSON.stringify({ agentId: issue.agentId, scope: issue.scope, ttlMs: issue.ttlMs });
    }

    const headers = user ? { "postern-key": key, "postern-tenant": tenant, "postern-user": encodeURIComponent(user) } : {};
    for (const name of ["content-type", "traceparent"]) if (request.headers[name]) headers[name] = request.headers[name];
    if (authorization?.includes(" plg_")) headers.authorization = authorization;
    const left = new AbortController();
    response.on("close", () => left.abort());
    const answer = await fetch(gateway + path, { method: request.method, headers, body, redirect: "error", signal: left.signal });
    for (const name of ["content-type", "cache-control", "x-content-type-options", "retry-after", "x-accel-buffering"]) {
      if (answer.headers.has(name)) response.setHeader(name, answer.headers.get(name));
    }
    await pipeline(answer.body ?? [], response.writeHead(answer.status));
  }

  return (request, response) => {
    const refuse = (status, delegationCode, code, message) => {
      if (request.url.startsWith("/delegation/")) code = delegationCode;
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ ok: false, error: { code, message } }));
    };
    forward(request, response, refuse).catch((error) => {
      if (response.headersSent || response.destroyed) return response.destroy();
      console.error(error);
      refuse(502, "DELEGATION_INTERNAL_ERROR", "STORE_UNAVAILABLE", "The gateway did not answer. The call may have taken effect.");
    });
  };
}
