import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { codeOf, PerdureError } from "../../base/errors.js";
import type { Limits } from "../../config/settings.js";
import { imageTypeOf } from "../../tools/files/media-type.js";
import { pastLimit } from "../input.js";

const READ_MS = 5000;

function reader(): [program: string, ...args: string[]] {
  if (process.platform === "darwin") return ["osascript", "-e", "the clipboard as «class PNGf»"];
  if (process.env.WAYLAND_DISPLAY) return ["wl-paste", "--type", "image/png"];
  if (process.env.DISPLAY) return ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"];
  throw new PerdureError("invalid", "There is no clipboard here, as over SSH. Paste the image's path instead.");
}

/** A terminal pastes only text, so an image is read from the system's clipboard. */
export async function clipboardImage(limits: Limits): Promise<{ bytes: Buffer; mediaType: string }> {
  const [program, ...args] = reader();
  const tooLarge = pastLimit("The image", limits, "attachmentBytes");
  const options = { encoding: "buffer", timeout: READ_MS, maxBuffer: 2 * limits.attachmentBytes + 100 } as const;
  const { stdout } = await promisify(execFile)(program, args, options).catch((error: unknown) => {
    if (codeOf(error) === "ENOENT")
      throw new PerdureError("invalid", `Pasting an image needs ${program}. Install it, or paste the image's path.`);
    if (codeOf(error) === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") throw tooLarge;
    return { stdout: Buffer.alloc(0) };
  });
  // AppleScript prints «data PNGf89504E…».
  const bytes = program === "osascript" ? Buffer.from(stdout.toString().split("PNGf")[1] ?? "", "hex") : stdout;
  const mediaType = imageTypeOf(bytes);
  if (!mediaType) throw new PerdureError("invalid", "The clipboard holds no image.");
  if (bytes.length > limits.attachmentBytes) throw tooLarge;
  return { bytes, mediaType };
}
