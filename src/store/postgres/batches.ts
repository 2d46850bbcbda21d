import { setImmediate as nextTurn } from "node:timers/promises";

const MOST_ITEMS = 64;

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result | undefined): void;
  reject(error: unknown): void;
}

/**
 * Serves many callers with one statement: those that came while the last one ran share the next. A round trip costs both
 * sides more than the rows in it. No item joins a statement that was sent before it came, and items keep their order.
 */
export class Batches<Item, Result> {
  private readonly waiting: Waiting<Item, Result>[] = [];
  private running = false;

  /** `run` gives a row for each item that has a result, with the item's `place`, counted from 1. */
  constructor(private readonly run: (items: Item[]) => Promise<(Result & { place: number })[]>) {}

  add(item: Item): Promise<Result | undefined> {
    if (!this.running) void this.drain();
    return new Promise((resolve, reject) => this.waiting.push({ item, resolve, reject }));
  }

  private async drain(): Promise<void> {
    this.running = true;
    do {
      await nextTurn();
      const batch = this.waiting.splice(0, MOST_ITEMS);
      try {
        const rows = new Map((await this.run(batch.map(({ item }) => item))).map((row) => [row.place, row]));
        for (const [at, { resolve }] of batch.entries()) resolve(rows.get(at + 1));
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    } while (this.waiting.length > 0);
    this.running = false;
  }
}

/**
 * SQL: rows from array parameters, the first of which is `$first`. The arrays' lengths are kept from the planner, or it
 * would plan the statement anew each time.
 */
export function rowsFrom(first: number, columns: Readonly<Record<string, string>>): string {
  const arrays = Object.values(columns).map((type, at) => `(SELECT $${first + at}::${type}[])`);
  return `unnest(${arrays.join(", ")}) WITH ORDINALITY AS given (${Object.keys(columns).join(", ")}, place)`;
}

/** The parameters that `rowsFrom` takes, for rows that list their values in the order of its columns. */
export function arraysOf(columns: object, rows: readonly (readonly unknown[])[]): unknown[][] {
  return Object.keys(columns).map((_, at) => rows.map((row) => row[at]));
}
