import { createWriteStream, existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { isDiskFull, PerdureError } from "../../base/errors.js";
import { boundElsewhere } from "../../runtime/cluster/bound.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { everyHeader, findSession } from "../../runtime/operations/find.js";
import { isSameCheckpoint } from "../../runtime/resources/checkpoints.js";
import { sessionFilesOf, usesWorkspace } from "../../runtime/resources/session-resources.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { blobsOf } from "../../session/format/event-table.js";
import type { Entry, EntryType } from "../../session/format/events.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import { realOf } from "../../workspace/layout.js";
import { sweep, withScratch } from "../../workspace/snapshots/durable.js";
import { createSnapshots } from "../../workspace/snapshots/index.js";
import { entriesOf } from "../shared/helpers.js";
import {
  blobMember,
  logMember,
  MANIFEST,
  type Manifest,
  type Member,
  memberFile,
  SNAPSHOTS,
  VERSION,
  writeArchive,
} from "./archive.js";
import { pathRedactor } from "./redact-paths.js";
import { type Destination, Relocation } from "./relocate.js";

interface FamilyMember {
  header: Header;
  parent: number | null;
  ancestors: string[];
}

/** What the exported logs refer to, and so must be in the bundle. */
interface Referenced {
  blobs: Set<string>;
  checkpoints: Map<string, Checkpoint>;
}

/** The session and its sub-agents, those that a fork inherited included. */
async function familyOf(engine: Engine, root: Header): Promise<FamilyMember[]> {
  const family: FamilyMember[] = [{ header: root, parent: null, ancestors: [] }];
  const seen = new Set([root.id]);
  for (const [parent, { header, ancestors }] of family.entries()) {
    const add = (child: Header | undefined): void => {
      if (!child || seen.has(child.id) || child.owner !== root.owner) return;
      seen.add(child.id);
      family.push({ header: child, parent, ancestors: [...ancestors, header.id] });
    };
    for await (const entry of entriesOf(engine.store, header, ["call_deferred"])) {
      if (entry.type === "call_deferred" && entry.child) add((await engine.store.get(entry.child))?.header);
    }
    for await (const child of everyHeader(engine, { scope: { childrenOf: header.id } })) add(child);
  }
  return family;
}

/** Every directory that the sessions have worked in, and the home directories, which hold a user's name. */
async function labelsFor(engine: Engine, family: readonly FamilyMember[]): Promise<Map<string, string>> {
  const { settings, store, workspaces } = engine;
  const labels = new Map<string, string>();
  const label = (path: string | undefined, name: string): void => {
    if (path) labels.set(path, name).set(realOf(path) ?? path, name);
  };
  label(settings.env.HOME || homedir(), "~");
  label(settings.home, "<home>");
  const types: EntryType[] = ["created", "configured", "forked"];
  for (const { header } of family) {
    for await (const entry of entriesOf(store, header, types)) {
      if ("project" in entry) label(entry.project?.root, "<project>");
      const ref = "workspace" in entry ? entry.workspace : undefined;
      const others = ref?.kind === "managed" ? [ref.source, ref.mountAt] : [];
      for (const path of [ref && workspaces.pathOf(ref), ...others]) label(path, "<workspace>");
    }
  }
  return labels;
}

/** An entry for files that changed since the last checkpoint. It goes into the bundle, and not into the log here. */
async function latestFiles(engine: Engine, header: Header): Promise<Entry | undefined> {
  const place = sessionFilesOf(header);
  const node = boundElsewhere(engine, header);
  if (node !== undefined) {
    engine.warn(`The session's directory is on the node ${node}, so the bundle has the files of its last checkpoint.`);
    return undefined;
  }
  if (!(await usesWorkspace(engine, header)) || !existsSync(engine.workspaces.pathOf(place.ref))) return undefined;
  const taken = await engine.workspaces.capture(place).catch((error: unknown) => {
    if (!isDiskFull(error)) throw error;
    engine.warn("The disk is full, so the bundle has the files of the session's last checkpoint.");
  });
  if (!taken) return undefined;
  const { checkpoint, notes } = taken;
  for (const note of notes) engine.warn(note);
  if (checkpoint.files === null || isSameCheckpoint(checkpoint, header.checkpoint)) return undefined;
  return { type: "checkpoint", seq: header.head + 1, at: header.updatedAt, checkpoint, reason: "hand_edits" };
}

function destinationOf(
  { header, ancestors }: FamilyMember,
  family: ReadonlySet<string>,
  referenced: Referenced,
): Destination {
  return {
    id: header.id,
    owner: ADMIN,
    approve: "ask",
    ancestors,
    sessionId: (id) => (family.has(id) ? id : undefined),
    scheduleId: (id) => id,
    tools: (tools) => tools,
    checkpoint(checkpoint: Checkpoint): Checkpoint {
      referenced.checkpoints.set(JSON.stringify(checkpoint), checkpoint);
      if (checkpoint.shell) referenced.blobs.add(checkpoint.shell);
      return { ...checkpoint, store: "bundle", packs: undefined };
    },
  };
}

async function writeLogs(
  engine: Engine,
  family: readonly FamilyMember[],
  folder: string,
  referenced: Referenced,
): Promise<Manifest> {
  const labels = await labelsFor(engine, family);
  const ids = new Set(family.map(({ header }) => header.id));
  const sessions: Manifest["sessions"] = [];
  for (const [index, member] of family.entries()) {
    const { header, parent } = member;
    const [redacted, relocation] = [pathRedactor(labels), new Relocation(destinationOf(member, ids, referenced))];
    const latest = index === 0 ? await latestFiles(engine, header) : undefined;
    const lineOf = (entry: Entry): string => {
      const exported = relocation.next(redacted(entry));
      for (const blob of blobsOf(exported)) referenced.blobs.add(blob);
      return `${JSON.stringify(exported)}\n`;
    };
    const lines = async function* (): AsyncIterable<string> {
      for await (const entry of entriesOf(engine.store, header)) yield lineOf(entry);
      if (latest) yield lineOf(latest);
    };
    await pipeline(lines, createWriteStream(memberFile(folder, logMember(index)), { mode: 0o600 }));
    sessions.push({ id: header.id, name: header.name, parent, entries: relocation.header.head });
  }
  return { version: VERSION, exportedAt: engine.now(), sessions };
}

/** The directory whose git history belongs to the snapshots. A fork that has not run yet has only its parent's. */
function historySource(engine: Engine, header: Header): string | undefined {
  if (boundElsewhere(engine, header) !== undefined) return undefined;
  const { workspace } = header;
  const path = engine.workspaces.pathOf(workspace);
  return workspace.kind === "managed" && !existsSync(path) ? workspace.source : path;
}

/** Only the admin's sessions are exported from a home. */
export async function findExportable(engine: Engine, reference: string): Promise<Header> {
  return (await findSession(engine, ADMIN, reference)).header;
}

/** Writes the session as it stands now. Nothing is added to its log, and it is not woken. */
export async function exportBundle(engine: Engine, header: Header, file: string): Promise<void> {
  const { settings, blobs } = engine;
  const write = async (folder: string): Promise<void> => {
    const referenced: Referenced = { blobs: new Set(), checkpoints: new Map() };
    const manifest = await writeLogs(engine, await familyOf(engine, header), folder, referenced);
    const files = manifest.sessions.map((_, index) => logMember(index));
    if (referenced.checkpoints.size > 0) {
      const [checkpoints, pack] = [[...referenced.checkpoints.values()], memberFile(folder, SNAPSHOTS)];
      const { notes } = await createSnapshots(engine).exportPack(checkpoints, historySource(engine, header), pack);
      for (const note of notes) engine.warn(note);
      files.push(SNAPSHOTS);
    }
    async function* members(): AsyncIterable<Member> {
      yield { name: MANIFEST, bytes: Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`) };
      for (const name of files) yield { name, file: memberFile(folder, name) };
      for (const id of referenced.blobs) yield { name: blobMember(id), bytes: await blobs.get(id) };
    }
    if ((await writeArchive(members(), file)) <= settings.limits.bundleBytes) return;
    throw new PerdureError(
      "limit",
      `The bundle would hold more than ${settings.limits.bundleBytes} bytes (limits.bundleBytes).`,
    );
  };
  // Beside the bundle, since the home's disk may be full.
  await sweep(dirname(file));
  return engine.gcHold.during(() => withScratch(dirname(file), write));
}
