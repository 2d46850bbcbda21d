import { isAbsolute } from "node:path";
import { PerdureError } from "../../../base/errors.js";
import { fingerprint } from "../../../base/hash.js";
import { oneLine } from "../../../base/text.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import { loadState } from "../../../runtime/log/load-state.js";
import { locate } from "../../../runtime/operations/configure.js";
import { noteStandIn } from "../../../runtime/operations/stand-in-model.js";
import { stateAt } from "../../../runtime/operations/state-at.js";
import { rewound } from "../../../session/fold/rebase.js";
import type { Header, Spawn } from "../../../session/format/state.js";
import { derivedId, localSettings } from "../../shared/helpers.js";
import type { Format } from "../formats/format.js";
import type { Turn } from "../read/turns.js";
import { type ChildFinder, HistoryWriter, sessionInUse } from "./history-writer.js";
import { digestOf, type Progress, progressEvent, readProgress } from "./progress.js";

const TITLE_LENGTH = 80;
/** `created` and the first progress entry. */
const OPENING_ENTRIES = 2;

/** One conversation of a transcript. */
export interface Thread {
  path: string;
  format: Format;
  /** The same in every copy of the transcript. Undefined when it has no id. */
  identity: string | undefined;
  records: number;
  title?: string;
  cwd?: string;
  spawn: { parent: Header; call: string } | undefined;
  turns: Generator<Turn>;
  childrenOf(parent: Header): ChildFinder;
}

export interface Imported {
  header: Header;
  /** How many messages were new. */
  added: number;
}

export function sessionIdFor(format: Format, identity: string, attempt = 0): string {
  return derivedId(format.key, identity, attempt);
}

async function workspaceOf(
  engine: Engine,
  id: string,
  { cwd, spawn }: Thread,
): Promise<Pick<Header, "workspace" | "project">> {
  if (spawn) return { workspace: spawn.parent.workspace, project: spawn.parent.project };
  const workspace = { kind: "managed", name: id } as const;
  if (!cwd) return { workspace, project: null };
  try {
    if (isAbsolute(cwd)) return await locate(engine, cwd);
  } catch (error) {
    if (!(error instanceof PerdureError)) throw error;
  }
  return { workspace, project: { id: `gone-${fingerprint(cwd)}`, root: engine.mask(cwd) } };
}

async function create(engine: Engine, id: string, thread: Thread, progress: Progress, at: number): Promise<Header> {
  const { parent, call = "" } = thread.spawn ?? {};
  const spawn: Spawn | undefined = parent && {
    ancestors: [...(parent.spawn?.ancestors ?? []), parent.id],
    call,
    mode: "read",
  };
  const place = await workspaceOf(engine, id, thread);
  const header = await engine.log.create([
    { type: "created", id, name: null, ...localSettings(engine), ...place, spawn, at },
    progressEvent(progress, at),
  ]);
  await noteStandIn(engine, id);
  return header;
}

/** The session that this thread was imported into, or a new one, with what it holds. */
async function sessionFor(engine: Engine, thread: Thread, first: Turn): Promise<{ header: Header; known: Progress }> {
  const { message, at } = first;
  // A reply may be longer in a later copy of the file, so its digest can't identify the conversation.
  const opening = message.kind === "reply" ? 0 : digestOf(message);
  for (let attempt = 0; ; attempt++) {
    const id = sessionIdFor(thread.format, thread.identity ?? `${opening}/${at}`, attempt);
    const header = (await engine.store.get(id))?.header;
    const fresh = { opening, records: 0, from: 0, digests: [], ends: [] };
    if (!header) return { header: await create(engine, id, thread, fresh, at ?? engine.now()), known: fresh };
    const known = await readProgress(engine.store, header);
    if (known?.opening === opening) return { header, known };
  }
}

/** Rewinds to `seq`, since the transcript has undone or extended messages that were imported before. */
async function dropFrom(engine: Engine, writer: HistoryWriter, thread: Thread, seq: number): Promise<void> {
  const { header } = writer.state;
  const [own] = await engine.store.read(header.id, { types: ["input", "exec_started", "cleared"], limit: 1 });
  if (own) {
    const problem = `${thread.path} has changed messages that were imported before, and the session has gone on here`;
    return engine.warn(`${problem}. Both versions are kept, the newer one at the end.`);
  }
  const target = {
    scope: "conversation",
    state: await stateAt(engine, header, seq),
    checkpoint: header.checkpoint,
  } as const;
  writer.add(rewound(writer.state, target, writer.at));
}

function noticeFor({ format }: Thread, { workspace, project }: Header): string {
  const tools = `The conversation above was imported from ${format.name}. Its calls used that program's tools: use only those that you have now.`;
  if (workspace.kind === "directory" || !project) return tools;
  return `${tools} Its directory, ${project.root}, is not on this machine, so your workspace does not hold those files.`;
}

/** Adds what the session lacks. Undefined when the thread holds no message. */
export async function importThread(engine: Engine, thread: Thread): Promise<Imported | undefined> {
  const { turns, records, format } = thread;
  let next = turns.next();
  if (next.done) return undefined;
  const { header, known } = await sessionFor(engine, thread, next.value);
  const progress = { ...known, records: Math.max(records, known.records), from: 0, digests: [], ends: [] };
  const writer = new HistoryWriter(engine, await loadState(engine.store, header), progress, thread.childrenOf(header));

  let shared = 0;
  for (; !next.done && digestOf(next.value.message) === known.digests[shared]; next = turns.next()) {
    writer.skip(next.value, known.ends[shared++] ?? 0);
  }
  const differs = shared < known.digests.length && (!next.done || records > known.records);
  if (records < known.records) {
    if (differs) engine.warn(`${thread.path} is shorter than the copy that was imported before, so that one stays.`);
    return { header, added: 0 };
  }
  if ((differs || !next.done) && (header.run || header.inbox.length > 0)) throw sessionInUse(header.id);
  if (differs) await dropFrom(engine, writer, thread, known.ends[shared - 1] ?? OPENING_ENTRIES);

  let added = 0;
  let command: string | undefined;
  for (; !next.done; next = turns.next(), added++) {
    const { message } = next.value;
    if (message.kind === "said" && message.text.startsWith("/")) command ??= message.text;
    // The prefix keeps these replies from being replayed as the session's own model's.
    const named =
      message.kind === "reply" ? { ...message, model: `${format.key}:${message.model || "unknown"}` } : message;
    await writer.write({ ...next.value, message: named }, digestOf(message));
  }
  const current = writer.state.header.title;
  const title = oneLine(engine.mask(thread.title || current || command || ""), TITLE_LENGTH);
  if (added > 0) writer.add({ type: "notice", audience: "model", text: noticeFor(thread, header) });
  // Naming the model drops the other tool's token count, which included its own instructions and tools.
  if (added > 0 || title !== current) writer.add({ type: "configured", title, model: header.model });
  await writer.flush();
  return { header: writer.state.header, added };
}
