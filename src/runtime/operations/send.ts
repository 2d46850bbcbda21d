import type { NewAttachment, NewMessage } from "../../api/requests.js";
import { hasCode, PerdureError } from "../../base/errors.js";
import type { EventOf } from "../../session/format/events.js";
import type { Address } from "../../session/format/schedule.js";
import type { Header, Source } from "../../session/format/state.js";
import { promptFor } from "../../session/policy/answers.js";
import { oldestAsked } from "../../session/policy/status.js";
import { chargeRequest } from "../access/owner-limits.js";
import type { Engine } from "../engine/engine.js";
import { type NewFile, storeFile } from "../log/contents.js";
import { checkNotSubagent, checkTextSize } from "./checks.js";
import { replaceStandIn } from "./stand-in-model.js";

/** Where a message came from, and where the run that it starts will answer. */
interface Origin {
  source: Source;
  replyTo?: Address;
}

const NOT_BASE64 = /[^\w+/=\s-]/;

function decode({ settings }: Engine, { name = "attachment", mediaType, data }: NewAttachment): NewFile {
  const limit = settings.limits.attachmentBytes;
  // Line breaks make base64 a little longer, so the length alone refuses only what is far over.
  const bytes = data.length > limit * 2 ? undefined : Buffer.from(data, "base64");
  if (!bytes || bytes.length > limit) {
    throw new PerdureError(
      "limit",
      `The attachment ${name} is over the limit of ${limit} bytes (limits.attachmentBytes).`,
    );
  }
  if (NOT_BASE64.test(data))
    throw new PerdureError("invalid", `The data of the attachment ${name} must be plain base64.`);
  return { name, mediaType, bytes };
}

/** Refuses a message that is empty or too large, and decodes its attachments. */
export function checkedFiles(engine: Engine, message: NewMessage): NewFile[] {
  checkTextSize(engine, "The message", message.text);
  const files = (message.attachments ?? []).map((file) => decode(engine, file));
  if (message.text.trim() === "" && files.length === 0) throw new PerdureError("invalid", "The message is empty.");
  return files;
}

/** Counts the request against its owner's limits. Past one, a message that is stored already is still acknowledged. */
async function chargeOrFind(
  engine: Engine,
  { id, owner }: Header,
  input: EventOf<"input">,
): Promise<number | undefined> {
  try {
    await chargeRequest(engine.store.records, owner, engine.now());
    return undefined;
  } catch (error) {
    if (input.key === undefined || !hasCode(error, "rate_limited")) throw error;
    // No log's head is 0, so this only looks the key up.
    const found = await engine.log.append(id, [input], { ifHead: 0 });
    if (found.kind === "duplicate") return found.seq;
    throw error;
  }
}

/** A chat shows no status, so a message that must wait for the operator is answered with that. */
function stillWaiting(header: Header, { replyTo: to }: Origin): EventOf<"outgoing">[] {
  const pending = header.pending.find(({ by }) => by);
  return to && pending && !oldestAsked(header) ? [{ type: "outgoing", to, message: promptFor(pending) }] : [];
}

/** Resolves once the message is on disk. */
export async function send(
  engine: Engine,
  header: Header,
  message: NewMessage,
  origin: Origin = { source: { kind: message.automated ? "program" : "person" } },
): Promise<{ seq: number }> {
  checkNotSubagent(header);
  const files = checkedFiles(engine, message);
  const input: EventOf<"input"> = {
    type: "input",
    text: message.text,
    // What comes of a webhook that names no chat goes to the one in which the session last spoke.
    ...(origin.source.kind === "webhook" && { replyTo: header.run ? header.run.replyTo : header.lastReplyTo }),
    ...origin,
    key: message.key?.toWellFormed(),
    delivery: message.delivery ?? "queue",
    ...(message.answers !== undefined && { answers: message.answers }),
  };
  const earlier = await chargeOrFind(engine, header, input);
  if (earlier !== undefined) return { seq: earlier };
  await replaceStandIn(engine, header);
  const appended = await engine.gcHold.during(async () => {
    if (files.length > 0) input.attachments = await Promise.all(files.map((file) => storeFile(engine, file)));
    const events = [input, ...stillWaiting(header, origin)];
    const maxWaiting = engine.settings.limits.waitingInputs;
    return engine.scheduler.wakeWith(header.id, () => engine.log.append(header.id, events, { maxWaiting }));
  });
  if (appended.kind === "duplicate") return { seq: appended.seq };
  if (appended.kind !== "appended") throw new Error(`An input needs no lease, but the store said ${appended.kind}.`);
  return { seq: appended.entries[0]?.seq ?? appended.header.head };
}
