import { roomOf } from "../../session/context/tokens.js";
import type { ToolSpec } from "../../session/format/content.js";
import type { Entry } from "../../session/format/events.js";
import { appendOnHeader, appendTo, type Core, listingOf } from "../core.js";
import type { SurfaceEvent } from "../host.js";
import { storeOutput } from "../log/contents.js";
import { isAtWork, stillAtWork } from "./checks.js";

// What the gateway and the channels write to a log themselves.

function cleaned({ clean }: Core, event: SurfaceEvent): SurfaceEvent {
  if (event.type === "said" || event.type === "notice") return { ...event, text: clean(event.text) };
  if (event.type !== "reply") return event;
  return {
    ...event,
    parts: event.parts.map((part) => (part.type === "call" ? part : { ...part, text: clean(part.text) })),
  };
}

export async function record(core: Core, session: string, given: readonly SurfaceEvent[]): Promise<Entry[]> {
  const events = given.map((event) => cleaned(core, event));
  if (events.some(({ type }) => type === "said" || type === "reply")) {
    return appendOnHeader(core, session, (header) => {
      if (isAtWork(header)) throw stillAtWork("add history");
      return events;
    });
  }
  const appended = await appendTo(core, session, events);
  return appended.kind === "appended" ? appended.entries : [];
}

export async function setCallerTools(core: Core, session: string, tools: readonly ToolSpec[]): Promise<void> {
  await appendTo(core, session, [{ type: "configured", callerTools: [...tools] }]);
}

export async function provide(core: Core, session: string, call: string, output: string): Promise<boolean> {
  const { header } = await listingOf(core, session);
  if (!header.run?.calls.some(({ id, phase, child }) => id === call && phase === "deferred" && !child)) return false;
  const result = await storeOutput(core, output, roomOf(await core.models.get(header.model)));
  const appended = await appendTo(core, session, [{ type: "call_finished", call, status: "ok", ...result }]);
  core.scheduler.wake(session);
  return appended.kind === "appended" && appended.entries.length > 0;
}
