import type { Settlement } from "../../api/requests.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { toOthersAsking } from "../../session/family.js";
import type { Header } from "../../session/format/state.js";
import { answerTo, keptAnswer } from "../../session/policy/answers.js";
import { nextInput } from "../../session/policy/decide.js";
import { statusOf } from "../../session/policy/status.js";
import { allowAlways } from "../access/rules.js";
import type { Engine } from "../engine/engine.js";
import { listingOf } from "../services.js";
import { askerOf, deliveryOf } from "../steps/converse.js";
import { checkTextSize, stillAtWork } from "./checks.js";
import { until } from "./until.js";

// What a person does to a session that is under way: stop it, answer it, put it to sleep.

export async function cancel(engine: Engine, header: Header): Promise<void> {
  const { id, exec } = header;
  if (exec !== undefined) engine.scheduler.interrupt(id);
  // A process that stopped between two runs leaves the session running, and the run to stop has yet to begin.
  const next = header.run || exec !== undefined ? undefined : nextInput(header);
  const begin = next ? [await deliveryOf(engine, id, next.seq)] : [];
  const appended = await engine.log.append(id, [...begin, { type: "cancel_requested" }]);
  const run = appended.kind === "appended" ? appended.header.run : null;
  if (run) await until(engine, id, (now) => now.run?.id !== run.id);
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
  const answered = answerTo(pending, settlement);
  checkTextSize(engine, "The answer", answered.text ?? "");
  const always = "always" in settlement && settlement.always && answered.allow && pending.kind === "approval";
  // The rule comes first, so that the run's next call already finds it.
  if (always) await allowAlways(engine, header, pending);
  const asker = await askerOf(engine, header, pending);
  const kept = "answer" in settlement ? keptAnswer(pending, settlement.answer) : [];
  await engine.log.append(header.id, [answered, ...kept], { also: toOthersAsking(header, asker, answered) });
  engine.scheduler.wake(asker.id);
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
