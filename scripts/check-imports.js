import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT, stop } from "./programs.js";

/** Imports point down this list only. */
const LAYERS =
  "cli server testing index gateway channels acp project transfer client runtime tools workspace model store config api session base".split(
    " ",
  );

/** These reach a runtime only through the interfaces in api/. */
const SURFACE = /^(cli|gateway|channels|acp|client)\//;
const RUNTIME_INTERNALS = /^(runtime|store)\//;
/** The files among them that open a runtime, and hand it to the rest. */
const COMPOSITION_ROOTS = ["cli/connect.ts", "cli/own-home.ts", "cli/commands/serve.ts"];

const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*["'](\.\.?\/[^"']+)["']/g;

/**
 * @param {string} path Relative to src/.
 * @returns {number}
 */
function depthOf(path) {
  return LAYERS.indexOf(path.replace(/\/.*|\.[jt]s$/, ""));
}

/**
 * @param {string} source
 * @param {string} file
 * @returns {string[]} As written, type imports and dynamic imports included.
 */
function importsOf(source, file) {
  return [...readFileSync(join(source, file), "utf8").matchAll(RELATIVE_IMPORT)].map(([, target = ""]) => target);
}

/**
 * @param {string} file
 * @param {string[]} targets
 * @returns {string[]}
 */
function layerFaults(file, targets) {
  if (depthOf(file) < 0) return [`src/${file} is in no layer.`];
  return targets
    .filter((target) => depthOf(join(dirname(file), target)) < depthOf(file))
    .map((target) => `src/${file} imports ${target}, which is not below it.`);
}

/**
 * @param {string} file
 * @param {string[]} targets
 * @returns {string[]}
 */
function surfaceFaults(file, targets) {
  if (!SURFACE.test(file) || COMPOSITION_ROOTS.includes(file)) return [];
  return targets
    .filter((target) => RUNTIME_INTERNALS.test(join(dirname(file), target)))
    .map((target) => `src/${file} imports ${target}, but a surface knows only Sessions and Admin.`);
}

/**
 * @param {Map<string, string[]>} imports
 * @returns {string[]} One line for each import that closes a circle.
 */
function circleFaults(imports) {
  const visited = new Set();
  /** @type {(file: string, path: string[]) => string[]} */
  const visit = (file, path) => {
    if (path.includes(file)) return [`A circle: ${[...path.slice(path.indexOf(file)), file].join(" → ")}`];
    if (visited.has(file)) return [];
    visited.add(file);
    const targets = new Set(imports.get(file)?.map((target) => join(dirname(file), target).replace(/\.js$/, ".ts")));
    return [...targets].flatMap((target) => visit(target, [...path, file]));
  };
  return [...imports.keys()].flatMap((file) => visit(file, []));
}

const source = process.argv[2] ?? join(ROOT, "src");
const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter((path) =>
  /(?<!\.test|\.suite)\.ts$/.test(path),
);
const imports = new Map(files.map((file) => [file, importsOf(source, file)]));
const faults = [
  ...[...imports].flatMap(([file, targets]) => [...layerFaults(file, targets), ...surfaceFaults(file, targets)]),
  ...circleFaults(imports),
];
if (faults.length > 0)
  stop(`${faults.join("\n")}\nImports form no circle, and point down this list: ${LAYERS.join(", ")}.`);
console.log(`Imports point down and form no circle in all ${files.length} source files.`);
