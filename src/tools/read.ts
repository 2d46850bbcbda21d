import { readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { isBinary } from "../config/text-file.js";
import { builtinTool, failure } from "./define.js";
import { attempt, withFile } from "./files/disk.js";
import { imageTypeOf } from "./files/media-type.js";
import { chunksOf, type PageRequest, pageOf } from "./files/page.js";
import { sizeOf } from "./text.js";
import type { ToolContext, ToolResult } from "./tool.js";

export const readTool = builtinTool({
  name: "read",
  description: "Read a text file as numbered lines, view an image, or list a directory. offset and limit count lines.",
  input: z.strictObject({
    path: z.string().min(1),
    offset: z.int().min(0).optional(),
    limit: z.int().min(1).optional(),
  }),
  afterCrash: "rerun",
  effect: "none",
  uses: ["workspace"],
  subagents: "all",
  display: { kind: "read", quiet: true, roles: { file: "path" } },
  async run({ path, offset = 1, limit = Number.POSITIVE_INFINITY }, context): Promise<ToolResult> {
    const workspace = await context.workspace();
    const real = await workspace.resolve(path, "read");
    const page = { offset, limit, room: context.room };
    return attempt(`read ${path}`, async () => {
      if (!(await stat(real)).isDirectory()) return readFile(real, path, page, context);
      const names = (await readdir(real, { withFileTypes: true }))
        .filter(({ name }) => !workspace.hidden.includes(join(real, name)))
        .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
      return { output: await pageOf([names.sort().join("\n")], page) };
    });
  },
});

function readFile(real: string, path: string, page: PageRequest, context: ToolContext): Promise<ToolResult> {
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
    if (isBinary(start))
      return failure(`${path} is a binary file of ${sizeOf(size)}. Inspect it with a shell command.`);
    return { output: await pageOf(chunksOf(file, size, context.signal), page) };
  });
}
