import assert from "node:assert/strict";
import { test } from "node:test";
import { covers, intersect } from "../src/core/scope.js";
import { codeOf, startHost } from "./host.js";
import { generator } from "./random.js";

test("the contract's table", () => {
  for (const [entry, yes, no] of [
    ["add_task", ["add_task", "add_task:x", "add_task@x"], ["add_task_more", "*"]],
    ["delete@", ["delete@", "delete@t_1"], ["delete"]],
    ["approve@order:", ["approve@order:1"], ["approve@order"]],
    ["delete@t_1", ["delete@t_1", "delete@t_1:x"], ["delete@", "delete@t_10"]],
    ["*", ["*", "anything"], []],
  ]) {
    for (const id of [...yes, ...no]) assert.equal(covers([entry], id), yes.includes(id), `${entry} and ${id}`);
  }
});

test("an intersection covers exactly what both scopes cover", () => {
  const { below, one } = generator(1);
  const id = () => Array.from({ length: 1 + below(4) }, () => one(["a", "a", "b", "@", ":"])).join("");
  const scope = () => Array.from({ length: below(5) }, () => (below(12) ? id() : "*"));
  let covered = 0;
  for (let round = 0; round < 20_000; round++) {
    const [a, b, probe] = [scope(), scope(), id()];
    const both = covers(a, probe) && covers(b, probe);
    assert.equal(covers(intersect(a, b), probe), both, JSON.stringify({ a, b, probe }));
    covered += both;
  }
  assert.ok(covered > 500);
});

test("folded or not, exactly the actions in both scopes are described and can run", async () => {
  const { some } = generator(2);
  const ROWS = ["1", "10", "1:x", "2", "a@b"];
  const PREFIXES = { del: "del@", "ok@order": "ok@order:" };
  const ENTRIES = ["*", "add", "del", "del@", "ok", "ok@", "ok@order", "ok@order:", ...Object.values(PREFIXES).flatMap((p) => ROWS.map((id) => p + id))];
  let folded = 0;
  for (let round = 0; round < 300; round++) {
    const [expose, scope, plain, rows] = [some(ENTRIES, 3), some(ENTRIES, 4), some(["add", "del", "delete"], 2), some(ROWS, 1 + (round % 2))];
    const why = JSON.stringify({ expose, scope, plain, rows });
    const allowed = (id) => covers(expose, id) && covers(scope, id);
    const { registry, invoke, describe } = startHost({ expose }, scope);
    const ran = [];
    const action = (id) => ({ id, description: id, effect: "write", run: (_, { record }) => void ran.push(record ? PREFIXES[id] + record.id : id) });
    for (const id of plain) registry.addAction(action(id));
    registry.addRecords({ id: "rows", label: "Rows", fields: [], list: () => rows.map((id) => ({ id })), actions: Object.keys(PREFIXES).map(action) });
    const all = [...plain, ...Object.values(PREFIXES).flatMap((prefix) => rows.map((id) => prefix + id))];

    const { capabilities } = (await describe()).result;
    assert.equal(new Set(capabilities.map(({ id }) => id)).size, capabilities.length, why);
    for (const { id, record } of capabilities) {
      const before = ran.length;
      for (const input of record ? rows.map((row) => ({ record: row })) : [undefined]) await invoke(id, input);
      assert.equal(ran.length - before, record?.total ?? 1, why);
      if (record) assert.ok(record.total >= 2 && ++folded, why);
    }
    assert.deepEqual(ran.splice(0).sort(), all.filter(allowed).sort(), why);

    for (const id of all) assert.equal(codeOf(await invoke(id)) === undefined, allowed(id), `${id} in ${why}`);
    for (const id of ["del", "del@", "ok", "ok@order", "ok@order:"]) for (const record of ROWS) await invoke(id, { record });
    assert.ok(ran.every(allowed), why);
  }
  assert.ok(folded > 50);
});
