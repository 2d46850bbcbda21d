import type { Comparison, RewindPreview } from "../../api/comparison.js";
import type { PreviewRewind, Sides } from "../../api/requests.js";
import type { Point } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { hashOf } from "../../base/secrets.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import type { Compared, Detail, Planned } from "../../workspace/snapshots/snapshots.js";
import { boundElsewhere } from "../cluster/bound.js";
import type { Engine } from "../engine/engine.js";
import { changesBetween, checkpointAt, checkpointNow } from "../resources/checkpoints.js";
import { sessionFilesOf } from "../resources/session-resources.js";
import { findSession } from "./find.js";
import { historyOf } from "./history.js";
import { stateAt } from "./state-at.js";

export const NO_CHANGES: Comparison = { files: [], leftOut: [], patch: "", truncated: false };
const NO_PLAN: Planned = { ...NO_CHANGES, stamp: "" };
const MOST_SAVED_EDITS = 20;

export async function checkpointOfEntry(engine: Engine, header: Header, seq: number): Promise<Checkpoint | null> {
  return checkpointAt(engine, header, await stateAt(engine, header, seq));
}

/** The session's directory, if its files are in it on this machine. */
export async function directoryOf(engine: Engine, header: Header): Promise<string | undefined> {
  if (boundElsewhere(engine, header) !== undefined) return undefined;
  return (await engine.workspaces.files(sessionFilesOf(header)).catch(() => undefined))?.root;
}

async function filesNow(engine: Engine, header: Header): Promise<Compared & { snapshot: Checkpoint | null }> {
  const snapshot = await checkpointNow(engine, header);
  return { snapshot, directory: snapshot ? await directoryOf(engine, header) : undefined };
}

export async function compare(engine: Engine, header: Header, request: Sides & Detail): Promise<Comparison> {
  const { workspaces } = engine;
  if (request.with !== undefined) {
    const other = await findSession(engine, header.owner, request.with);
    return workspaces.compare(await filesNow(engine, header), await filesNow(engine, other.header), request);
  }
  const from = request.from === undefined ? header.origin : await checkpointOfEntry(engine, header, request.from);
  const to = request.to === undefined ? undefined : await checkpointOfEntry(engine, header, request.to);
  if (!from) return NO_CHANGES;
  return workspaces.compare({ snapshot: from }, to ? { snapshot: to } : await filesNow(engine, header), request);
}

/** What restoring the files of entry `to` would do. `now` is what it starts from. */
export async function plannedRestore(
  engine: Engine,
  header: Header,
  to: number,
  detail: Detail,
): Promise<{ planned: Planned; now?: Checkpoint }> {
  const target = await checkpointOfEntry(engine, header, to);
  const now = target?.files ? await checkpointNow(engine, header) : null;
  if (!target || !now) return { planned: NO_PLAN };
  const directory = engine.workspaces.pathOf(header.workspace);
  return { planned: await engine.workspaces.previewRestore({ snapshot: now, directory }, target, detail), now };
}

/** The paths that changed outside the session's steps after entry `to`, whether a checkpoint has them yet or not. */
async function handEditsSince(engine: Engine, header: Header, to: number, now: Checkpoint): Promise<Set<string>> {
  const range = { after: to, newestFirst: true, limit: MOST_SAVED_EDITS, types: ["checkpoint"] } as const;
  const spans: [Checkpoint | null, Checkpoint][] = [[header.checkpoint, now]];
  for (const entry of await engine.store.read(header.id, range)) {
    if (entry.type !== "checkpoint" || (entry.reason !== "hand_edits" && entry.reason !== "run")) continue;
    spans.push([(await stateAt(engine, header, entry.seq - 1)).header.checkpoint, entry.checkpoint]);
  }
  const paths = new Set<string>();
  for (const [before, after] of spans) {
    const changes = before ? await changesBetween(engine, before, after) : [];
    if (typeof changes !== "string") for (const { path } of changes) paths.add(path);
  }
  return paths;
}

function leavingFor(points: readonly Point[], to: number): RewindPreview["leaving"] {
  const kept = new Set([points.findLast(({ seq }) => seq <= to)?.seq]);
  for (const { seq, parent } of points.toReversed()) if (kept.has(seq) && parent !== null) kept.add(parent);
  return points
    .filter(({ seq, kind, abandoned }) => !abandoned && !kept.has(seq) && (kind === "turn" || kind === "command"))
    .map(({ seq, label }) => ({ seq, label }));
}

export async function previewRewind(engine: Engine, header: Header, request: PreviewRewind): Promise<RewindPreview> {
  const { to, scope = "all", path } = request;
  if (scope === "conversation") await stateAt(engine, header, to);
  const { planned, now } =
    scope === "conversation" ? { planned: NO_PLAN } : await plannedRestore(engine, header, to, { path });
  if (path !== undefined) return { ...planned, stamp: "", handEdited: [], leaving: [] };
  const edited = now && planned.files.length > 0 ? await handEditsSince(engine, header, to, now) : new Set();
  const handEdited = planned.files.filter((file) => edited.has(file.path) || edited.has(file.from));
  const [next] = await engine.store.read(header.id, { after: to, limit: 1 });
  const keeps = next?.type === "run_ended" ? next.seq : to;
  const leaving = scope === "files" ? [] : leavingFor((await historyOf(engine, header)).points, keeps);
  const types = ["input", "said", "reply", "rewound", "cleared"] as const;
  const [last] = await engine.store.read(header.id, { newestFirst: true, limit: 1, types });
  const stamp = stampOf(to, scope, planned.stamp, last?.seq, leaving.at(-1)?.seq);
  return { ...planned, stamp, handEdited: handEdited.map((file) => file.path), leaving };
}

export function stampOf(...parts: unknown[]): string {
  return hashOf(JSON.stringify(parts)).slice(0, 32);
}

export function checkNotStale(expected: string, { stamp }: { stamp: string }, action: string): void {
  if (stamp === expected) return;
  throw new PerdureError(
    "conflict",
    `Nothing was changed, because the ${action} would no longer do what its preview showed. Look at the new preview first.`,
  );
}
