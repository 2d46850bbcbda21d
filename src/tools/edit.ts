import { z } from "zod";
import { decodeText, formatOf, isBinary } from "../config/text-file.js";
import { builtinTool, failure } from "./define.js";
import { attempt, readBytes, replaceFile } from "./files/disk.js";
import { Encoding, withChange } from "./files/encoding.js";
import { refuseMoreMasks } from "./files/refuse-mask.js";
import { replaceOnce } from "./files/replace-text.js";
import { checkSeen, MAX_FILE_BYTES, seenAs, versionOf } from "./files/versions.js";
import type { ToolResult } from "./tool.js";

export const editTool = builtinTool({
  name: "edit",
  description: "Replace oldText, which must occur exactly once in the file, with newText.",
  input: z.strictObject({
    path: z.string().min(1),
    oldText: z.string().min(1),
    newText: z.string(),
    encoding: Encoding,
  }),
  afterCrash: "report",
  effect: "workspace",
  takesMasks: true,
  uses: ["workspace"],
  display: { kind: "edit", roles: { file: "path", oldText: "oldText", newText: "newText" } },
  advice: [
    1,
    "Look at code before you change it. Follow the project's conventions, and change only what the task needs.",
  ],
  async run({ path, oldText, newText, encoding }, context): Promise<ToolResult> {
    const unchanged = (why: string): ToolResult => failure(`${path} is unchanged: ${why}`);
    const workspace = await context.workspace();
    const real = await workspace.resolve(path, "write");
    const before = await attempt(`edit ${path}`, () => readBytes(real, MAX_FILE_BYTES));
    checkSeen(context, seenAs(workspace, real, versionOf(before)));
    if (!encoding && isBinary(before))
      return unchanged("it holds bytes that are not text, which an edit would damage.");
    const format = formatOf(before, encoding || undefined);
    const text = decodeText(before, format.encoding);
    const replaced = replaceOnce(text, oldText, newText);
    if (!replaced.ok) return unchanged(replaced.why);
    if (replaced.text === text) return unchanged("newText is the same as oldText.");
    refuseMoreMasks(newText, oldText);
    const after = withChange(before, format, replaced.text);
    if (!after.ok) return unchanged(after.why);
    await attempt(`edit ${path}`, () => replaceFile(real, after.bytes, context.idempotencyKey));
    const seen = [seenAs(workspace, real, versionOf(after.bytes))];
    return { output: `Edited ${path} at line ${replaced.line}.`, seen };
  },
});
