// The library's own readers, on made-up input. Each test runs from a fixed seed.
// With FUZZTIME, such as 90s or 5m, they share that time and take new seeds. FUZZSEED repeats the one that a failure names.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { decodeFile } from "../src/core/dataurl.js";
import { canonical, encode } from "../src/core/json.js";
import { other } from "../src/core/reading.js";
import { readInput } from "../src/core/schema.js";
import { startHost } from "./host.js";
import { generator } from "./random.js";

const { FUZZTIME = "0s", FUZZSEED } = process.env;
const [, amount, unit] = /^(\d+)([smh])$/.exec(FUZZTIME) ?? assert.fail("FUZZTIME must look like 90s or 5m");
const ROUNDS = 200;

const PIECES = ["", "a", "id", "v", "total", "1", "-0", "1.10", "1e3", "9007199254740993", "true", "null", "__proto__", "é", "\ud83d", "\\", '"', ":", "[", "}", " "];
const KEYS = ["v", "v", "id", "total", "tags", "gt", "lte", "ne", "in", "__proto__", "constructor", ""];

function valueOf(random, depth = 0) {
  const { below, one } = random;
  const several = (make) => Array.from({ length: below(4) }, make);
  return one([
    () => one([null, true, false, 0, 1, 2, -2.5, 1e21]),
    () => one(PIECES),
    () => several(() => one(PIECES)).join(""),
    () => JSON.stringify(valueOf(random, depth + 1)),
    () => several(() => valueOf(random, depth + 1)),
    () => Object.fromEntries(several(() => [one(KEYS), valueOf(random, depth + 1)])),
  ].slice(0, depth < 3 ? 6 : 3))();
}

/** The value with some of its parts replaced, or sent as text. */
function changed(random, value) {
  if (random.below(6) === 0) return random.below(2) ? valueOf(random) : JSON.stringify(value);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, changed(random, item)]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

const casesOf = (name) => JSON.parse(readFileSync(new URL(`../fixtures/${name}`, import.meta.url), "utf8"));
const inputs = casesOf("input.json");

/** Each returns whether its input was taken, so that a test which only ever sees refusals fails. */
const properties = {
  async "a data: URL holds the bytes that fetch finds in it"({ below, one }) {
    const head = one(["data:", "DATA:"]) + one(["", "text/csv", "Image/PNG;name=a%20b"]) + one(["", ";base64", ";BASE64"]);
    const url = `${head},${Array.from({ length: below(6) }, () => one(["aGk", "a", "=", "%", "%4", "%41", "%3D", "%0A", "%ff", ",", "+/", "é"])).join("")}`;
    const expected = await fetch(url).then(async (response) => new Uint8Array(await response.arrayBuffer()), () => undefined);
    assert.deepEqual(decodeFile(url)?.bytes, expected, url);
    return expected !== undefined;
  },

  "a text is read as another value only if it spells that value, with no key twice and no digit lost"(random) {
    const value = valueOf(random), text = JSON.stringify(value), read = other(text);
    if (read !== undefined) assert.equal(canonical(read), canonical(value), text);
    assert.equal(other(`{"a":${text},"\\u0061":1}`), undefined, text);
    assert.equal(other(`[${text},9007199254740993]`), undefined, text);
    assert.doesNotMatch(encode(value).replaceAll("\\\\", ""), /\\ud[89a-f]/, text);
    return read !== undefined;
  },

  "input is refused briefly, or its repair passes as it is and leaves the original alone"(random) {
    const example = random.one(inputs), sent = changed(random, example.sent), text = JSON.stringify(sent);
    let args;
    try {
      ({ args } = readInput(example.schema, sent, []));
    } catch (error) {
      assert.ok(error.code === "INVALID_PARAMS" && error.message.length <= 2000, `${example.name}: ${text}: ${error.stack}`);
      return false;
    }
    assert.equal(JSON.stringify(sent), text, example.name);
    assert.equal(canonical(readInput(example.schema, args, []).args), canonical(args), `${example.name}: ${text}`);
    return true;
  },

  async "a find is refused, or its pages hold each match once and no undeclared field"(random) {
    const { registry, send, errors } = startHost();
    const rows = Array.from({ length: 4 }, (_, i) => ({ id: String(i + 8), total: valueOf(random), tags: valueOf(random), hidden: "secret" }));
    registry.addRecords({ id: "rows", label: "Rows", fields: ["total", "tags"], list: () => rows });
    const find = async (asked) => (await send({ method: "describe" }, { asked: { find: asked } })).response.result.found;
    const request = changed(random, { query: "", where: { [random.one(["id", "total", "hidden"])]: { ne: valueOf(random) } }, sort: "-tags" }) || {};
    const whole = await find(request), why = JSON.stringify({ request, rows });
    assert.deepEqual(errors, [], why);
    assert.doesNotMatch(JSON.stringify(whole), /secret/, why);
    if (whole.error || typeof request !== "object") return false;
    const paged = [];
    for (let cursor = ""; cursor !== undefined && paged.length <= rows.length; ) {
      const page = await find({ ...request, cursor, limit: 1 });
      paged.push(...page.records);
      cursor = page.nextCursor;
    }
    assert.deepEqual(paged, whole.records, why);
    assert.equal(paged.length, whole.total, why);
    return true;
  },
};

const share = (amount * { s: 1e3, m: 60e3, h: 3600e3 }[unit]) / Object.keys(properties).length;

for (const [name, holds] of Object.entries(properties)) {
  test(name, async (t) => {
    const until = Date.now() + share;
    let rounds = 0, taken = 0;
    do {
      const seed = Number(FUZZSEED ?? (share ? 1 + Math.floor(Math.random() * 2147483646) : 1)), random = generator(seed);
      try {
        for (let round = 0; round < ROUNDS; round++, rounds++) taken += await holds(random);
      } catch (cause) {
        throw new Error(`FUZZSEED=${seed} fails: ${cause.message}`, { cause });
      }
    } while (Date.now() < until);
    t.diagnostic(`${taken} of ${rounds} inputs were taken`);
    assert.ok(taken > rounds / 10);
  });
}
