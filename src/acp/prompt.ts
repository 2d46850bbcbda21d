import { fileURLToPath } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { NewAttachment, NewMessage } from "../api/requests.js";
import { PerdureError } from "../base/errors.js";
import { tail } from "../base/text.js";

const NAME_LENGTH = 255;

/** The agent's tools take paths. A fragment, which editors use for a selection's lines, stays on. */
function placeOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    return uri;
  }
}

function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return placeOf(block.uri);
  return block.type === "resource" ? placeOf(block.resource.uri) : "";
}

function attachmentsOf(block: ContentBlock): NewAttachment[] {
  if (block.type === "audio") throw new PerdureError("invalid", "Perdure takes text, images and files, but no audio.");
  if (block.type === "image") return [{ mediaType: block.mimeType, data: block.data }];
  if (block.type !== "resource") return [];
  const { resource } = block;
  const name = tail(placeOf(resource.uri), NAME_LENGTH) || undefined;
  if ("text" in resource)
    return [{ name, mediaType: "text/plain", data: Buffer.from(resource.text).toString("base64") }];
  return [{ name, mediaType: resource.mimeType ?? "application/octet-stream", data: resource.blob }];
}

/** Editors cut a sentence into blocks around each mention, so the pieces are joined as a line. */
export function messageOfPrompt(blocks: readonly ContentBlock[]): NewMessage {
  const text = blocks
    .map(textOf)
    .reduce(
      (all, next) => (/\S/.test(all.at(-1) ?? "") && /^[\p{L}\p{N}/]/u.test(next) ? `${all} ${next}` : all + next),
      "",
    );
  const attachments = blocks.flatMap(attachmentsOf);
  return { text, ...(attachments.length > 0 && { attachments }) };
}
