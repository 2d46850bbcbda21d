import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { decodeText, formatOf, isBinary } from "../config/text-file.js";
import { builtinTool } from "./define.js";
import { attempt, readBytes, replaceFile, requireWritable } from "./files/disk.js";
import { Encoding, withSplices } from "./files/encoding.js";
import { locate, placeRemarks } from "./files/locate.js";
import { refuseMoreMasks } from "./files/refuse-mask.js";
import { type Edit, linesNamed, spliced, splicesOf } from "./files/replace-text.js";
import { checkSeen, MAX_DIFFED_BYTES, MAX_FILE_BYTES, seenAs, versionOf } from "./files/versions.js";
import { count } from "./text.js";
import type { Previewed, ToolContext, ToolResult } from "./tool.js";

const ReplaceAll = z.boolean().optional();
const Fields = z.strictObject({
  path: z.string().min(1),
  oldText: z.string().optional(),
  newText: z.string().optional(),
  replaceAll: ReplaceAll,
  edits: z
    .array(z.strictObject({ oldText: z.string().min(1), newText: z.string(), replaceAll: ReplaceAll }))
    .max(200)
    .optional(),
  encoding: Encoding,
});
type Input = z.infer<typeof Fields>;

// Some models send an empty value for each argument that they don't use.
const Input = Fields.superRefine(({ oldText, newText, edits }, issues) => {
  const refuse = (name: string, message: string): void => issues.addIssue({ code: "custom", path: [name], message });
  if (edits?.length) {
    if (oldText || newText) refuse("edits", "give either this, or oldText and newText");
  } else if (!oldText) refuse("oldText", "is required and can't be empty, unless edits is given");
  else if (newText === undefined) refuse("newText", "is required");
});

interface Plan {
  real: string;
  bytes: Buffer;
  before: string;
  after: string;
  /** The line of each replacement. */
  lines: number[];
}

function editsOf({ edits, oldText = "", newText = "", replaceAll }: Input): Edit[] {
  return edits?.length ? edits.map((edit) => ({ replaceAll, ...edit })) : [{ oldText, newText, replaceAll }];
}

/** Makes every edit in memory, each on the result of those before it. Throws unless all of them work. */
async function planOf(args: Input, context: ToolContext): Promise<Plan> {
  const { path, encoding } = args;
  const unchanged = (why: string): Error => new PerdureError("invalid", `${path} is unchanged: ${why}`);
  const real = await locate(context, "edit", path, "write");
  let bytes = await attempt(`edit ${path}`, () => readBytes(real, MAX_FILE_BYTES));
  await attempt(`edit ${path}`, () => requireWritable(real));
  checkSeen(context, seenAs(await context.workspace(), real, versionOf(bytes)));
  if (!encoding && isBinary(bytes)) throw unchanged("it holds bytes that are not text, which an edit would damage.");
  const format = formatOf(bytes, encoding || undefined);
  const before = decodeText(bytes, format.encoding);
  const edits = editsOf(args);
  const lines: number[][] = [];
  let after = before;
  for (const [index, edit] of edits.entries()) {
    const which = edits.length > 1 ? `edit ${index + 1} of ${edits.length} failed, so none was made. ` : "";
    const found = splicesOf(after, edit);
    if (!found.ok) throw unchanged(which + found.why);
    refuseMoreMasks(edit.newText, edit.oldText);
    const growth = found.splices.length * (edit.newText.length - edit.oldText.length);
    if (after.length + growth > 2 * MAX_FILE_BYTES) throw unchanged(`${which}it would become too large.`);
    const changed = withSplices(bytes, format, found.splices);
    if (!changed.ok) throw unchanged(which + changed.why);
    [bytes, after] = [changed.bytes, spliced(after, found.splices).toWellFormed()];
    lines.push(found.splices.map(({ line }) => line));
  }
  if (after === before) throw unchanged("newText is the same as oldText.");
  return { real, bytes, before, after, lines: lines.flat() };
}

export const editTool = builtinTool({
  name: "edit",
  description:
    "Replace oldText with newText. It must occur once, unless replaceAll. Or give edits: made in order, all or none.",
  input: Input,
  afterCrash: "report",
  effect: "workspace",
  takesMasks: true,
  uses: ["workspace"],
  display: { kind: "edit", roles: { file: "path", oldText: "oldText", newText: "newText", edits: "edits" } },
  advice: [
    1,
    "Look at code before you change it. Follow the project's conventions, and change only what the task needs.",
  ],
  async preview(args, context): Promise<Previewed> {
    const { before, after, lines } = await planOf(args, context);
    // One replacement is its own preview.
    if (lines.length === 1) return { preview: undefined, basis: "" };
    const note = `This makes ${count(lines.length, "replacement")}, at ${linesNamed(lines)}.`;
    if (!args.edits?.length || before.length + after.length > 2 * MAX_DIFFED_BYTES)
      return { preview: { note }, basis: note };
    const { unifiedDiff } = await import("./files/unified-diff.js");
    const diff = await unifiedDiff(context.mask(before), context.mask(after));
    // A mask can hide a change, which only the arguments then show.
    const covers = context.mask(before) === before ? "edits" : undefined;
    return { preview: { note, diff, covers }, basis: diff };
  },
  async run(args, context): Promise<ToolResult> {
    const { real, bytes, lines } = await planOf(args, context);
    const workspace = await context.workspace();
    await attempt(`edit ${args.path}`, () => replaceFile(real, bytes, context.idempotencyKey));
    const places = lines.length > 1 ? ` in ${count(lines.length, "place")},` : "";
    const done = `Edited ${args.path}${places} at ${linesNamed(lines)}.`;
    const seen = [seenAs(workspace, real, versionOf(bytes))];
    return { output: [done, ...placeRemarks(workspace, args.path, real)].join(" "), seen };
  },
});
