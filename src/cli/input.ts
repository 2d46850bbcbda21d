import { createReadStream } from "node:fs";
import { basename } from "node:path";
import type { NewAttachment } from "../api/requests.js";
import { codeOf, messageOf, PerdureError } from "../base/errors.js";
import { readUpTo } from "../base/files.js";
import { noticeIfSlow } from "../base/wait.js";
import type { Limits } from "../config/settings.js";
import { decodeText, isBinary } from "../config/text-file.js";
import { mediaTypeOf } from "../tools/files/media-type.js";
import { note } from "./output.js";

export function pastLimit(what: string, limits: Limits, limit: keyof Limits): PerdureError {
  return new PerdureError("limit", `${what} is larger than the limit of ${limits[limit]} bytes (limits.${limit}).`);
}

async function readStdin(limits: Limits): Promise<string> {
  // UTF-16 takes up to twice the bytes of the text that it becomes.
  const { bytes, truncated } = await noticeIfSlow(readUpTo(process.stdin, limits.messageBytes * 2 + 2), () =>
    note("Waiting for the end of standard input, which holds the prompt."),
  );
  if (truncated) throw pastLimit("The prompt", limits, "messageBytes");
  if (isBinary(bytes)) throw new PerdureError("invalid", "Standard input is not text. Send a file with --attach.");
  return decodeText(bytes).replaceAll("\r\n", "\n").trimEnd();
}

/** The words given, in which a last `-` stands for standard input. With no words, it is standard input. */
export async function readPrompt(words: readonly string[], limits: Limits): Promise<string> {
  const dash = words.at(-1) === "-";
  const parts = [words.slice(0, dash ? -1 : undefined).join(" ")];
  if (dash || (words.length === 0 && !process.stdin.isTTY)) parts.push(await readStdin(limits));
  const text = parts.filter((part) => part.trim() !== "").join("\n\n");
  if (Buffer.byteLength(text) > limits.messageBytes) throw pastLimit("The prompt", limits, "messageBytes");
  return text;
}

export async function readAttachment(path: string, limits: Limits): Promise<NewAttachment> {
  const { bytes, truncated } = await readUpTo(createReadStream(path), limits.attachmentBytes).catch((error) => {
    const causes: Record<string, string> = { ENOENT: "there is no such file", EISDIR: "it is a directory" };
    throw new PerdureError("invalid", `Can't attach ${path}: ${causes[codeOf(error) ?? ""] ?? messageOf(error)}.`);
  });
  if (truncated) throw pastLimit(path, limits, "attachmentBytes");
  return { name: basename(path), mediaType: mediaTypeOf(path, bytes), data: bytes.toString("base64") };
}
