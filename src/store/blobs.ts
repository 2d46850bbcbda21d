/** Immutable bytes, named by their SHA-256. */
export interface Blobs {
  /** Whether other machines see the same blobs. */
  readonly shared: boolean;
  /** Durable when it resolves. Storing the same bytes again costs no space, and renews their age. */
  put(bytes: Uint8Array): Promise<string>;
  /** Throws `not_found` for a missing blob, and `damaged` when the bytes don't match their name. */
  get(id: string): Promise<Uint8Array>;
  /** `get` in pieces, so that a large blob is never in memory whole. Each piece is valid until the next is asked for. */
  pieces?(id: string): AsyncIterable<Uint8Array>;
  has(id: string): Promise<boolean>;
  remove(id: string): Promise<void>;
  list(): AsyncIterable<{ id: string; bytes: number; storedAt: number }>;
}
