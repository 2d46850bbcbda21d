import { roomOf } from "../../session/context/tokens.js";
import { parentOf, toAncestors } from "../../session/family.js";
import { lastTextOfRun, textOf } from "../../session/format/calls.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header, State } from "../../session/format/state.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { conclusionOf, endingEvents } from "../../session/policy/ending.js";
import { checkedConclusion } from "../agents/conclusion.js";
import { storeOutput } from "../log/contents.js";
import { changesBetween } from "../resources/checkpoints.js";
import type { Uses } from "../services.js";
import type { Commit, SessionView } from "./step.js";

const MOST_FILES_NAMED = 50;
const SMALLEST_WINDOW = { window: 8000 };

async function changesOfFork(services: Uses<"workspaces">, header: Header): Promise<string> {
  if (header.spawn?.mode !== "fork" || !header.checkpoint) return "";
  const files = await changesBetween(services, header.origin, header.checkpoint);
  if (typeof files === "string") return `\n\n[${files}]`;
  if (files.length === 0) return "\n\n[It changed no files.]";
  const named = files.slice(0, MOST_FILES_NAMED).map(({ path, status }) => `${status} ${path}`);
  const more = files.length > named.length ? [`and ${files.length - named.length} more`] : [];
  return `\n\n[Its copy has these changes. Merge them with task {"apply":"${header.id}"}.\n${[...named, ...more].join("\n")}]`;
}

/** The pieces of a reply that was cut off are read from the log, since a compaction may have come between them. */
async function answerOf({ store }: Uses<"store">, state: State): Promise<string> {
  const { id, run } = state.header;
  // A parent reads the result as data. A person gets it only where the model wrote them nothing.
  if (run?.result) return (!state.header.spawn && run.result.text) || JSON.stringify(run.result.output);
  const [first, last] = [run?.pieces?.[0], run?.pieces?.at(-1)];
  if (first === undefined || last === undefined) return lastTextOfRun(state);
  const stored = await store.read(id, { after: first - 1, before: last + 1, types: ["reply"] });
  const texts = new Map(stored.map((entry) => [entry.seq, entry.type === "reply" ? textOf(entry.parts) : ""]));
  // The newest reply may share this step's commit, and so not be stored yet.
  const newest = state.context.items.findLast((item) => item.kind === "reply");
  if (newest && newest.seq >= first && !texts.has(newest.seq)) texts.set(newest.seq, textOf(newest.parts));
  return [...texts.values()].join("");
}

/** A sub-agent's conclusion is its parent's result. One commit holds both, so the parent gets exactly one. */
export async function endRun(
  services: Uses<"agents" | "warn" | "workspaces" | "settings" | "store" | "blobs" | "mask">,
  { header, state, setup }: SessionView,
  decision: DecisionOf<"end">,
): Promise<Commit> {
  const ending = { text: await answerOf(services, state), ...decision };
  const events = endingEvents(state, ending);
  const parent = parentOf(header);
  if (!header.spawn || !parent) return { events };
  const { status, output } = await checkedConclusion(services, header, conclusionOf(ending));
  const room = roomOf(setup?.model ?? SMALLEST_WINDOW);
  const result = await storeOutput(services, output + (await changesOfFork(services, header)), room);
  const withdrawn = header.pending.map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  const finished: SessionEvent = { type: "call_finished", call: header.spawn.call, status, ...result };
  return { events, also: [...toAncestors(header, withdrawn), { session: parent, events: [finished] }], wake: [parent] };
}
