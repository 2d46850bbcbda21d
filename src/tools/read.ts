import { type FileHandle, readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { decodeStream, decodeText, doubtAbout, formatOf, isBinary } from "../config/text-file.js";
import { builtinTool, failure } from "./define.js";
import { attempt, withFile } from "./files/disk.js";
import { Encoding, sampleOf } from "./files/encoding.js";
import { locate } from "./files/locate.js";
import { imageTypeOf } from "./files/media-type.js";
import { type PageRequest, pageOf } from "./files/page.js";
import { seenAs, versionAt } from "./files/versions.js";
import { sizeOf } from "./text.js";
import type { ToolContext, ToolResult } from "./tool.js";

/** A larger file is read in pieces. */
const WHOLE_BYTES = 8 << 20;

interface Request extends PageRequest {
  path: string;
  encoding: string | undefined;
}

export const readTool = builtinTool({
  name: "read",
  description:
    "Read a text file as numbered lines, view an image, or list a directory. offset (default 1) and limit (default: all that fits) count lines.",
  input: z.strictObject({
    path: z.string().min(1),
    offset: z.int().min(0).optional(),
    limit: z.int().min(1).optional(),
    encoding: Encoding,
  }),
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace"],
  subagents: "all",
  display: { kind: "read", quiet: true, roles: { file: "path" } },
  async run({ path, offset = 1, limit = Number.POSITIVE_INFINITY, encoding }, context): Promise<ToolResult> {
    const workspace = await context.workspace();
    const real = await locate(context, "read", path);
    const page = { path, offset, limit, room: context.room, encoding: encoding || undefined };
    return attempt(`read ${path}`, async () => {
      if (!(await stat(real)).isDirectory()) {
        // The version is taken first, so that a change during the read counts as unseen.
        const seen = [seenAs(workspace, real, await versionAt(real))];
        return { ...(await readFile(real, page, context)), seen };
      }
      const names = (await readdir(real, { withFileTypes: true }))
        .filter(({ name }) => !workspace.hidden.includes(join(real, name)))
        .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
      return { output: await pageOf([names.sort().join("\n")], page) };
    });
  },
});

function readFile(real: string, page: Request, context: ToolContext): Promise<ToolResult> {
  const { path } = page;
  return withFile(real, async (file, { size }) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(8192), 0, 8192, 0);
    const start = buffer.subarray(0, bytesRead);
    const mediaType = imageTypeOf(start);
    if (mediaType) {
      const limit = context.settings.limits.attachmentBytes;
      if (size > limit) return failure(`${path} is an image of ${sizeOf(size)}, and the limit is ${sizeOf(limit)}.`);
      const media = [{ name: basename(path), mediaType, bytes: await file.readFile() }];
      return { output: `${path} is an image (${mediaType}, ${sizeOf(size)}).`, media };
    }
    if (!page.encoding && isBinary(start))
      return failure(`${path} is a binary file of ${sizeOf(size)}. Inspect it with a shell command.`);
    return { output: await textPage(file, size, page, context.signal) };
  });
}

async function textPage(file: FileHandle, size: number, request: Request, signal: AbortSignal): Promise<string> {
  const isWhole = size <= WHOLE_BYTES;
  const bytes = await (isWhole ? file.readFile() : sampleOf(file));
  const format = formatOf(bytes, request.encoding);
  const doubt = doubtAbout(bytes, format);
  const notice = doubt ? `\n[The file ${doubt}. If that is wrong, give encoding.]` : "";
  const text = isWhole
    ? [decodeText(bytes, format.encoding)]
    : decodeStream(file.createReadStream({ start: 0, end: size - 1, highWaterMark: 1 << 20, signal }), format.encoding);
  return (await pageOf(text, { ...request, room: request.room - notice.length })) + notice;
}
