import type { Sessions } from "../../api/sessions.js";
import type { RunResult } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { merged } from "../../base/merged.js";
import { textOf } from "../../session/format/calls.js";
import { NO_USAGE } from "../../session/format/content.js";
import type { EntryOf } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import { statusOf } from "../../session/policy/status.js";
import { isOverdue } from "../../session/policy/waits.js";
import type { Engine } from "../engine/engine.js";
import { until } from "./until.js";
import { pendingOf } from "./view.js";

export type WaitOptions = NonNullable<Parameters<Sessions["wait"]>[1]>;

function isUnfinished({ inbox, run }: Header, input: number): boolean {
  return run?.inputs.includes(input) || inbox.some(({ seq }) => seq === input);
}

function isOver(header: Header, { input, tasks }: WaitOptions, now: number): boolean {
  const status = statusOf(header);
  if (status === "waiting") return !isOverdue(header, now);
  if (input !== undefined && !tasks) return !isUnfinished(header, input);
  return status !== "running" && !(tasks && header.tasks.length > 0);
}

/** An input that left the queue without running ends as a cancelled run that has no entry. */
async function endOfRunWith({ store }: Engine, header: Header, input: number): Promise<EntryOf<"run_ended">> {
  for (let after = input, limit = 1; after < header.head; limit = 50) {
    const page = await store.read(header.id, { after, limit, types: ["run_ended"] });
    for (const entry of page) if (entry.type === "run_ended" && entry.inputs.includes(input)) return entry;
    after = page.at(-1)?.seq ?? header.head;
  }
  const changes = await store.read(header.id, { after: input, types: ["queue_changed"] });
  const last = changes.findLast((entry) => entry.type === "queue_changed" && entry.input === input);
  if (last?.type === "queue_changed") {
    const error = `The message was ${last.change} before it ran.`;
    return { type: "run_ended", seq: 0, at: last.at, outcome: "cancelled", inputs: [input], error };
  }
  throw new PerdureError("not_found", `Entry ${input} is no message that this session ran.`);
}

async function lastEnding({ store }: Engine, { id, head }: Header): Promise<EntryOf<"run_ended"> | undefined> {
  const types = ["run_ended", "forked", "rewound", "cleared"] as const;
  const [entry] = await store.read(id, { before: head + 1, newestFirst: true, limit: 1, types });
  return entry?.type === "run_ended" ? entry : undefined;
}

/** The last reply before `before`, if it belongs to the same run, after the pieces that it continues. */
async function lastWords({ store }: Engine, session: string, before: number): Promise<string> {
  const types = ["reply", "run_ended", "forked", "said"] as const;
  const pieces: string[] = [];
  for (let next = before; ; ) {
    const [entry] = await store.read(session, { before: next, newestFirst: true, limit: 1, types });
    if (entry?.type !== "reply" || (pieces.length > 0 && !entry.unfinished)) return pieces.join("");
    pieces.unshift(textOf(entry.parts));
    next = entry.seq;
  }
}

async function endedRun(
  engine: Engine,
  header: Header,
  input?: number,
): Promise<{ ending?: EntryOf<"run_ended">; text: string }> {
  const known = engine.scheduler.held(header.id)?.lastRun;
  if (input !== undefined && known?.ending.inputs.includes(input)) return known;
  const ending = await (input === undefined ? lastEnding(engine, header) : endOfRunWith(engine, header, input));
  return { ending, text: ending?.seq ? await lastWords(engine, header.id, ending.seq) : "" };
}

export async function wait(engine: Engine, asked: Header, options: WaitOptions): Promise<RunResult> {
  const { id } = asked;
  const { input, signal } = options;
  if (input === undefined && !engine.scheduler.held(id)) engine.scheduler.callers.adopt(asked);
  const header = await until(engine, id, (now) => isOver(now, options, engine.now()), signal);
  const standing = { session: id, status: statusOf(header), head: header.head, pending: pendingOf(header) };
  if (input === undefined ? header.run : isUnfinished(header, input)) {
    return {
      ...standing,
      text: await lastWords(engine, id, header.head + 1),
      outcome: null,
      error: null,
      usage: header.run?.usage ?? NO_USAGE,
    };
  }
  const { ending, text } = await endedRun(engine, header, input);
  return merged(standing, {
    text,
    outcome: ending?.outcome ?? "completed",
    error: ending?.error ?? null,
    usage: ending?.usage ?? NO_USAGE,
    ...ending?.result,
  });
}
