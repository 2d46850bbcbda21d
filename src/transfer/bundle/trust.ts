import type { Engine } from "../../runtime/engine/engine.js";
import type { SessionEvent } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";

/** The parts of a bundle that run code or spend money without being asked. */
export type Withheld = Pick<Header, "checkpoint" | "schedules">;

/** The events that turn the withheld parts on. The session keeps the files that it has now. */
export function trustEvents(header: Header, { checkpoint, schedules }: Withheld): SessionEvent[] {
  const events: SessionEvent[] = [];
  if (checkpoint?.shell && header.checkpoint && header.checkpoint.shell !== checkpoint.shell) {
    const { shell, services } = checkpoint;
    events.push({ type: "checkpoint", reason: "import", checkpoint: { ...header.checkpoint, shell, services } });
  }
  for (const schedule of schedules) {
    if (header.schedules.some(({ id }) => id === schedule.id)) events.push({ type: "scheduled", schedule });
  }
  return events;
}

/** Warns the person about what was withheld, and returns the same notice for the model. */
export function withheldNotice(engine: Engine, path: string, { checkpoint, schedules }: Withheld): SessionEvent[] {
  const parts = [
    ...(checkpoint?.shell ? ["shell state"] : []),
    ...(checkpoint?.services ? ["services"] : []),
    ...(schedules.length > 0 ? ["schedules"] : []),
  ].join(", ");
  if (parts === "") return [];
  engine.warn(
    `Left off, since they can run commands: the ${parts} of ${path}. If you trust it, import it again with --trust.`,
  );
  return [{ type: "notice", audience: "model", text: `These were not restored: your ${parts}.` }];
}
