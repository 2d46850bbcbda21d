import { join } from "node:path";
import { codeOf, PerdureError } from "../../base/errors.js";
import { hashOf } from "../../base/secrets.js";
import type { Settings } from "../../config/settings.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { usableTools } from "../../runtime/operations/configure.js";
import { STAND_IN } from "../../runtime/operations/stand-in-model.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Store } from "../../store/store.js";
import { makeFolder, sweep, withScratch } from "../../workspace/snapshots/durable.js";

/** The same parts give the same id, which is how a second import finds the first. */
export function derivedId(...parts: (string | number)[]): string {
  const hex = hashOf(JSON.stringify(parts));
  return `session-${hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5")}`;
}

/** What an imported session takes from this home, whatever its source says. */
export function localSettings(engine: Engine): Pick<Header, "owner" | "model" | "approve" | "tools"> {
  const model = engine.defaultModel ?? STAND_IN;
  return { owner: ADMIN, model, approve: engine.settings.approve, tools: usableTools(engine, ADMIN, undefined) };
}

export function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeperThan(item, depth - 1));
}

/** A private folder in the home. Folders that killed processes left are removed first. */
export async function withHomeScratch<T>({ home }: Settings, use: (folder: string) => Promise<T>): Promise<T> {
  const parent = join(home, "transfers");
  await makeFolder(parent);
  await sweep(parent);
  return withScratch(parent, use);
}

/** Whether a failure concerns only the file being imported, so that the next may still succeed. */
export function isSourceError(error: unknown): boolean {
  if (error instanceof PerdureError) return ["invalid", "limit", "conflict"].includes(error.code);
  return ["ENOENT", "EACCES", "EPERM", "EISDIR", "ELOOP"].includes(codeOf(error) ?? "");
}

/** A log up to the header's head, a page at a time. */
export async function* entriesOf(
  store: Pick<Store, "read">,
  { id, head }: Header,
  types?: readonly EntryType[],
): AsyncIterable<Entry> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: Entry[] = await store.read(id, { after, before: head + 1, limit: 200, types });
    yield* page;
    after = page.at(-1)?.seq;
  }
}
