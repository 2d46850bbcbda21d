import { roomOf } from "../../session/context/tokens.js";
import type { ToolSpec } from "../../session/format/content.js";
import type { Entry } from "../../session/format/events.js";
import type { Engine } from "../engine/engine.js";
import type { SurfaceEvent } from "../host.js";
import { storeOutput } from "../log/contents.js";
import { listingOf } from "../services.js";
import { isAtWork, stillAtWork } from "./checks.js";

// What the gateway and the channels write to a log themselves.

export async function record(engine: Engine, session: string, events: readonly SurfaceEvent[]): Promise<Entry[]> {
  if (events.some(({ type }) => type === "said" || type === "reply")) {
    return engine.log.appendOnHeader(session, (header) => {
      if (isAtWork(header)) throw stillAtWork("add history");
      return events;
    });
  }
  const appended = await engine.log.append(session, events);
  return appended.kind === "appended" ? appended.entries : [];
}

export async function setCallerTools(engine: Engine, session: string, tools: readonly ToolSpec[]): Promise<void> {
  await engine.log.append(session, [{ type: "configured", callerTools: [...tools] }]);
}

export async function provide(engine: Engine, session: string, call: string, output: string): Promise<boolean> {
  const { header } = await listingOf(engine, session);
  if (!header.run?.calls.some(({ id, phase, child }) => id === call && phase === "deferred" && !child)) return false;
  const result = await storeOutput(engine, output, roomOf(await engine.models.get(header.model)));
  const appended = await engine.log.append(session, [{ type: "call_finished", call, status: "ok", ...result }]);
  engine.scheduler.wake(session);
  return appended.kind === "appended" && appended.entries.length > 0;
}
