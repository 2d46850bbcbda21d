import { oneLine } from "../base/text.js";
import type { JsonObject } from "../session/format/content.js";
import { displayOf } from "./builtin.js";

const TELLING = ["action", "name", "command", "pattern", "path", "url", "query", "question", "prompt"];

/** A call on one line. */
export function callLine(name: string, args: JsonObject): string {
  const { subject } = displayOf(name, args);
  const telling = subject ? [subject] : TELLING.map((key) => args[key]).filter((value) => typeof value === "string");
  return oneLine(`${name} ${telling.length > 0 ? telling.join(" ") : JSON.stringify(args)}`, 160);
}
