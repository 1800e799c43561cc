// The page's calls to its own back end.

/** A refusal, in words that are fit to show. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, options) {
  const response = await fetch(path, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), ...options });
  const answer = await response.json();
  // The forwarded routes say {error: {message}}, and our own say {error}.
  if (!response.ok) throw new Refusal(response.status, answer.error.message ?? answer.error);
  return answer;
}
