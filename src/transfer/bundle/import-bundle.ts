import { readFile } from "node:fs/promises";
import { z } from "zod";
import { Name } from "../../api/requests.js";
import { hasCode, PerdureError } from "../../base/errors.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { deleteSession } from "../../runtime/operations/delete.js";
import { allows } from "../../runtime/resources/run-setup.js";
import { UNTRUSTED_FILES } from "../../runtime/resources/session-resources.js";
import { listingOf } from "../../runtime/services.js";
import type { Checkpoint } from "../../session/format/checkpoint.js";
import { checkpointsOf } from "../../session/format/event-table.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import { maskStrings } from "../../session/format/mask.js";
import type { Header } from "../../session/format/state.js";
import { dueAt } from "../../session/policy/status.js";
import { createSnapshots } from "../../workspace/snapshots/index.js";
import { derivedId, localSettings, withHomeScratch } from "../shared/helpers.js";
import { UnfinishedWork } from "../shared/unfinished-work.js";
import { sessionInUse } from "../transcripts/write/history-writer.js";
import { blobMember, damagedBundle, logMember, memberFile, readArchive, SNAPSHOTS } from "./archive.js";
import { blobsNamedBy, type OpenBundle, readLog } from "./read-log.js";
import { type Destination, PAUSED, Relocation } from "./relocate.js";
import { trustEvents, type Withheld, withheldNotice } from "./trust.js";

/** Marks an import as finished. */
const IMPORTED = "imported-bundle";
const Imported = z.object({ trusted: z.boolean() });
const BATCH_LENGTH = 2 << 20;
const LONGEST_BATCH = 256 << 20;
const STOPPED = "The run was under way when the session was exported. Send a message to go on.";

interface Contents {
  checkpoints: Map<string, Checkpoint>;
  blobs: Set<string>;
  /** The shell state and schedules of the bundle's own session, which need --trust. */
  withheld: Withheld;
}

function keyOf({ files, git }: Checkpoint): string {
  return JSON.stringify([files, git]);
}

function destinationOf(engine: Engine, { manifest }: OpenBundle, ids: readonly string[], index: number): Destination {
  const { owner, approve, tools } = localSettings(engine);
  const ancestors: string[] = [];
  for (let up = manifest.sessions[index]?.parent; typeof up === "number"; up = manifest.sessions[up]?.parent) {
    ancestors.unshift(ids[up] ?? "");
  }
  const id = ids[index] ?? "";
  return {
    id,
    owner,
    approve,
    ancestors,
    sessionId: (old) => ids[manifest.sessions.findIndex((session) => session.id === old)],
    // Commands name a schedule by its id alone, and the original may be in this home too.
    scheduleId: (old) => derivedId(id, old).slice(-8),
    tools: (asked) => asked.filter((name) => tools.some((pattern) => allows(pattern, name))),
    checkpoint: (checkpoint) => checkpoint,
  };
}

/** Validates every log, and lists what they refer to, before anything is stored. */
async function scan(engine: Engine, bundle: OpenBundle, ids: readonly string[]): Promise<Contents> {
  const found: Contents = { checkpoints: new Map(), blobs: new Set(), withheld: { checkpoint: null, schedules: [] } };
  for (const index of ids.keys()) {
    const relocation = new Relocation(destinationOf(engine, bundle, ids, index));
    for await (const [given] of readLog(bundle, index)) {
      const entry = relocation.next(given);
      for (const checkpoint of checkpointsOf(given)) found.checkpoints.set(keyOf(checkpoint), checkpoint);
      for (const blob of blobsNamedBy(entry)) found.blobs.add(blob);
    }
    if (index === 0) found.withheld = relocation.header;
  }
  return found;
}

async function storeBlobs({ blobs }: Engine, { folder }: OpenBundle, ids: Iterable<string>): Promise<void> {
  for (const id of ids) await blobs.put(await readFile(memberFile(folder, blobMember(id))));
}

/** Returns the function that maps a checkpoint of the bundle to its copy in this home. */
async function storeSnapshots(
  engine: Engine,
  bundle: OpenBundle,
  { checkpoints }: Contents,
  trust: boolean,
): Promise<Destination["checkpoint"]> {
  if (checkpoints.size > 0 && !bundle.members.has(SNAPSHOTS))
    throw damagedBundle(bundle.path, `${SNAPSHOTS} is missing`);
  const pack = memberFile(bundle.folder, SNAPSHOTS);
  const stored = checkpoints.size > 0 ? await createSnapshots(engine).importPack(pack, [...checkpoints.values()]) : [];
  if (!trust && stored[0]) await engine.store.records.put(UNTRUSTED_FILES, stored[0].store, true);
  const here = new Map(stored.map((checkpoint) => [keyOf(checkpoint), checkpoint]));
  return (old) => {
    const snapshot = here.get(keyOf(old));
    if (!snapshot) throw new Error("A checkpoint was not scanned.");
    return { ...snapshot, shell: trust ? old.shell : null, services: trust ? old.services : 0 };
  };
}

function paused(entry: Entry): Entry {
  if (entry.type !== "scheduled") return entry;
  return { ...entry, schedule: { ...entry.schedule, paused: entry.schedule.paused || PAUSED } };
}

/** Commits only where the session is idle, so that no gateway resumes a run of a half-imported log. */
async function storeLog(engine: Engine, bundle: OpenBundle, index: number, to: Destination): Promise<Header> {
  const [relocation, unfinished] = [new Relocation(to), new UnfinishedWork()];
  let batch: SessionEvent[] = [];
  let [length, stored] = [0, 1];
  const commit = async (): Promise<Header> => {
    const appended = await engine.log.append(to.id, batch, { verbatim: true, ifHead: stored });
    if (appended.kind !== "appended") throw sessionInUse(to.id);
    [batch, length, stored] = [[], 0, appended.header.head];
    return appended.header;
  };
  for await (const [given, size] of readLog(bundle, index)) {
    // The log's writer trusts a carried state to be masked already, and a bundle's is not.
    const entry = relocation.next(paused(maskStrings(given, engine.mask)));
    unfinished.note(entry);
    if (entry.type === "created") await engine.log.create([entry]);
    else batch.push(entry);
    length += size;
    if (length >= BATCH_LENGTH && dueAt(relocation.header) === null && !relocation.header.run) await commit();
    if (length > LONGEST_BATCH)
      throw new PerdureError("limit", `One run in ${bundle.path} holds more than ${LONGEST_BATCH} bytes.`);
  }
  const { header } = relocation;
  batch = batch.concat(unfinished.closing(header, STOPPED).map((event) => ({ ...event, at: header.updatedAt })));
  return commit();
}

async function arrivalEvents(engine: Engine, { manifest }: OpenBundle, header: Header): Promise<SessionEvent[]> {
  const given = manifest.sessions[0]?.name;
  const wanted = given ? Name.safeParse(engine.mask(given)).data : undefined;
  const holders = await Promise.all(
    (wanted ? await engine.store.resolve(header.owner, wanted) : []).map((id) => engine.store.get(id)),
  );
  const name = holders.some((holder) => holder?.header.name === wanted) ? undefined : wanted;
  if (given && !name)
    engine.warn(`The name "${given}" is taken or not allowed here, so the imported session has none.`);
  const problem = engine.models.problem(header.model);
  const model = problem === undefined ? undefined : engine.defaultModel;
  if (problem !== undefined)
    engine.warn(model ? `${header.model} can't be used here, so the session goes on with ${model}.` : problem);
  const text =
    "This session was moved here from another place. Paths in the conversation above may no longer hold. Ignored files, such as installed dependencies, and background tasks did not come along.";
  return [
    { type: "configured", name, model },
    { type: "notice", audience: "model", text },
  ];
}

async function storeAll(
  engine: Engine,
  bundle: OpenBundle,
  ids: readonly string[],
  found: Contents,
  trust: boolean,
): Promise<void> {
  const checkpoint = await storeSnapshots(engine, bundle, found, trust);
  await storeBlobs(engine, bundle, found.blobs);
  const storeSession = (index: number): Promise<Header> =>
    storeLog(engine, bundle, index, { ...destinationOf(engine, bundle, ids, index), checkpoint });
  const header = await storeSession(0);
  for (let index = 1; index < ids.length; index++) await storeSession(index);
  const more = trust ? trustEvents(header, found.withheld) : withheldNotice(engine, bundle.path, found.withheld);
  await engine.log.append(header.id, [...(await arrivalEvents(engine, bundle, header)), ...more]);
}

/** A second import, with --trust. It needs the lease, since an awake session would not notice its new shell. */
async function trustLater(engine: Engine, bundle: OpenBundle, id: string, { withheld }: Contents): Promise<void> {
  const lease = await engine.store.claim(id);
  if (!lease)
    throw new PerdureError("conflict", `The session is awake. Run \`perdure sleep ${id}\`, and import again.`);
  try {
    await storeBlobs(engine, bundle, withheld.checkpoint?.shell ? [withheld.checkpoint.shell] : []);
    await engine.log.append(id, trustEvents(lease.header, withheld), { epoch: lease.epoch });
    if (lease.header.checkpoint) await engine.store.records.remove(UNTRUSTED_FILES, lease.header.checkpoint.store);
  } finally {
    await engine.store.release(id, lease.epoch);
  }
}

/** Removes what a killed import left, unless someone has used it since. */
async function clearUnfinished(engine: Engine, bundle: OpenBundle, id: string): Promise<void> {
  const header = (await engine.store.get(id))?.header;
  if (!header) return;
  if (header.updatedAt <= bundle.manifest.exportedAt) return deleteSession(engine, header);
  const advice = `To import it again, first run \`perdure delete ${id}\`.`;
  throw new PerdureError(
    "conflict",
    `An import of ${bundle.path} did not finish, and its session was changed since. ${advice}`,
  );
}

/** The same bundle always gives the same session, so a second import adds nothing. */
export function importBundle(engine: Engine, path: string, trust: boolean): Promise<{ id: string; changed: boolean }> {
  const { settings, store } = engine;
  return withHomeScratch(settings, async (folder) => {
    const { limits } = settings;
    const bundle: OpenBundle = { path, folder, limits, ...(await readArchive(path, folder, limits)) };
    const digests = bundle.manifest.sessions.map((_, index) => bundle.members.get(logMember(index)) ?? "");
    const id = derivedId("bundle", ...digests);
    const ids = digests.map((_, index) => (index === 0 ? id : derivedId(id, index)));
    const earlier = Imported.safeParse((await store.records.get(IMPORTED, id))?.value).data;
    if (earlier && (earlier.trusted || !trust)) return { id, changed: false };
    const found = await scan(engine, bundle, ids);
    if (earlier) await trustLater(engine, bundle, id, found);
    else {
      await clearUnfinished(engine, bundle, id);
      await storeAll(engine, bundle, ids, found, trust).catch(async (error: unknown) => {
        // A conflict means that another process has the session. The next import clears what can't be removed now.
        const isOurs = !hasCode(error, "conflict");
        if (isOurs)
          await listingOf(engine, id)
            .then(({ header }) => deleteSession(engine, header))
            .catch(() => undefined);
        throw error;
      });
    }
    await store.records.put(IMPORTED, id, { trusted: trust }, { session: id });
    return { id, changed: true };
  });
}
