import { createReadStream } from "node:fs";
import { PerdureError } from "../../base/errors.js";
import { describeIssues, parseInput } from "../../base/validate.js";
import type { Limits } from "../../config/settings.js";
import { filesOf } from "../../session/context/media.js";
import { blobsOf, checkpointsOf } from "../../session/format/event-table.js";
import { Entry, isBase } from "../../session/format/events.js";
import { isDeeperThan } from "../shared/helpers.js";
import { linesOf } from "../shared/json-lines.js";
import { parseObject } from "../transcripts/formats/fields.js";
import { blobMember, damagedBundle, logMember, memberFile, type Unpacked } from "./archive.js";

/** How deep an entry holds a call's arguments, at most. */
const ENTRY_DEPTH = 10;
const LATEST_DATE = 8.64e15;

export interface OpenBundle extends Unpacked {
  path: string;
  folder: string;
  limits: Limits;
}

/** Every blob that an entry names, in its copy of the context too. */
export function blobsNamedBy(entry: Entry): string[] {
  const items = isBase(entry) ? (entry.state?.context.items ?? []) : [];
  const results = items.flatMap((item) => (item.kind === "reply" ? item.results : []));
  return [
    ...blobsOf(entry),
    ...items.flatMap(filesOf).map(({ blob }) => blob),
    ...results.flatMap((result) => result?.blob ?? []),
    ...checkpointsOf(entry).flatMap(({ shell }) => shell ?? []),
  ];
}

function timesOf(entry: Entry): number[] {
  if (entry.type === "delivered") return [entry.at, entry.arrivedAt];
  if (entry.type === "scheduled") return [entry.at, entry.schedule.nextAt];
  const items = isBase(entry) ? (entry.state?.context.items ?? []) : [];
  return [entry.at, ...items.flatMap((item) => (item.kind === "input" ? [item.at] : []))];
}

function problemWith(entry: Entry, seq: number, { members }: OpenBundle): string | undefined {
  if (entry.seq !== seq || (entry.type === "created") !== (seq === 1)) return "is out of order";
  if (isBase(entry) && !entry.state) return "lacks its state";
  if (entry.type === "rewound" && (entry.to < 1 || entry.to >= seq)) return "rewinds to no earlier entry";
  if (timesOf(entry).some((time) => Math.abs(time) > LATEST_DATE)) return "has a time that is no date";
  // Otherwise a bundle could read this home's blobs by naming them.
  const missing = blobsNamedBy(entry).find((blob) => !members.has(blobMember(blob)));
  return missing && `names the blob ${missing}, which is not in the bundle`;
}

/** One session's entries, checked, with the length of each. */
export async function* readLog(bundle: OpenBundle, index: number): AsyncIterable<[Entry, length: number]> {
  const { path, folder, limits, members, manifest } = bundle;
  const name = logMember(index);
  if (!members.has(name)) throw damagedBundle(path, `${name} is missing`);
  let seq = 0;
  for await (const lines of linesOf(createReadStream(memberFile(folder, name)), limits.importLineBytes)) {
    for (const { number, text } of lines) {
      const where = `line ${number} of ${name}`;
      if (text === undefined) {
        throw new PerdureError(
          "limit",
          `In ${path}, ${where} has more than ${limits.importLineBytes} bytes (limits.importLineBytes).`,
        );
      }
      const value = parseObject(text);
      if (isDeeperThan(value, limits.jsonDepth + ENTRY_DEPTH))
        throw damagedBundle(path, `${where} is nested too deeply`);
      const { data: entry, error } = parseInput(Entry, value);
      const problem = error
        ? `is no entry that this Perdure knows (${describeIssues(error)})`
        : problemWith(entry, ++seq, bundle);
      if (!entry || problem) throw damagedBundle(path, `${where} ${problem}`);
      yield [entry, text.length];
    }
  }
  if (seq !== manifest.sessions[index]?.entries) throw damagedBundle(path, `${name} is not as long as it should be`);
}
