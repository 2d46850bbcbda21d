import { z } from "zod";
import { PerdureError } from "../base/errors.js";
import { decodeText, formatOf, isBinary } from "../config/text-file.js";
import type { Preview } from "../session/format/state.js";
import { builtinTool } from "./define.js";
import { editTool } from "./edit.js";
import { attempt, isMissing, replaceFile, requireWritable, withFile } from "./files/disk.js";
import { Encoding, sampleOf, savedLike } from "./files/encoding.js";
import { placeRemarks } from "./files/locate.js";
import { refuseNewMaskedLines } from "./files/refuse-mask.js";
import { checkSeen, MAX_DIFFED_BYTES, MAX_FILE_BYTES, seenAs, versionAt, versionOf } from "./files/versions.js";
import { sizeOf } from "./text.js";
import type { Previewed, ToolContext, ToolResult } from "./tool.js";

const Input = z.strictObject({ path: z.string().min(1), content: z.string(), encoding: Encoding });

interface OldFile {
  size: number;
  version: string;
  /** Only the start of a very large file. Undefined for a binary one. */
  bytes: Buffer | undefined;
}

/** What a call would do. Its approval and its run both follow from this, so they can't differ. */
interface Plan {
  real: string;
  bytes: Buffer;
  old: OldFile | undefined;
  oldText: string | undefined;
  /** What the result adds. */
  remarks: string[];
}

async function oldFile(real: string): Promise<OldFile | undefined> {
  try {
    return await withFile(real, async (file, { size }) => {
      const isWhole = size <= MAX_FILE_BYTES;
      const bytes = await (isWhole ? file.readFile() : sampleOf(file));
      const version = isWhole ? versionOf(bytes) : await versionAt(real);
      return { size, version, bytes: isBinary(bytes) ? undefined : bytes };
    });
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

async function planOf({ path, content, encoding }: z.infer<typeof Input>, context: ToolContext): Promise<Plan> {
  const workspace = await context.workspace();
  const real = await workspace.resolve(path, "write");
  const old = await attempt(`write ${path}`, () => oldFile(real));
  await attempt(`write ${path}`, () => requireWritable(real));
  const before = old?.bytes ?? Buffer.alloc(0);
  const format = formatOf(before, encoding || undefined);
  const oldText = old?.bytes && decodeText(before, format.encoding);
  refuseNewMaskedLines(content, oldText ?? "");
  const saved = savedLike(before, format, content);
  if (!saved.ok) throw new PerdureError("invalid", `${path} is unchanged: ${saved.why} encoding can name another.`);
  const remarks = placeRemarks(workspace, path, real);
  // A rerun after a crash may find its own work, which replaces nothing.
  if (old && old.version !== versionOf(saved.bytes) && !checkSeen(context, seenAs(workspace, real, old.version)))
    remarks.push(`It replaced a file of ${sizeOf(old.size)} that you had not read.`);
  if (format.guessed) remarks.push(`It is saved as ${format.encoding}, which is a guess at the old file's encoding.`);
  return { real, bytes: saved.bytes, old, oldText, remarks };
}

async function previewOf(
  old: OldFile,
  oldText: string | undefined,
  content: string,
  { mask }: ToolContext,
): Promise<Preview> {
  if (oldText === undefined || old.size > MAX_DIFFED_BYTES) {
    const why = oldText === undefined ? "is not text" : "is too large to show";
    return { note: `This replaces a file of ${sizeOf(old.size)}, which ${why}.` };
  }
  const { unifiedDiff } = await import("./files/unified-diff.js");
  // Masked first, since a diff breaks up a key of several lines.
  const shown = mask(oldText);
  const diff = await unifiedDiff(shown, mask(content));
  const secrets = shown === oldText ? "" : " It holds a secret, which is masked here and is overwritten too.";
  return { note: `This replaces the file${diff ? "" : ", and no line differs"}.${secrets}`, diff, covers: "content" };
}

export const writeTool = builtinTool({
  name: "write",
  description:
    "Create or replace a whole file, and its folders. File tools' paths start at the workspace root, even after cd.",
  input: Input,
  afterCrash: "rerun",
  effect: "workspace",
  takesMasks: true,
  uses: ["workspace"],
  display: { kind: "edit", roles: { file: "path", newText: "content" } },
  advice: editTool.advice,
  async preview(args, context): Promise<Previewed> {
    const { real, old, oldText } = await planOf(args, context);
    const { path, version } = seenAs(await context.workspace(), real, old?.version ?? "");
    return { basis: `${version} ${path}`, preview: old && (await previewOf(old, oldText, args.content, context)) };
  },
  async run(args, context): Promise<ToolResult> {
    const { real, bytes, remarks } = await planOf(args, context);
    await attempt(`write ${args.path}`, () => replaceFile(real, bytes, context.idempotencyKey));
    const version = bytes.length > MAX_FILE_BYTES ? await versionAt(real) : versionOf(bytes);
    const seen = [seenAs(await context.workspace(), real, version)];
    return { output: [`Wrote ${sizeOf(bytes.length)} to ${args.path}.`, ...remarks].join(" "), seen };
  },
});
