import { readdirSync, readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { join } from "node:path";

const SHOWN = 30;

function nameOf({ callFrame: { functionName, url, lineNumber } }: Profiler.ProfileNode): string {
  return `${functionName || "(anonymous)"} ${url && `${url.replace(/.*\/(dist|node_modules)\//, "")}:${lineNumber + 1}`}`;
}

/** By a function's file. A call into native code may be counted to its caller, so SQLite includes the code around it. */
const OWNERS: readonly [name: string, file: RegExp][] = [
  ["SQLite", /better-sqlite3|\/store\/sqlite\//],
  ["zlib", /^node:zlib/],
  ["Node", /^(node|wasm):/],
  ["libraries", /\/node_modules\//],
  ["the benchmark", /\/bench\/dist\//],
  ["Perdure", /./],
];

/** Shares of the time in which the thread was not idle. Native code belongs to whoever called it. */
function byOwner(nodes: readonly Profiler.ProfileNode[]): string {
  const [owners, hits] = [new Map<number, string>(), new Map<string, number>()];
  for (const { id, callFrame, children = [], hitCount = 0 } of nodes) {
    const owner = OWNERS.find(([, file]) => file.test(callFrame.url))?.[0] ?? owners.get(id) ?? "V8";
    for (const child of children) owners.set(child, owner);
    if (callFrame.functionName !== "(idle)") hits.set(owner, (hits.get(owner) ?? 0) + hitCount);
  }
  const busy = [...hits.values()].reduce((sum, count) => sum + count, 0);
  const shares = [...hits].sort((a, b) => b[1] - a[1]);
  return shares.map(([owner, count]) => `${owner} ${Math.round((100 * count) / busy)}%`).join(", ");
}

function summary({ nodes, startTime, endTime }: Profiler.Profile): string {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const [own, within] = [new Map<string, number>(), new Map<string, number>()];
  function visit(node: Profiler.ProfileNode | undefined, above: readonly string[]): number {
    if (!node) return 0;
    const name = nameOf(node);
    const hits = node.hitCount ?? 0;
    const all = (node.children ?? []).reduce((sum, id) => sum + visit(byId.get(id), [...above, name]), hits);
    own.set(name, (own.get(name) ?? 0) + hits);
    if (!above.includes(name)) within.set(name, (within.get(name) ?? 0) + all);
    return all;
  }
  const total = visit(nodes[0], []);
  const top = (hits: Map<string, number>): string[] =>
    [...hits]
      .sort((a, b) => b[1] - a[1])
      .slice(0, SHOWN)
      .map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(7)}% ${name}`);
  const ms = Math.round((endTime - startTime) / 1000);
  return [`${ms} ms. ${byOwner(nodes)}.`, "By itself:", ...top(own), "With what it calls:", ...top(within)].join("\n");
}

/** Where the time went, for each CPU profile in a directory. */
export function hotSpots(directory: string): string {
  const files = readdirSync(directory).map((name) => join(directory, name));
  return files.map((file) => `${file}: ${summary(JSON.parse(readFileSync(file, "utf8")))}`).join("\n\n");
}
