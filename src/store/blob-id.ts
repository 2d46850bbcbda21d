import { createHash } from "node:crypto";
import { PerdureError } from "../base/errors.js";
import { byteSlices } from "../base/slices.js";
import { BlobId } from "../session/format/content.js";

export function blobIdOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** `blobIdOf` for bytes that may be many. */
export async function hashBlob(bytes: Uint8Array): Promise<string> {
  const hash = createHash("sha256");
  for await (const slice of byteSlices(bytes)) hash.update(slice);
  return hash.digest("hex");
}

export function isBlobId(id: string): boolean {
  return BlobId.safeParse(id).success;
}

export function missingBlob(id: string, where: string): PerdureError {
  return new PerdureError("not_found", `There is no blob ${id} in ${where}. Restore it from a backup if it was lost.`);
}

export function damagedBlob(id: string, where: string): PerdureError {
  return new PerdureError("damaged", `The blob ${id} in ${where} is damaged. Restore it from a backup.`);
}

export async function verifiedBlob(id: string, bytes: Uint8Array, where: string): Promise<Uint8Array> {
  if ((await hashBlob(bytes)) === id) return bytes;
  throw damagedBlob(id, where);
}
