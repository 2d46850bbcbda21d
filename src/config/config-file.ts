import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import type { ParseError } from "jsonc-parser";
import { codeOf, messageOf, PerdureError } from "../base/errors.js";
import { isObject, tryParseJson } from "../base/json.js";
import { decodeText } from "./text-file.js";

const MAX_BYTES = 1024 * 1024;

function readText(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return "";
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > MAX_BYTES) throw new Error("it is larger than 1 MB");
    return decodeText(readFileSync(file));
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return "";
    throw new PerdureError("invalid", `Can't read ${file}: ${messageOf(error)}.`);
  }
}

/** Allows comments and trailing commas. The parser is loaded only for a file that is not plain JSON. */
function parseLeniently(text: string, file: string): unknown {
  const jsonc: typeof import("jsonc-parser") = createRequire(import.meta.url)("jsonc-parser");
  const errors: ParseError[] = [];
  let value: unknown;
  try {
    value = jsonc.parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    throw new PerdureError("invalid", `${file} is nested too deeply to read.`);
  }
  const [first] = errors;
  if (!first) return value ?? {};
  const lines = text.slice(0, first.offset).split(/\r\n?|\n/);
  const cause = jsonc.printParseErrorCode(first.error).replace(/(?<=.)[A-Z]/g, " $&");
  const hint = /^['‘“]/.test(text.slice(first.offset)) ? ' Use straight double quotes (").' : "";
  const where = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  throw new PerdureError("invalid", `${file} is not valid JSON at ${where}: ${cause.toLowerCase()}.${hint}`);
}

/** A missing or empty file sets nothing. */
export function readConfigFile(file: string): Record<string, unknown> {
  const text = readText(file);
  if (text.trim() === "") return {};
  const plain = tryParseJson(text);
  const value = plain === undefined ? parseLeniently(text, file) : plain;
  if (isObject(value)) return value;
  throw new PerdureError("invalid", `${file} must hold a JSON object, such as {"approve": "ask"}.`);
}
