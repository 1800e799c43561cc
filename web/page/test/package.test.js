import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

function node(cwd, ...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout.trim();
}

test("the committed types are current", () => void node(root, "scripts/types.js", "--check"));

test("the packed library imports without a DOM, and its types hold a program to the API", (t) => {
  const project = mkdtempSync(join(tmpdir(), "postern-page-"));
  t.after(() => rmSync(project, { recursive: true }));
  const installed = join(project, "node_modules/@postern/page");
  mkdirSync(installed, { recursive: true });
  const tarball = execFileSync("npm", ["pack", "--silent", "--pack-destination", project], { cwd: root, encoding: "utf8" }).trim();
  execFileSync("tar", ["-xzf", join(project, tarball), "-C", installed, "--strip-components=1"]);

  const names = node(project, "--input-type=module", "-e", 'console.log(Object.keys(await import("@postern/page")).join())');
  assert.equal(names, "ActionError,Page,revealText");

  writeFileSync(join(project, "app.mts"), `
    import { Page, type View } from "@postern/page";
    const page = new Page({ app: "todo", userId: "ann", session: () => fetch("/session") });
    const view: View = page.view;
    page.records({
      id: "tasks", label: "Tasks", fields: ["text"], list: () => [{ id: 1, text: "milk" }],
      actions: [{ id: "shout", description: "Shout", effect: "read", run: (_, { record }) => {
        // @ts-expect-error A row has the type of the list's items.
        record.missing;
        return record.text.toUpperCase();
      } }],
    });
    // @ts-expect-error There is no such effect.
    page.action({ id: "a", description: "A", effect: "harmless", run() {} });`);
  node(project, join(root, "../../node_modules/typescript/bin/tsc"), "--strict", "--noEmit", "--skipDefaultLibCheck", "--target", "es2022", "--module", "nodenext", "app.mts");
});
