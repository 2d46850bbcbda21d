import type { Cancel, Settlement } from "../../api/requests.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { rootOf, toOthersAsking } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header, Pending } from "../../session/format/state.js";
import { answerTo, keptAnswer } from "../../session/policy/answers.js";
import { nextInput } from "../../session/policy/decide.js";
import { undoAdvice } from "../../session/policy/decide-operation.js";
import { notice } from "../../session/policy/decision.js";
import { statusOf } from "../../session/policy/status.js";
import { allowAlways, checkMayWaive, chooseSandboxMode } from "../access/rules.js";
import type { Engine } from "../engine/engine.js";
import { listingOf } from "../services.js";
import { askerOf, deliveryOf } from "../steps/converse.js";
import { checkTextSize, stillAtWork } from "./checks.js";
import { afterCutOffCommand } from "./command.js";
import { update } from "./configure.js";
import { until } from "./until.js";

// What a person does to a session that is under way: stop it, answer it, put it to sleep.

/** How long another process gets to stop its work, beyond the time in which a dead node's lease runs out. */
const STOP_WITHIN_MS = 15_000;

/** Resolves when the work has ended, with what was not stopped. */
export async function cancel(engine: Engine, header: Header, { hold }: Cancel = {}): Promise<string[]> {
  const { id, exec, compaction } = header;
  // A command that has filled the disk must stop though nothing can be stored.
  if (exec !== undefined) engine.scheduler.interrupt(id);
  const held = header.inbox.filter(({ fromOwner }) => hold && fromOwner);
  const inbox = header.inbox.filter((waiting) => !held.includes(waiting));
  // A process that stopped between two runs leaves the session running, and the run to stop has yet to begin.
  const next = header.run || exec !== undefined ? undefined : nextInput({ ...header, inbox });
  const events: SessionEvent[] = next ? [await deliveryOf(engine, id, next.seq)] : [];
  for (const { seq } of held) events.push({ type: "queue_changed", input: seq, change: "held" });
  events.push({ type: "cancel_requested" });
  if (compaction) events.push({ type: "compaction_skipped" });
  const appended = await engine.log.append(id, events);
  if (appended.kind !== "appended") return [];
  const asked = appended.header;
  const hasEnded = (now: Header): boolean =>
    (!asked.run || now.run?.id !== asked.run.id) && (asked.exec === undefined || now.exec !== asked.exec);
  const deadline = engine.now() + engine.settings.leaseMs + STOP_WITHIN_MS;
  const isOverdue = (): boolean => engine.now() > deadline && !engine.scheduler.held(id);
  const after = hasEnded(asked) ? asked : await until(engine, id, (now) => hasEnded(now) || isOverdue());
  if (!hasEnded(after)) {
    const advice = "The request is stored, and holds when that process goes on or ends. It may be suspended.";
    throw new PerdureError("conflict", `The work has not stopped: another process holds the session. ${advice}`);
  }
  return [
    ...(asked.operation
      ? [
          `"${asked.exec}" was not stopped, since that would leave files half changed.${undoAdvice(asked.operation.plan)}`,
        ]
      : []),
    ...(after.tasks.length > 0 ? [`Background tasks were not stopped: ${after.tasks.join(", ")}.`] : []),
  ];
}

/** The store knows a repeat by its key, and drops an answer to nothing. */
async function checkIsRepeat(engine: Engine, header: Header, id: string): Promise<void> {
  const probe = { type: "answered", id, allow: false } as const;
  const known = /^\w{1,64}$/.test(id) && (await engine.log.append(header.id, [probe], { ifHead: header.head }));
  if (known && known.kind === "duplicate") return;
  const pending = header.pending.map((each) => each.id).join(", ") || "nothing";
  throw new PerdureError("not_found", `Nothing is pending under the id "${oneLine(id, 64)}". Pending now: ${pending}.`);
}

const ONLY_ONCE: SessionEvent = notice("people", 'This call takes no "always", so it was allowed once.');

async function enterSandboxMode(engine: Engine, header: Header, { id, offersSandbox }: Pending): Promise<void> {
  if (!offersSandbox)
    throw new PerdureError(
      "invalid",
      `${id} offers no sandbox mode, since that would not cover it. Answer it plainly.`,
    );
  await chooseSandboxMode(engine, header);
  const root = (await listingOf(engine, rootOf(header))).header;
  if (root.approve === "ask") await update(engine, root, { approve: "sandbox" });
}

export async function settle(
  engine: Engine,
  header: Header,
  id: string,
  settlement: Settlement,
  by: "owner" | "operator" = "owner",
): Promise<void> {
  const pending = header.pending.find((each) => each.id === id);
  if (!pending) return checkIsRepeat(engine, header, id);
  const answered = answerTo(pending, settlement, by);
  checkTextSize(engine, "The answer", answered.text ?? "");
  const always = "always" in settlement && settlement.always && answered.allow && pending.kind === "approval";
  if (always || ("sandbox" in settlement && settlement.sandbox)) checkMayWaive(engine, header.owner, "auto");
  // The rule comes first, so that the run's next call already finds it.
  if ("sandbox" in settlement && settlement.sandbox && answered.allow) await enterSandboxMode(engine, header, pending);
  if (always && !pending.once) await allowAlways(engine, header, pending);
  const asker = await askerOf(engine, header, pending);
  const kept = "answer" in settlement ? keptAnswer(pending, settlement.answer) : [];
  // The operator's context may hold rights that the owner's run must not get.
  if (by === "owner") engine.scheduler.callers.adopt(header, true);
  const events = [answered, ...kept, ...(always && pending.once ? [ONLY_ONCE] : [])];
  const also = toOthersAsking(header, asker, answered);
  await engine.scheduler.wakeWith(asker.id, () => engine.log.append(header.id, events, { also }));
}

export async function sleep(engine: Engine, session: string): Promise<void> {
  await afterCutOffCommand(engine, (await listingOf(engine, session)).header);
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
