import { basename } from "node:path";
import { z } from "zod";
import { builtinTool, failure } from "./define.js";
import { attempt, readBytes } from "./files/disk.js";
import { locate } from "./files/locate.js";
import { mediaTypeOf } from "./files/media-type.js";
import { sizeOf } from "./text.js";
import type { ToolResult } from "./tool.js";

export const sendFileTool = builtinTool({
  name: "send_file",
  description: "Send a file to the user's chat.",
  input: z.strictObject({ path: z.string().min(1) }),
  // The message is committed with the result, so a call that was cut off has sent nothing.
  afterCrash: "rerun",
  effect: "own",
  uses: ["workspace"],
  whilePlanning: () => true,
  subagents: "none",
  // Once a chat has spoken it stays, since a change of tools breaks the provider's cache.
  offered: ({ run, lastReplyTo }) => Boolean(run?.replyTo ?? lastReplyTo),
  async run({ path }, context): Promise<ToolResult> {
    const to = context.header.run?.replyTo;
    if (!to)
      return failure("Nothing was sent: this run did not come from a chat. Tell the user the file's path instead.");
    const real = await locate(context, "send", path);
    const bytes = await attempt(`send ${path}`, () => readBytes(real, context.settings.limits.attachmentBytes));
    if (bytes.length === 0) return failure(`Can't send ${path}: it is empty.`);
    const name = basename(path);
    const file = {
      blob: await context.blobs.put(bytes),
      name,
      mediaType: mediaTypeOf(name, bytes),
      bytes: bytes.length,
    };
    return {
      output: `${name} (${sizeOf(bytes.length)}) is on its way to the chat.`,
      events: [{ type: "outgoing", to, message: { kind: "file", file } }],
    };
  },
});
