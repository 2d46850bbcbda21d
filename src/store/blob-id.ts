import { createHash } from "node:crypto";
import { PerdureError } from "../base/errors.js";
import { BlobId } from "../session/format/content.js";

export function blobIdOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

export function isBlobId(id: string): boolean {
  return BlobId.safeParse(id).success;
}

export function missingBlob(id: string, where: string): PerdureError {
  return new PerdureError("not_found", `There is no blob ${id} in ${where}. Restore it from a backup if it was lost.`);
}

export function verifiedBlob(id: string, bytes: Uint8Array, where: string): Uint8Array {
  if (blobIdOf(bytes) === id) return bytes;
  throw new PerdureError("damaged", `The blob ${id} in ${where} is damaged. Restore it from a backup.`);
}
