import { z } from "zod";
import { decodeText, encodeText, formatOf, isBinary } from "../config/text-file.js";
import { builtinTool, failure } from "./define.js";
import { attempt, readBytes, replaceFile } from "./files/disk.js";
import { refuseNewMasks } from "./files/refuse-mask.js";
import { replaceOnce } from "./files/replace-text.js";
import type { ToolResult } from "./tool.js";

const MAX_BYTES = 20e6;

/** Changes `original` only where `after` differs from `before`, so that bytes which its encoding lacks survive. */
function patched(original: Buffer, before: Buffer, after: Buffer): Buffer {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const changed = after.subarray(head, after.length - tail);
  return Buffer.concat([original.subarray(0, head), changed, original.subarray(original.length - tail)]);
}

export const editTool = builtinTool({
  name: "edit",
  description: "Replace oldText, which must occur exactly once in the file, with newText.",
  input: z.strictObject({ path: z.string().min(1), oldText: z.string().min(1), newText: z.string() }),
  afterCrash: "report",
  effect: "workspace",
  uses: ["workspace"],
  display: { kind: "edit", roles: { file: "path", oldText: "oldText", newText: "newText" } },
  advice: [
    1,
    "Look at code before you change it. Follow the project's conventions, and change only what the task needs.",
  ],
  async run({ path, oldText, newText }, context): Promise<ToolResult> {
    const unchanged = (why: string): ToolResult => failure(`${path} is unchanged: ${why}`);
    const real = await (await context.workspace()).resolve(path, "write");
    const before = await attempt(`edit ${path}`, () => readBytes(real, MAX_BYTES));
    const format = formatOf(before);
    const text = decodeText(before, format.encoding);
    const reencoded = encodeText(text, format);
    if (isBinary(before) || reencoded?.length !== before.length) {
      return unchanged("it holds bytes that are not text, which an edit would damage.");
    }
    const replaced = replaceOnce(text, oldText, newText);
    if (!replaced.ok) return unchanged(replaced.why);
    if (replaced.text === text) return unchanged("newText is the same as oldText.");
    await refuseNewMasks(replaced.text, () => text);
    const after = encodeText(replaced.text, format);
    if (!after) return unchanged(`it is saved as ${format.encoding}, which can't hold every character of newText.`);
    await attempt(`edit ${path}`, () => replaceFile(real, patched(before, reencoded, after), context.idempotencyKey));
    return { output: `Edited ${path} at line ${replaced.line}.` };
  },
});
