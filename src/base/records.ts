/** Small JSON values outside any log: tokens, rules, pairings, counters, the outbox. */
export interface StoredRecord {
  key: string;
  /** Validate it before use. */
  value: unknown;
  /** 1 when first written, and one more with each write. */
  version: number;
}

export interface PutOptions {
  /** Write only over this version. 0 means only if there is none. */
  ifVersion?: number;
  /** The record is deleted with this session. */
  session?: string;
  /** The record means nothing once this process is gone, so it need not survive a power cut. */
  transient?: boolean;
}

export interface Records<Kind extends string = string> {
  get(kind: Kind, key: string): Promise<StoredRecord | undefined>;
  /** In the byte order of their keys. */
  list(kind: Kind, query?: { prefix?: string; after?: string; limit?: number }): Promise<StoredRecord[]>;
  /** Durable when it resolves. False when `ifVersion` did not match. */
  put(kind: Kind, key: string, value: unknown, options?: PutOptions): Promise<boolean>;
  /** False when there was none, or `ifVersion` did not match. */
  remove(kind: Kind, key: string, options?: { ifVersion?: number }): Promise<boolean>;
  /** Adds to a number that starts at 0, and returns the sum. */
  add(kind: Kind, key: string, amount: number): Promise<number>;
  /** Every kind that has a record. */
  kinds(): Promise<string[]>;
}
