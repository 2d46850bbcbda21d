import type { Settlement } from "../../api/requests.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { EventOf } from "../../session/format/events.js";
import { type Header, LIMIT_QUESTION, type Pending } from "../../session/format/state.js";
import { nextInput } from "../../session/policy/decide.js";
import { statusOf } from "../../session/policy/status.js";
import { allowAlways } from "../access/rules.js";
import type { Engine } from "../engine/engine.js";
import { toOthersAsking } from "../log/family.js";
import { listingOf } from "../services.js";
import { deliveryOf, meansNo } from "../steps/converse.js";
import { checkTextSize, stillAtWork } from "./checks.js";
import { until } from "./until.js";

// What a person does to a session that is under way: stop it, answer it, put it to sleep.

export async function cancel(engine: Engine, header: Header): Promise<void> {
  const { id, exec } = header;
  if (exec !== undefined) engine.scheduler.held(id)?.interrupt("cancelled");
  // A process that stopped between two runs leaves the session running, and the run to stop has yet to begin.
  const next = header.run || exec !== undefined ? undefined : nextInput(header);
  const begin = next ? [await deliveryOf(engine, id, next.seq)] : [];
  const appended = await engine.log.append(id, [...begin, { type: "cancel_requested" }]);
  const run = appended.kind === "appended" ? appended.header.run : null;
  if (run) await until(engine, id, (now) => now.run?.id !== run.id);
}

function answerTo(engine: Engine, pending: Pending, settlement: Settlement): EventOf<"answered"> {
  const { id, kind, tool } = pending;
  const said = "answer" in settlement ? settlement.answer : settlement.reason;
  checkTextSize(engine, "The answer", said ?? "");
  const text = said === undefined ? undefined : engine.mask(said);
  if ("answer" in settlement) {
    if (kind === "approval") throw new PerdureError("invalid", `${id} is an approval: approve or deny it.`);
    return { type: "answered", id, allow: !(tool === LIMIT_QUESTION && meansNo(settlement.answer)), text };
  }
  if (settlement.allow && kind === "question" && tool !== LIMIT_QUESTION) {
    throw new PerdureError("invalid", `${id} is a question: answer or deny it.`);
  }
  return { type: "answered", id, allow: settlement.allow, text };
}

/** The store knows a repeat by its key, and drops an answer to nothing. */
async function checkIsRepeat(engine: Engine, header: Header, id: string): Promise<void> {
  const probe = { type: "answered", id, allow: false } as const;
  const known = /^\w{1,64}$/.test(id) && (await engine.log.append(header.id, [probe], { ifHead: header.head }));
  if (known && known.kind === "duplicate") return;
  const pending = header.pending.map((each) => each.id).join(", ") || "nothing";
  throw new PerdureError("not_found", `Nothing is pending under the id "${oneLine(id, 64)}". Pending now: ${pending}.`);
}

export async function settle(engine: Engine, header: Header, id: string, settlement: Settlement): Promise<void> {
  const pending = header.pending.find((each) => each.id === id);
  if (!pending) return checkIsRepeat(engine, header, id);
  const answered = answerTo(engine, pending, settlement);
  const always = "always" in settlement && settlement.always && answered.allow && pending.kind === "approval";
  // The rule comes first, so that the run's next call already finds it.
  if (always) await allowAlways(engine, header, pending);
  await engine.log.append(header.id, [answered], { also: await toOthersAsking(engine, header, pending, answered) });
  engine.scheduler.wake(pending.child ?? header.id);
}

export async function sleep(engine: Engine, session: string): Promise<void> {
  const { header, held } = await listingOf(engine, session);
  if (statusOf(header) === "running" || header.tasks.length > 0) throw stillAtWork("sleep");
  // Taking it from another process is what makes that one let go.
  if (held && !engine.scheduler.held(session)) await engine.scheduler.hold(session, async () => undefined);
  await engine.scheduler.sleep(session, "when_idle");
}

/** A run that waits for a person gives way. One that is running does not. */
export async function endWaitingRun(engine: Engine, header: Header, what: string): Promise<void> {
  if (statusOf(header) === "running") throw stillAtWork(what);
  if (header.run) await cancel(engine, header);
}
