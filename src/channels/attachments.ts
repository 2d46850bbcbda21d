import type { NewAttachment } from "../api/requests.js";
import { messageOf, PerdureError } from "../base/errors.js";
import { readUpTo } from "../base/files.js";
import { oneLine } from "../base/text.js";
import { backoff, pause, scoped } from "../base/wait.js";
import { isBinary } from "../config/text-file.js";
import { mediaTypeOf } from "../tools/files/media-type.js";
import { sizeOf } from "../tools/text.js";
import type { IncomingFile } from "./channel.js";
import type { Context } from "./context.js";

const DOWNLOAD_MS = 60_000;
const TRIES = 3;
/** Never read as text, even when they begin like it. */
const MEDIA = /^(application\/pdf$|audio\/|video\/)/;

function tooLarge(limit: number): PerdureError {
  return new PerdureError("limit", `it is larger than the limit of ${sizeOf(limit)} (limits.attachmentBytes).`);
}

async function read(response: Response, limit: number): Promise<Buffer> {
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const { bytes, truncated } = await readUpTo(response.body ?? [], limit);
  if (truncated) throw tooLarge(limit);
  return bytes;
}

async function download({ settings, channel, signal, mask }: Context, file: IncomingFile): Promise<Buffer> {
  const limit = settings.limits.attachmentBytes;
  if ((file.bytes ?? 0) > limit) throw tooLarge(limit);
  for (let tries = 1; ; tries++) {
    try {
      return await scoped(signal, async (downloading, stop) => {
        void pause(DOWNLOAD_MS, downloading).then(stop);
        return read(await file.download(downloading), limit);
      });
    } catch (error) {
      if (error instanceof PerdureError) throw error;
      const failure = channel.classify(error);
      if (failure.kind === "permanent" || tries === TRIES || signal.aborted) {
        throw new PerdureError("failed", `it could not be downloaded (${mask(failure.reason)}).`);
      }
      await pause(backoff(tries, DOWNLOAD_MS), signal);
    }
  }
}

/** Sniffs the bytes, since platforms guess from the name. The reported type counts only for unrecognised binaries. */
function typeOf(file: IncomingFile, bytes: Uint8Array): string {
  const found = mediaTypeOf(file.name, bytes);
  const reported = /^(audio|video|application)\/[\w.+-]+/.exec(file.mediaType ?? "")?.[0];
  return found === "application/octet-stream" ? (reported ?? found) : found;
}

/** The files that the model can take, and for each of the others a sentence that says why not. */
export async function fetchAttachments(
  context: Context,
  files: readonly IncomingFile[],
  modelId: string,
): Promise<{ attachments: NewAttachment[]; refusals: string[] }> {
  const attachments: NewAttachment[] = [];
  const refusals: string[] = [];
  const model = await context.admin.model(modelId);
  for (const file of files) {
    const name = oneLine(file.name, 255) || "file";
    try {
      const bytes = await download(context, file);
      const mediaType = typeOf(file, bytes);
      if (bytes.length === 0) throw new PerdureError("invalid", "it is empty.");
      if ((MEDIA.test(mediaType) || isBinary(bytes)) && !model.accepts(mediaType)) {
        throw new PerdureError("invalid", `${modelId} can't take ${mediaType}.`);
      }
      attachments.push({ name, mediaType, data: bytes.toString("base64") });
    } catch (error) {
      context.signal.throwIfAborted();
      refusals.push(`${name} was left out: ${messageOf(error)}`);
    }
  }
  return { attachments, refusals };
}
