import { hashBlob } from "../../store/blob-id.js";
import type { Blobs } from "../../store/blobs.js";

const PIECE_BYTES = 256 * 1024;

export interface Piece {
  blob: string;
  size: number;
}

/**
 * Stores a file as a list of blobs, given the list of its last version. What a transcript has gained becomes one new
 * piece, along with each short piece that is no longer than all that follows it. So the list stays short.
 */
export async function storePieces(blobs: Blobs, bytes: Buffer, earlier: readonly Piece[]): Promise<Piece[]> {
  const parts: (Piece | Buffer)[] = [];
  for (let rest = bytes; rest.length > 0; ) {
    const old = earlier[parts.length];
    const mayStay = old && (old.size === PIECE_BYTES || old.size > rest.length / 2);
    const stays = mayStay && old.blob === (await hashBlob(rest.subarray(0, old.size)));
    parts.push(stays ? old : rest.subarray(0, PIECE_BYTES));
    rest = rest.subarray(stays ? old.size : PIECE_BYTES);
  }
  return Promise.all(
    parts.map(async (part) => ("blob" in part ? part : { blob: await blobs.put(part), size: part.length })),
  );
}
