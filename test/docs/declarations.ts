import { dirname, join } from "node:path";
import { read } from "./pages.js";

/** What these modules infer from schemas is spelt out in the OpenAPI document. */
const IN_OPENAPI = /^dist\/(api\/(?!completion)|client\/|session\/format\/events)/;
const DECLARED = /^(?:export )?(?:declare )?(?:interface|type|function|class|const) (\w+)/;
const LINKED = /^(?:import|export) (?:type )?(?:\{(.*)\}|\* as (\w+)) from "(\..*)\.js";/;

/** tsc begins each statement at the margin, and indents the rest. */
function statementsOf(file: string): string[] {
  const text = read(file).replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "");
  return text.split(/\n(?=[a-z])/).map((statement) => statement.trim());
}

function namesIn(list = ""): string[] {
  return list.split(",").flatMap((name) => /\w+$/.exec(name.trim()) ?? []);
}

/** `reference` is a name, or `namespace.name`. */
function gather(file: string, reference: string, seen: Set<string>, found: Set<string>): void {
  if (seen.has(`${file} ${reference}`)) return;
  seen.add(`${file} ${reference}`);
  const [name = "", member = ""] = reference.split(".");
  for (const statement of statementsOf(file)) {
    const [, list, namespace, from] = LINKED.exec(statement) ?? [];
    if (from && (namespace === name || namesIn(list).includes(name))) {
      gather(join(dirname(file), `${from}.d.ts`), namespace ? member : name, seen, found);
    }
    if (DECLARED.exec(statement)?.[1] !== name) continue;
    if (IN_OPENAPI.test(file) && /^[\w ]+(: z\.Zod|= z\.infer<typeof \w+>;)/.test(statement)) continue;
    found.add(statement.replace(/^(export )?(declare )?/, ""));
    for (const [used] of statement.matchAll(/\b(?:[a-z]+\.)?[A-Z]\w*/g)) gather(file, used, seen, found);
  }
}

export function exportsOf(file: string): string[] {
  return statementsOf(file)
    .filter((statement) => statement.startsWith("export "))
    .flatMap((statement) => DECLARED.exec(statement)?.[1] ?? namesIn(/\{(.*)\}/.exec(statement)![1]))
    .sort();
}

/** The declarations of these files' exports, and of every type that those name, with no comments. */
export function declarationsOf(files: string[]): string[] {
  const [seen, found] = [new Set<string>(), new Set<string>()];
  for (const file of files) for (const name of exportsOf(file)) gather(file, name, seen, found);
  const key = (declaration: string) => declaration.replace(/^\w+ /, "");
  return [...found].sort((a, b) => (key(a) < key(b) ? -1 : 1));
}
