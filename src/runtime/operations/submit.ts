import type { Batch, LocalSessions, PastMessage } from "../../api/local-sessions.js";
import type { NewMessage } from "../../api/requests.js";
import { roomOf } from "../../session/context/tokens.js";
import { type Also, toOthersAsking } from "../../session/family.js";
import { NO_USAGE } from "../../session/format/content.js";
import type { Entry, SessionEvent } from "../../session/format/events.js";
import type { Header, Said } from "../../session/format/state.js";
import { answerTo } from "../../session/policy/answers.js";
import type { Appended } from "../../store/store.js";
import { chargeRequest } from "../access/owner-limits.js";
import type { Engine } from "../engine/engine.js";
import { storeFile, storeOutput } from "../log/contents.js";
import { listingOf } from "../services.js";
import { askerOf } from "../steps/converse.js";
import { checkNotSubagent, checkTextSize, isAtWork, stillAtWork } from "./checks.js";
import { checkedFiles } from "./send.js";
import { keepModel } from "./stand-in-model.js";
import { viewOf } from "./view.js";

async function saidOf(engine: Engine, message: NewMessage): Promise<Said> {
  const attachments = await Promise.all(checkedFiles(engine, message).map((file) => storeFile(engine, file)));
  const kind = message.automated ? "program" : "person";
  return { text: message.text, source: { kind }, ...(attachments.length > 0 && { attachments }) };
}

async function pastEvent(engine: Engine, header: Header, { role, ...message }: PastMessage): Promise<SessionEvent> {
  const { text } = message;
  if (role === "notice") return { type: "notice", text, audience: "both" };
  if (isAtWork(header)) throw stillAtWork("add history");
  if (role === "user") return { type: "said", ...(await saidOf(engine, message)) };
  return { type: "reply", model: "caller", parts: [{ type: "text", text }], finish: "stop", usage: NO_USAGE };
}

/** Undefined when the log has grown past `header`. */
async function append(engine: Engine, header: Header, batch: Batch): Promise<Entry[] | undefined> {
  const { annotation, configure = {}, history, approvals = [], message, outputs = [] } = batch;
  const events: SessionEvent[] = annotation ? [{ type: "annotated", ...annotation }] : [];
  checkNotSubagent(header);
  const also: Also[number][] = [];
  const askers: string[] = [];
  if (batch.charge) await chargeRequest(engine.store.records, header.owner, engine.now());
  if (Object.keys(configure).length > 0) events.push({ type: "configured", ...configure });
  for (const past of history) events.push(await pastEvent(engine, header, past));
  for (const { id, ...settlement } of approvals) {
    const pending = header.pending.find((each) => each.id === id);
    if (!pending) continue;
    const answered = answerTo(pending, settlement);
    checkTextSize(engine, "The answer", answered.text ?? "");
    const asker = await askerOf(engine, header, pending);
    events.push(answered);
    also.push(...toOthersAsking(header, asker, answered));
    askers.push(asker.id);
  }
  if (message) {
    const { key, delivery = "queue" } = message;
    events.push({ type: "input", ...(await saidOf(engine, message)), key, delivery });
  }
  for (const { call, text } of outputs) {
    const result = await storeOutput(engine, text, roomOf(await engine.models.get(configure.model ?? header.model)));
    events.push({ type: "call_finished", call, status: "ok", ...result });
  }
  const maxWaiting = engine.settings.limits.waitingInputs;
  const write = (): Promise<Appended> =>
    engine.log.append(header.id, events, { ifHead: header.head, also, maxWaiting });
  const givesWork = message || approvals.length + outputs.length > 0;
  const appended = await (givesWork ? engine.scheduler.wakeWith(header.id, write) : write());
  if (appended.kind === "head_moved") return undefined;
  for (const id of askers) engine.scheduler.wake(id);
  if (configure.model !== undefined) await keepModel(engine, header);
  return appended.kind === "appended" ? appended.entries : [];
}

export async function submit(
  engine: Engine,
  id: string,
  prepare: Parameters<LocalSessions["submit"]>[1],
): Promise<Entry[]> {
  for (;;) {
    const listed = await listingOf(engine, id);
    const batch = await prepare(viewOf(engine, listed));
    const entries = batch ? await engine.gcHold.during(() => append(engine, listed.header, batch)) : [];
    if (entries) return entries;
  }
}
