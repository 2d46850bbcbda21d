import { z } from "zod";
import { decodeText } from "../config/text-file.js";
import { builtinTool } from "./define.js";
import { editTool } from "./edit.js";
import { attempt, readBytes, replaceFile } from "./files/disk.js";
import { refuseNewMasks } from "./files/refuse-mask.js";
import { sizeOf } from "./text.js";
import type { ToolResult } from "./tool.js";

export const writeTool = builtinTool({
  name: "write",
  description: "Create or replace a whole file.",
  input: z.strictObject({ path: z.string().min(1), content: z.string() }),
  afterCrash: "rerun",
  effect: "workspace",
  uses: ["workspace"],
  display: { kind: "edit", roles: { file: "path", newText: "content" } },
  advice: editTool.advice,
  async run({ path, content }, context): Promise<ToolResult> {
    const real = await (await context.workspace()).resolve(path, "write");
    await refuseNewMasks(content, () =>
      readBytes(real, context.settings.limits.outputBytes).then(decodeText, () => ""),
    );
    const bytes = Buffer.from(content);
    await attempt(`write ${path}`, () => replaceFile(real, bytes, context.idempotencyKey));
    return { output: `Wrote ${sizeOf(bytes.length)} to ${path}.` };
  },
});
