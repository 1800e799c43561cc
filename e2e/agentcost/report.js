// Turns runs into Markdown tables.
import { SIZES, TASKS } from "./tasks.js";

/** @import { Run, Side } from "./main.js" */

/** @type {<T>(list: T[], of: (each: T) => number) => number} */
const sum = (list, of) => list.reduce((total, each) => total + of(each), 0);
/** @type {(run: Run) => number} */
const tokens = (run) => run.sent + run.read;
/** @type {(n: number) => string} */
const figure = (n) => n.toLocaleString("en-US");
/** @type {(ours: number, theirs: number) => string} */
const ratio = (ours, theirs) => (ours > theirs ? `**${(ours / theirs).toFixed(2)}**` : (ours / theirs).toFixed(2));
/** @type {(head: string[], rows: string[][]) => string} */
const table = (head, rows) => [head, head.map((_, i) => (i ? "--:" : "---")), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

/** @type {(runs: Run[], cost?: (run: Run) => number) => Run[]} For each task that has a run, the cheapest. */
const cheapest = (runs, cost = tokens) => TASKS.flatMap((task) => runs.filter((run) => run.task === task).sort((a, b) => cost(a) - cost(b)).slice(0, 1));
/** @type {(runs: Run[], cost?: (run: Run) => number) => number} */
const total = (runs, cost = tokens) => sum(cheapest(runs, cost), cost);

/** @type {(run: Run, tools: string[]) => number} */
const defining = ({ definitions }, tools) => definitions.instructions + sum(tools, (name) => definitions.tools[name]);
/** @type {(run: Run) => string[]} */
const offered = ({ definitions, side }) => Object.keys(definitions.tools).filter((name) => !side.unused?.includes(name));

/**
 * The least that the tasks cost if the host lists only some tools. A tool may save less than its definition costs, so every set is tried.
 * @param {Run[]} runs
 * @param {number} times How often the definitions are paid for.
 */
function withFewestTools(runs, times) {
  const used = [...new Set(runs.flatMap(({ calls }) => calls))];
  const sets = used.reduce((sets, tool) => sets.flatMap((set) => [set, [...set, tool]]), /** @type {string[][]} */ ([[]]));
  return Math.min(...sets.map((set) => {
    const possible = cheapest(runs.filter(({ calls }) => calls.every((tool) => set.includes(tool))));
    return possible.length < TASKS.length ? Infinity : sum(possible, tokens) + times * defining(runs[0], set);
  }));
}

/** @type {Record<string, (runs: Run[]) => number>} Each takes one side's runs at one size. */
const TOTALS = {
  "Calls": (runs) => sum(cheapest(runs), ({ calls }) => calls.length),
  "Tokens of arguments": (runs) => sum(cheapest(runs), ({ sent }) => sent),
  "Tokens of results": (runs) => sum(cheapest(runs), ({ read }) => read),
  "Both: tokens without definitions": (runs) => total(runs),
  "With all definitions, for each task": (runs) => total(runs) + TASKS.length * defining(runs[0], offered(runs[0])),
  "With all definitions, once": (runs) => total(runs) + defining(runs[0], offered(runs[0])),
  "With only the tools needed, for each task": (runs) => withFewestTools(runs, TASKS.length),
  "Without definitions, `structuredContent` counted too": (runs) => total(runs, (run) => tokens(run) + run.structured),
  "Without definitions, Postern's three fixed tools alone": (runs) => total(runs.filter(({ route }) => route !== "tools")),
  "Without definitions, Postern's page having no search": (runs) => total(runs.filter(({ side, route }) => side.name !== "Postern" || route === "whole")),
  "Without definitions, both by the route `whole`": (runs) => total(runs.filter(({ route }) => route === "whole")),
};

/**
 * @param {Run[]} runs
 * @param {[Side, Side]} sides
 */
export function report(runs, sides) {
  const names = sides.map(({ name }) => name);
  /** @type {(size: number) => Run[][]} */
  const bySide = (size) => sides.map((side) => runs.filter((run) => run.side === side && run.size === size));

  const totals = table(["Ten tasks", ...SIZES.flatMap((size) => [`${size} rows: ${names[0]}`, names[1], "Ratio"])],
    Object.entries(TOTALS).map(([name, of]) => [name, ...SIZES.flatMap((size) => {
      const [ours, theirs] = bySide(size).map((each) => of(each));
      return [figure(ours), figure(theirs), ratio(ours, theirs)];
    })]));

  const tasks = SIZES.map((size) => {
    const [ours, theirs] = bySide(size).map((each) => cheapest(each));
    return table([`${size} rows`, ...names.flatMap((name) => [`${name}: route`, "Calls", "Tokens"]), "Ratio"], TASKS.map(({ name }, i) => [
      name,
      ...[ours[i], theirs[i]].flatMap((run) => [run.route, figure(run.calls.length), figure(tokens(run))]),
      ratio(tokens(ours[i]), tokens(theirs[i])),
    ]));
  });

  const definitions = table(["Definitions", "Tools", "Tokens"],
    bySide(SIZES[0]).map(([run]) => [run.side.name, figure(offered(run).length), figure(defining(run, offered(run)))]));
  return [totals, definitions, ...tasks].join("\n\n");
}
