import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT, stop } from "./programs.js";

/** Imports point down this list only. */
const LAYERS =
  "cli index gateway channels acp project transfer client runtime tools workspace model store config api session base".split(
    " ",
  );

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
 * @returns {string[]}
 */
function faultsIn(source, file) {
  if (depthOf(file) < 0) return [`src/${file} is in no layer.`];
  return [...readFileSync(join(source, file), "utf8").matchAll(RELATIVE_IMPORT)]
    .filter(([, target = ""]) => depthOf(join(dirname(file), target)) < depthOf(file))
    .map(([, target]) => `src/${file} imports ${target}, which is not below it.`);
}

const source = process.argv[2] ?? join(ROOT, "src");
const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter((path) =>
  /(?<!\.test|\.suite)\.ts$/.test(path),
);
const faults = files.flatMap((file) => faultsIn(source, file));
if (faults.length > 0) stop(`${faults.join("\n")}\nImports point down this list only: ${LAYERS.join(", ")}.`);
console.log(`Imports point down in all ${files.length} source files.`);
