/**
 * Whether one scope entry covers an id.
 * @param {string} entry
 * @param {string} id
 */
function entryCovers(entry, id) {
  if (entry === "*" || entry === id) return true;
  if (entry === "" || !id.startsWith(entry)) return false;
  return endsInSeparator(entry) || id[entry.length] === ":" || id[entry.length] === "@";
}

/** @param {string} id */
export function endsInSeparator(id) {
  return id.endsWith("@") || id.endsWith(":");
}

/**
 * Whether any entry of the scope covers an id.
 * @param {readonly string[]} scope
 * @param {string} id
 */
export function covers(scope, id) {
  return scope.some((entry) => entryCovers(entry, id));
}

/**
 * The scope that covers exactly what both cover.
 * @param {readonly string[]} a
 * @param {readonly string[]} b
 */
export function intersect(a, b) {
  return [...new Set([...a.filter((entry) => covers(b, entry)), ...b.filter((entry) => covers(a, entry))])];
}
