// Reads a value again, as a model may have meant it.
import { alsoOf, ambiguous, check, choicesOf, declared, innerOf, isMistyped, itemsOf, partsOf, typesOf } from "./check.js";
import { canonical, isObject } from "./json.js";
import { isNothing, kindOf, nests, other, spelledLike, spellingIn } from "./reading.js";
import { passes, remembered } from "./validator.js";

/** @import { JsonObject } from "../types/declarations.js" */

/**
 * Returns the value itself if it passes. Otherwise it mends what it can in a copy, so that what is left to refuse is what the model must change.
 * `spelling` is how a number was written.
 * @type {(schema: JsonObject, value: any, depth?: number, spelling?: string) => any}
 */
export const repair = remembered((schema, value, depth = 0, spelling = undefined) => {
  if (passes(schema, value)) return value;
  if (!nests(value)) {
    const read = other(value, { depth, spelling });
    // A type must be asked for by name: 3 does not get around {minimum: 5} as "3".
    if (read === undefined || !wants(schema, kindOf(read))) return value;
    if (nests(read)) return repair(schema, read, depth);
    const faults = check(schema, read);
    return faults.length === 0 || (!wants(schema, kindOf(value)) && !isMistyped(faults)) ? read : value;
  }
  let mended = repairItems(schema, value, depth);
  for (const part of alsoOf(schema, mended)) mended = repair(part, mended, depth);
  for (const branches of [schema.anyOf, schema.oneOf]) {
    if (branches && !passes(schema, mended)) mended = choose(schema, branches, mended, depth);
  }
  return mended;
});

/** @type {(value: object, items: [string | number, unknown][]) => object} The same kind of thing, with these items. */
const rebuilt = (value, items) => spelledLike(Array.isArray(value) ? items.map(([, item]) => item) : Object.fromEntries(items), value);

/** @type {(schema: JsonObject, value: object, depth: number) => object} */
function repairItems(schema, value, depth) {
  const kept = itemsOf(value).filter(([key, item]) => {
    const inner = isObject(value) && isNothing(item) && !schema.required?.includes(key) && declared(schema, key);
    return !inner || passes(inner, item);
  });
  const mended = rebuilt(value, kept.map(([key, item]) => {
    const inner = innerOf(schema, key);
    return [key, inner ? repair(inner, item, depth + 1, spellingIn(value, key)) : item];
  }));
  // What is the same value again is not read again by the next branch.
  if (kept.length === itemsOf(value).length && kept.every(([key, item]) => Reflect.get(mended, key) === item)) return value;
  if (ambiguous.has(value)) ambiguous.add(mended);
  return mended;
}

/** @type {(schema: JsonObject, branches: JsonObject[], value: object, depth: number) => object} Reads it by each branch of an anyOf or a oneOf. */
function choose(schema, branches, value, depth) {
  let [closest, fewest] = [value, Infinity];
  let passing;
  for (const branch of branches) {
    const read = repair(branch, value, depth);
    const faults = check(branch, read);
    const fits = passes(schema, read);
    if ((faults.length > 0 && faults.every((fault) => fault.ambiguous)) || (fits && passing && canonical(read) !== canonical(passing))) {
      const asSent = rebuilt(value, itemsOf(value));
      ambiguous.add(asSent);
      return asSent;
    }
    if (fits) passing = read;
    else if (!isMistyped(faults) && faults.length < fewest) [closest, fewest] = [read, faults.length];
  }
  return passing ?? closest;
}

/** @type {(schema: JsonObject, kind: string) => boolean} Whether a schema names a kind of value, by its type or by an example of it. */
function wants(schema, kind) {
  const types = typesOf(schema);
  if (types) return types.includes(kind) || (kind === "number" && types.includes("integer"));
  return Boolean(kind === "object" ? schema.properties : kind === "array" && (schema.items ?? schema.prefixItems)) ||
    (choicesOf(schema) ?? []).some((choice) => kindOf(choice) === kind) ||
    partsOf(schema).some((part) => wants(part, kind));
}
