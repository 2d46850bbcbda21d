import { roomOf } from "../../session/context/tokens.js";
import { parentOf, toAncestors } from "../../session/family.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";
import type { DecisionOf } from "../../session/policy/decision.js";
import { conclusionOf, endingEvents } from "../../session/policy/ending.js";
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

/** A sub-agent's conclusion is its parent's result. One commit holds both, so the parent gets exactly one. */
export async function endRun(
  services: Uses<"workspaces" | "settings" | "blobs" | "mask">,
  { header, state, setup }: SessionView,
  ending: DecisionOf<"end">,
): Promise<Commit> {
  const events = endingEvents(state, ending);
  const parent = parentOf(header);
  if (!header.spawn || !parent) return { events };
  const { status, output } = conclusionOf(state, ending);
  const room = roomOf(setup?.model ?? SMALLEST_WINDOW);
  const result = await storeOutput(services, output + (await changesOfFork(services, header)), room);
  const withdrawn = header.pending.map(({ id }): SessionEvent => ({ type: "withdrawn", id }));
  const finished: SessionEvent = { type: "call_finished", call: header.spawn.call, status, ...result };
  return { events, also: [...toAncestors(header, withdrawn), { session: parent, events: [finished] }], wake: [parent] };
}
